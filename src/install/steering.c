#include "install/steering.h"

#include "base/path.h"
#include "base/process.h"
#include "machine/settings.h"
#include "net/url.h"
#include "resolver/companions.h"

#define MAX_REASONS 8

static const char *const companions[] = {"torchvision", "torchaudio"};
static const char *const tritons[] = {"triton-rocm", "triton-xpu", "pytorch-triton",
                                      "pytorch-triton-rocm", "pytorch-triton-xpu"};

// One for each version, best first. A build that the records lack counts only if its wheel was
// read.
static Builds offered_builds(const Plan *plan)
{
    Builds offered = {0};
    Map versions = {0};
    EACH(Build *, each, plan->builds) {
        Build *build = *each;
        if (plan->choice && !build->reasons.count && build->link &&
            (build->record || build->examined) &&
            build->defects.count <= plan->choice->defects.count &&
            map_add(&versions, build->version->public))
            PUSH(offered, build);
    }
    return offered;
}

static const char *escape_html(const char *text)
{
    Buffer escaped = {0};
    for (; *text; text++)
        append(&escaped, strchr("&<>\"'", *text) ? "&#%d;" : "%c", *text);
    return buffer_text(&escaped);
}

static bool write_page(const char *folder, const char *project, Links links)
{
    Buffer page = {0};
    append(&page, "<!DOCTYPE html>\n<html><body>\n");
    EACH(const Link *, each, links) {
        const Link *link = *each;
        const char *url = link_url(link);
        if (!url)
            continue;
        append(&page, "<a href=\"%s%s%s\"", escape_html(url_with_login(url)),
               link->sha256 ? "#sha256=" : "", link->sha256 ? link->sha256 : "");
        if (link->has_metadata)
            append(&page, " data-core-metadata=\"true\" data-dist-info-metadata=\"true\"");
        append(&page, ">%s</a><br>\n", link->name.file);
    }
    append(&page, "</body></html>\n");
    const char *path = format("%s/simple/%s/index.html", folder, project);
    return make_folders(path_parent(path)) && write_new_file(path, str(buffer_text(&page)), false);
}

// `known` holds every version, with or without a label, that another index might offer.
static const char *constraint_for(const char *project, Links offered, const Environment *kept,
                                  Strings known)
{
    const Package *installed = environment_find(kept, project);
    Link staying = {.name.version = installed ? installed->version : NULL};
    offered.capacity = offered.count;
    if (installed)
        PUSH(offered, &staying);
    const Version *newest = NULL, *oldest = NULL;
    Map allowed = {0}, seen = {0};
    EACH(const Link *, link, offered) {
        const Version *version = (*link)->name.version;
        newest = !newest || version_compare(version, newest) > 0 ? version : newest;
        oldest = !oldest || version_compare(version, oldest) < 0 ? version : oldest;
        map_add(&allowed, version->text);
        map_add(&allowed, version->public);
    }
    if (!newest)
        return format("%s<0\n", project);
    Buffer line = {0};
    append(&line, "%s>=%s,<=%s", project, oldest->public, newest->public);
    EACH(const char *, text, known) {
        const Version *version = version_parse(str(*text));
        const char *excluded = map_get(&allowed, version->public) ? version->text : version->public;
        if (version_compare_public(version, newest) <= 0 &&
            version_compare_public(version, oldest) >= 0 && !map_get(&allowed, excluded) &&
            map_add(&seen, excluded))
            append(&line, ",!=%s", excluded);
    }
    return format("%s\n", buffer_text(&line));
}

static Strings known_versions(const Sources *sources, const Python *python, const char *project)
{
    Strings known = {0};
    Links listed = {0};
    general_links(sources, project, &listed);
    EACH(const Link *, link, listed)
        if (!known.count || !same(LAST(known), (*link)->name.version->text))
            PUSH(known, (*link)->name.version->text);
    EACH(const BuildRecord, build, build_records) {
        if (!same(build->platform, python->abi.platform))
            continue;
        if (same(project, "torch"))
            PUSH(known, format("%s+%s", build->torch, build->backend));
        EACH(const CompanionRecord, companion, companion_records)
            if (same(companion->name, project) && same(companion->torch, build->torch))
                PUSH(known, format("%s+%s", companion->version, build->backend));
    }
    return known;
}

// Each version of a companion comes from the folder of the best build that it goes with.
static Links companion_links(const Sources *sources, const Python *python, Builds offered,
                             const char *name)
{
    Links links = {0};
    Map versions = {0};
    EACH(Build *, each, offered) {
        const Build *build = *each;
        Links listed = {0}, own = {0};
        found_links(sources, name, &listed);
        (void)(build->origin == FROM_GENERAL ? general_links(sources, name, &listed)
                                             : folder_links(sources, build->folder, name, &listed));
        EACH(const Link *, link, listed)
            if (link_suits(*link, python) &&
                companion_version_suits(build, name, (*link)->name.version) &&
                (build->origin != FROM_FOLDER && !*(*link)->name.version->local
                     ? true
                     : belongs_to_folder(sources, *link, build->backend)))
                PUSH(own, *link);
        own = best_links(own, python);
        EACH(const Link *, link, own)
            if (map_add(&versions, (*link)->name.version->public))
                PUSH(links, *link);
    }
    return links;
}

static bool write_index(const Plan *plan, const Sources *sources, Builds offered,
                        const Environment *kept, const char *folder)
{
    const Python *python = plan->target.python;
    Links links = {0};
    Strings folders = {0};
    EACH(Build *, build, offered) {
        PUSH(links, (*build)->link);
        if (sources->torch_index && *(*build)->folder)
            strings_add(&folders, (*build)->folder);
    }
    for (size_t i = 0; i < COUNT(companions); i++) {
        speculate_page(sources, NULL, companions[i]);
        EACH(const char *, name, folders)
            speculate_page(sources, path_join(sources->torch_index, *name), companions[i]);
    }
    const char *constraints =
        constraint_for("torch", links, kept, known_versions(sources, python, "torch"));
    bool ok = write_page(folder, "torch", links);
    for (size_t i = 0; ok && i < COUNT(companions); i++) {
        links = companion_links(sources, python, offered, companions[i]);
        constraints = format("%s%s", constraints,
                             constraint_for(companions[i], links, kept,
                                            known_versions(sources, python, companions[i])));
        ok = write_page(folder, companions[i], links);
    }
    bool has_own_triton = plan->choice && !same(plan->choice->backend, "cpu") &&
                          (!plan->choice->cuda || plan->choice->version->has_dev);
    for (size_t i = 0; ok && has_own_triton && i < COUNT(tritons); i++) {
        links = (Links){0};
        folder_links(sources, plan->choice->folder, tritons[i], &links);
        ok = write_page(folder, tritons[i], links);
    }
    return ok && write_new_file(path_join(folder, "constraints.txt"), str(constraints), false);
}

static void add_to_variable(Steering *steering, const char *name, const char *pip_key,
                            const char *value)
{
    const char *present = setting(name, pip_key);
    PUSH(steering->variables, format("%s=%s%s%s", name, value, present ? " " : "",
                                     present ? join(split(present, SPACES), " ") : ""));
}

static void set_variables(const Sources *sources, const char *named_index, Steering *steering)
{
    const char *index = url_adopt(path_join(steering->folder, "simple")),
               *constraints = url_adopt(path_join(steering->folder, "constraints.txt"));
    add_to_variable(steering, "PIP_EXTRA_INDEX_URL", "extra-index-url", index);
    add_to_variable(steering, "UV_INDEX", NULL, index);
    add_to_variable(steering, "PIP_CONSTRAINT", "constraint", constraints);
    add_to_variable(steering, "UV_CONSTRAINT", NULL, constraints);
    const char *general = sources->offline || !sources->general_index() ? index
                          : named_index ? url_with_login(named_index)
                                        : NULL;
    if (general) {
        PUSH(steering->variables, format("PIP_INDEX_URL=%s", general));
        PUSH(steering->variables, format("UV_DEFAULT_INDEX=%s", general));
        PUSH(steering->variables, "PIP_NO_INDEX=0");
    }
    if (sources->find_links.count) {
        const char *for_uv = variable("UV_FIND_LINKS");
        add_to_variable(steering, "PIP_FIND_LINKS", "find-links", join(sources->find_links, " "));
        PUSH(steering->variables, format("UV_FIND_LINKS=%s%s%s", join(sources->find_links, ","),
                                         for_uv ? "," : "", for_uv ? for_uv : ""));
    }
}

// Versions that lost for the same reason share a line.
static Strings explain_shut_out(const Plan *plan, Builds offered)
{
    Map settled = {0}, versions_by_reason = {0};
    Strings reasons = {0};
    EACH(Build *, build, offered)
        map_add(&settled, (*build)->version->public);
    EACH(Build *, each, plan->builds) {
        const Build *build = *each;
        const char *why = build->reasons.count   ? build->reasons.items[0].text
                          : build->defects.count ? build->defects.items[0]
                                                 : NULL;
        if (!why || has_reason(build, REASON_BACKEND) ||
            (build->reasons.count && build->reasons.items[0].code >= REASON_ABSENT) ||
            !map_add(&settled, build->version->public))
            continue;
        const char *versions = map_get(&versions_by_reason, why);
        map_put(&versions_by_reason, why,
                versions ? format("%s, %s", versions, build->version->public)
                         : build->version->public);
        if (!versions && reasons.count < MAX_REASONS)
            PUSH(reasons, why);
    }
    EACH(const char *, why, reasons)
        *why = format("torch %s: %s", (const char *)map_get(&versions_by_reason, *why), *why);
    return reasons;
}

bool steering_make(const Plan *plan, const Sources *sources, const char *named_index,
                   const Environment *kept, Steering *steering)
{
    Builds offered = offered_builds(plan);
    *steering =
        (Steering){.folder = make_private_folder(), .shut_out = explain_shut_out(plan, offered)};
    if (!steering->folder || !write_index(plan, sources, offered, kept, steering->folder))
        return false;
    set_variables(sources, named_index, steering);
    return true;
}
