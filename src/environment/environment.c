#include "environment/environment.h"

#include "base/path.h"

// The headers are all that is needed, and a description can be a hundred times their size.
static const Metadata *read_metadata(const char *path)
{
    Handle file;
    if (!open_file(path, &file))
        return NULL;
    uint64_t size = SMALLER(handle_info(file).size, MAX_METADATA);
    Str text = {0};
    for (size_t reach = 8 * KIB; text.size < size; reach *= 8) {
        char *data = allocate((size_t)SMALLER(size, reach));
        Str rest = text = (Str){data, (size_t)SMALLER(size, reach)};
        if (!read_at(file, 0, data, text.size) || take_past(&rest, "\n\n") ||
            take_past(&rest, "\n\r\n")) {
            text.size -= rest.size;
            break;
        }
    }
    close_handle(file);
    return metadata_parse(text);
}

static Package *read_package(const char *site, const char *entry)
{
    bool is_egg = ends_with(entry, ".egg-info");
    // pip renames what it is removing to "~name", and a kill leaves that behind.
    if ((!is_egg && !ends_with(entry, ".dist-info")) || *entry == '~')
        return NULL;
    const char *folder = path_join(site, entry);
    const Metadata *metadata =
        read_metadata(!is_egg                       ? path_join(folder, "METADATA")
                      : file_info(folder).is_folder ? path_join(folder, "PKG-INFO")
                                                    : folder);
    if (!metadata) {
        Str stem = {entry, (size_t)(strrchr(entry, '.') - entry)};
        Metadata from_name = {.name = normal_name(take_field(&stem, '-'))};
        if (!(from_name.version = version_parse(take_field(&stem, '-'))) ||
            !list_folder(folder).count)
            return NULL;
        metadata = allocate_copy(&from_name, sizeof from_name);
    }
    Package package = {metadata->name, metadata->version, site, folder, false, metadata};
    return allocate_copy(&package, sizeof package);
}

Environment *environment_read(const Python *python)
{
    Environment *environment = NEW(Environment);
    environment->python = python;
    EACH(const char *, site, python->sys_path) {
        Strings entries = list_folder(*site);
        EACH(const char *, entry, entries) {
            Package *package = read_package(*site, *entry);
            if (!package)
                continue;
            package->is_own = same(*site, python->purelib) || same(*site, python->platlib);
            PUSH(environment->packages, package);
            if (!environment_find(environment, package->name))
                map_put(&environment->by_name, package->name, package);
        }
    }
    return environment;
}

const Package *environment_find(const Environment *environment, const char *name)
{
    return map_get(&environment->by_name, name);
}

const char *package_text(const Package *package)
{
    return format("%s %s", package->name, package->version->text);
}

bool package_is_conda(const Package *package)
{
    if (same(read_text(path_join(package->dist_info, "INSTALLER")), "conda"))
        return true;
    // conda's own PyTorch packages come as an egg, with no INSTALLER.
    const char *stem = format("%s-%s-", same(package->name, "torch") ? "pytorch" : package->name,
                              package->version->public);
    Strings records = ends_with(package->dist_info, ".egg-info")
                          ? list_folder(path_join(package->site, "../../../conda-meta"))
                          : (Strings){0};
    EACH(const char *, record, records)
        if (starts_with(*record, stem))
            return true;
    return false;
}

Evidence *package_evidence(const Package *package)
{
    Evidence *evidence = evidence_read((Contents){.folder = package->site}, package->name);
    return evidence ? evidence : evidence_from_json(NULL);
}

static void follow(const Environment *environment, const Package *package, const char *extra,
                   Map *names)
{
    if (!map_add(names, *extra ? format("%s[%s]", package->name, extra) : package->name))
        return;
    EACH(const Requirement, next, package->metadata->requires)
        if (marker_holds(next->marker, &environment->python->markers, extra))
            environment_closure(environment, next, names);
}

void environment_closure(const Environment *environment, const Requirement *requirement, Map *names)
{
    const Package *package = environment_find(environment, requirement->name);
    if (!package)
        return;
    follow(environment, package, "", names);
    EACH(const char *, extra, requirement->extras)
        follow(environment, package, *extra, names);
}
