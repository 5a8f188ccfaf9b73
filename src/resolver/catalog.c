#include "resolver/catalog.h"

// The index still has folders for CUDA 8 to 10, which only a pin or the records can ask for.
#define OLDEST_UNRECORDED_CUDA 1100

typedef struct {
    const Sources *sources;
    const Environment *environment;
    const Target *target;
    const Wants *wants;
    Catalog *catalog;
    Map by_text; // "2.14.1+cu126" to its build
} Gathering;

static bool is_pinned(const Wants *wants)
{
    EACH(const Requirement, spec, wants->specs)
        if (same(spec->name, "torch") && specifier_pin(spec->specifier))
            return true;
    return false;
}

static bool is_wanted_version(const Gathering *gathering, const Version *version)
{
    bool prereleases = !same(gathering->sources->channel, "stable");
    EACH(const Requirement, spec, gathering->wants->specs)
        prereleases |= same(spec->name, "torch") && specifier_names_prerelease(spec->specifier);
    return (prereleases || !version_is_prerelease(version)) &&
           (is_pinned(gathering->wants) ||
            compare_dotted(version->public, LAST(build_records).torch) >= 0);
}

static Build *build_for(Gathering *gathering, const Version *version, const char *backend,
                        Origin origin)
{
    const char *key =
        format("%s+%s%s", version->public, backend, origin == FROM_GENERAL ? " general" : "");
    Build *build = map_get(&gathering->by_text, key);
    if (!build) {
        build = build_new(version, backend, gathering->target->python->abi.platform);
        map_put(&gathering->by_text, key, build);
        PUSH(gathering->catalog->builds, build);
    }
    return build;
}

static const char *general_backend(const Version *version, const char *platform)
{
    EACH(const BuildRecord, record, build_records)
        if (record->on_general_index && same(record->torch, version->public) &&
            same(record->platform, platform))
            return record->backend;
    return "";
}

// Says why none of a listed build's wheels suits, if some are for this platform.
static void note_unsuitable(Gathering *gathering, const Link *link, const char *folder)
{
    Abi lenient = gathering->target->python->abi;
    bool python_suits = python_rank(&link->name, &lenient, false) >= 0;
    lenient.glibc = lenient.glibc ? 99 : 0;
    Strings platforms = split(link->name.platforms, ".");
    if (!platforms.count || platform_rank(platforms.items[0], &lenient) < 0)
        return;
    Build *build = build_for(gathering, link->name.version, folder, FROM_FOLDER);
    if (build->link || (build->findings.count && !python_suits))
        return;
    build->findings.count = 0;
    if (python_suits && wheel_rank(&link->name, &gathering->target->python->abi) < 0)
        add_finding(build, REASON_GLIBC, format("its wheel is for %s", platforms.items[0]));
    else
        add_finding(build, REASON_PYTHON,
                    format("it has no wheel for Python %s", abi_python_text(&lenient)));
}

static void add_listed(Gathering *gathering, Links listed, Origin origin, const char *folder)
{
    const Python *python = gathering->target->python;
    Links wanted = {0};
    EACH(const Link *, link, listed)
        if (is_wanted_version(gathering, (*link)->name.version) &&
            (origin != FROM_FOLDER || belongs_to_folder(gathering->sources, *link, folder)))
            PUSH(wanted, *link);
    gathering->catalog->any_listed |= origin != FROM_GENERAL && wanted.count;
    Links best = best_links(wanted, python);
    EACH(const Link *, link, best) {
        const Version *version = (*link)->name.version;
        const char *backend = origin == FROM_FOLDER ? folder
                              : origin == FROM_GENERAL
                                  ? general_backend(version, python->abi.platform)
                                  : version->local;
        if (*version->local && !is_backend_name(version->local))
            continue;
        Build *build = build_for(gathering, version, backend, origin);
        if (!build->link) {
            build->link = *link;
            build->origin = origin;
            build->folder = origin == FROM_GENERAL ? "" : backend;
            if ((*link)->yanked && !is_pinned(gathering->wants))
                add_finding(build, REASON_YANKED, "it is yanked, so only a pin takes it");
        }
    }
    EACH(const Link *, link, wanted)
        if (origin == FROM_FOLDER)
            note_unsuitable(gathering, *link, folder);
}

static bool is_worth_listing(const Gathering *gathering, const char *folder, bool recorded)
{
    const Target *target = gathering->target;
    int cuda = backend_cuda(folder);
    if (target->backend)
        return same(folder, target->backend);
    return target_takes_backend(target, folder) &&
           (!cuda || recorded || cuda >= OLDEST_UNRECORDED_CUDA);
}

static void add_folder(const Gathering *gathering, Strings *folders, const char *folder,
                       bool recorded)
{
    if (strings_have(*folders, folder) || !is_worth_listing(gathering, folder, recorded))
        return;
    PUSH(*folders, folder);
    speculate_page(gathering->sources, format("%s/%s", gathering->sources->torch_index, folder),
                   "torch");
}

// The pages that the records' own choice would need share the first round trip.
static void speculate_likely(const Gathering *gathering)
{
    const Sources *sources = gathering->sources;
    const Build *likely = best_if(gathering->catalog->builds, gathering->target, gathering->wants);
    if (!likely)
        return;
    EACH(const Requirement, spec, gathering->wants->specs)
        if (is_companion(spec->name))
            speculate_page(sources, format("%s/%s", sources->torch_index, likely->backend),
                           spec->name);
    speculate_usual(sources, gathering->environment, likely->cuda, "torch");
}

static Strings find_folders(const Gathering *gathering)
{
    const Sources *sources = gathering->sources;
    const Target *target = gathering->target;
    Strings folders = {0};
    if (!sources->torch_index)
        return folders;
    bool only_one = target->backend || target_takes_backend(target, "cpu");
    if (only_one)
        add_folder(gathering, &folders, target->backend ? target->backend : "cpu", true);
    else
        speculate_page(sources, sources->torch_index, "");
    Builds recorded = recorded_builds(target);
    EACH(Build *, build, recorded)
        add_folder(gathering, &folders, (*build)->backend, true);
    speculate_likely(gathering);
    Strings listed = only_one ? (Strings){0} : listed_folders(sources);
    EACH(const char *, folder, listed)
        add_folder(gathering, &folders, *folder, false);
    return folders;
}

static void note_unreachable(Catalog *catalog)
{
    if (!catalog->unreachable)
        catalog->unreachable = allocate_copy(last_error(), sizeof(Error));
}

static void add_folders(Gathering *gathering)
{
    Strings folders = find_folders(gathering), unreachable = {0};
    EACH(const char *, folder, folders) {
        Links listed = {0};
        if (!folder_links(gathering->sources, *folder, "torch", &listed)) {
            note_unreachable(gathering->catalog);
            PUSH(unreachable, *folder);
        }
        add_listed(gathering, listed, FROM_FOLDER, *folder);
    }
    EACH(Build *, build, gathering->catalog->builds) {
        if ((*build)->link || (*build)->findings.count)
            continue;
        if (strings_have(unreachable, (*build)->backend) && !gathering->sources->offline)
            add_finding(*build, REASON_UNREACHABLE, "its folder on the index cannot be read");
        else if (strings_have(folders, (*build)->backend) || !folders.count)
            add_finding(*build, REASON_ABSENT, "it is not on the index");
        else
            add_finding(*build, REASON_BACKEND, "its folder was not asked for");
    }
}

static bool lacks_only_a_wheel(const Build *build)
{
    return build->reasons.count == 1 && build->reasons.items[0].code >= REASON_ABSENT;
}

// The general index may supply a version that would have won, had PyTorch's index offered it.
static void add_stand_ins(Gathering *gathering)
{
    Catalog *catalog = gathering->catalog;
    Map missed = {0};
    EACH(Build *, build, catalog->builds) {
        if (!(*build)->reasons.count && (*build)->record)
            break;
        if (lacks_only_a_wheel(*build))
            map_add(&missed, (*build)->version->public);
    }
    Links listed = {0}, wanted = {0};
    if (!same(gathering->sources->channel, "stable") || (!missed.count && catalog->any_listed))
        return;
    if (!general_links(gathering->sources, "torch", &listed) && !catalog->any_listed)
        note_unreachable(catalog);
    EACH(const Link *, link, listed) {
        const char *version = (*link)->name.version->public;
        if (map_get(&missed, version) ||
            (!catalog->any_listed && compare_dotted(version, build_records.items[0].torch) > 0))
            PUSH(wanted, *link);
    }
    add_listed(gathering, wanted, FROM_GENERAL, "");
}

bool catalog_gather(const Sources *sources, const Environment *environment, const Target *target,
                    const Wants *wants, Catalog *catalog)
{
    Gathering gathering = {sources, environment, target, wants, catalog, {0}};
    *catalog = (Catalog){0};
    if (same(sources->channel, "stable")) {
        catalog->builds = recorded_builds(target);
        speculate_page(sources, NULL, "torch");
    }
    EACH(Build *, build, catalog->builds)
        map_put(&gathering.by_text, build_text(*build), *build);
    Links found = {0};
    if (!found_links(sources, "torch", &found))
        return false;
    add_listed(&gathering, found, FROM_LINKS, "");
    add_folders(&gathering);
    judge_all(catalog->builds, target, wants);
    add_stand_ins(&gathering);
    judge_all(catalog->builds, target, wants);
    return true;
}
