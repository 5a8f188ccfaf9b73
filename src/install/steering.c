#include "install/steering.h"

#include "base/path.h"
#include "base/process.h"
#include "machine/settings.h"
#include "net/url.h"
#include "resolver/companions.h"
#include "resolver/installed.h"

static const char *const companions[] = {"torchvision", "torchaudio"};
static const char *const tritons[] = {"triton-rocm", "triton-xpu", "pytorch-triton",
                                      "pytorch-triton-rocm", "pytorch-triton-xpu"};

// What is being written, and from what.
typedef struct {
    const Plan *plan;
    const Sources *sources;
    const Environment *kept;
    const Build *kept_build;
    const char *folder;
    Builds offered;
    Buffer all_anchors, constraints;
} Writer;

// A build that the records lack counts only if its wheel was read.
static bool can_be_offered(const Build *build, const Plan *plan)
{
    return plan->choice && !build->reasons.count && build->link &&
           (build->record || build->examined) &&
           build->defects.count <= plan->choice->defects.count;
}

// One for each version. The backend that is installed comes first, so that a companion that is
// added later matches it.
static Builds offered_builds(const Plan *plan, const Build *kept)
{
    Builds offered = {0};
    Map versions = {0};
    for (int any_backend = !kept; any_backend < 2; any_backend++)
        EACH(Build *, build, plan->builds)
            if ((any_backend || same((*build)->backend, kept->backend)) &&
                can_be_offered(*build, plan) && map_add(&versions, (*build)->version->public))
                PUSH(offered, *build);
    return offered;
}

static const char *escape_html(const char *text)
{
    Buffer escaped = {0};
    for (; *text; text++)
        append(&escaped, strchr("&<>\"'", *text) ? "&#%d;" : "%c", *text);
    return buffer_text(&escaped);
}

static bool write_html(const char *path, const Buffer *anchors)
{
    const char *page =
        format("<!DOCTYPE html>\n<html><body>\n%s</body></html>\n", buffer_text(anchors));
    return make_folders(path_parent(path)) && write_new_file(path, str(page), false);
}

static bool write_page(Writer *writer, const char *project, Links links)
{
    Buffer anchors = {0};
    EACH(const Link *, each, links) {
        const Link *link = *each;
        const char *url = link_url(link);
        // pip has no offline mode, and would follow the link.
        if (!url || (writer->sources->offline && !url_is_local(url)))
            continue;
        append(&anchors, "<a href=\"%s%s%s\"", escape_html(url_with_login(url)),
               link->sha256 ? "#sha256=" : "", link->sha256 ? link->sha256 : "");
        if (link->has_metadata)
            append(&anchors, " data-core-metadata=\"true\" data-dist-info-metadata=\"true\"");
        append(&anchors, ">%s</a><br>\n", escape_html(link->name.file));
    }
    append(&writer->all_anchors, "%s", buffer_text(&anchors));
    return write_html(format("%s/simple/%s/index.html", writer->folder, project), &anchors);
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
    found_links(sources, project, &listed);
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

// Recent companions pin no torch, so pip would put one for another CUDA beside the installed torch.
static bool clashes(const Build *kept, const Build *build, const WheelName *companion)
{
    return kept && companion_version_suits(kept, companion->name, companion->version) &&
           companion_mismatch(kept, companion->name, companion->version, build->backend);
}

// Each version of a companion comes from the folder of the best build that it goes with.
static Links companion_links(const Writer *writer, const char *name)
{
    const Sources *sources = writer->sources;
    Links links = {0};
    Map versions = {0};
    EACH(Build *, each, writer->offered) {
        const Build *build = *each;
        Links listed = {0}, own = {0};
        found_links(sources, name, &listed);
        (void)(build->origin == FROM_GENERAL ? general_links(sources, name, &listed)
                                             : folder_links(sources, build->folder, name, &listed));
        EACH(const Link *, link, listed)
            if (companion_version_suits(build, name, (*link)->name.version) &&
                !clashes(writer->kept_build, build, &(*link)->name) &&
                ((build->origin != FROM_FOLDER && !*(*link)->name.version->local) ||
                 belongs_to_folder(sources, *link, build->backend)))
                PUSH(own, *link);
        own = best_links(own, writer->plan->target.python);
        EACH(const Link *, link, own)
            if (map_add(&versions, (*link)->name.version->public))
                PUSH(links, *link);
    }
    return links;
}

static bool offer(Writer *writer, const char *project, Links links)
{
    Strings known = known_versions(writer->sources, writer->plan->target.python, project);
    append(&writer->constraints, "%s", constraint_for(project, links, writer->kept, known));
    return write_page(writer, project, links);
}

static void speculate_companions(const Sources *sources, Builds offered)
{
    Strings folders = {0};
    EACH(Build *, build, offered)
        if (sources->torch_index && *(*build)->folder)
            strings_add(&folders, (*build)->folder);
    for (size_t i = 0; i < COUNT(companions); i++) {
        speculate_page(sources, NULL, companions[i]);
        EACH(const char *, name, folders)
            speculate_page(sources, path_join(sources->torch_index, *name), companions[i]);
    }
}

// ROCm, XPU and nightly builds need a Triton that only their own folder has.
static bool offer_tritons(Writer *writer)
{
    const Build *choice = writer->plan->choice;
    if (!choice || same(choice->backend, "cpu") || (choice->cuda && !choice->version->has_dev))
        return true;
    for (size_t i = 0; i < COUNT(tritons); i++) {
        Links links = {0};
        folder_links(writer->sources, choice->folder, tritons[i], &links);
        if (links.count && !write_page(writer, tritons[i], links))
            return false;
    }
    return true;
}

static bool write_offers(Writer *writer)
{
    speculate_companions(writer->sources, writer->offered);
    Links torches = {0};
    EACH(Build *, build, writer->offered)
        PUSH(torches, (*build)->link);
    bool ok = offer(writer, "torch", torches);
    for (size_t i = 0; ok && i < COUNT(companions); i++)
        ok = offer(writer, companions[i], companion_links(writer, companions[i]));
    return ok && offer_tritons(writer) &&
           write_html(path_join(writer->folder, "links.html"), &writer->all_anchors) &&
           write_new_file(path_join(writer->folder, "constraints.txt"),
                          str(buffer_text(&writer->constraints)), false);
}

static void add_to_variable(Steering *steering, const char *name, const char *pip_key,
                            const char *value)
{
    const char *present = setting(name, pip_key);
    PUSH(steering->variables, format("%s=%s%s%s", name, value, present ? " " : "",
                                     present ? join(split(present, SPACES), " ") : ""));
}

// pip gets one page of links: given a file:// index, it warns of each project that is not there.
static void steer_pip(Steering *steering, Strings find_links, const char *general, bool no_index)
{
    PUSH(find_links, url_adopt(path_join(steering->folder, "links.html")));
    add_to_variable(steering, "PIP_FIND_LINKS", "find-links", join(find_links, " "));
    add_to_variable(steering, "PIP_CONSTRAINT", "constraint", steering->constraints);
    if (no_index || general)
        PUSH(steering->variables, format("PIP_NO_INDEX=%d", no_index));
    if (general)
        PUSH(steering->variables, format("PIP_INDEX_URL=%s", general));
}

// uv gets an index, since it looks no further than the first index that has a project.
static void steer_uv(Steering *steering, Strings find_links, const char *general, bool no_index)
{
    add_to_variable(steering, "UV_INDEX", NULL, steering->index);
    add_to_variable(steering, "UV_CONSTRAINT", NULL, steering->constraints);
    // It would outrank every index.
    PUSH(steering->variables, "UV_TORCH_BACKEND");
    if (no_index || general)
        PUSH(steering->variables,
             format("UV_DEFAULT_INDEX=%s", no_index ? steering->index : general));
    if (find_links.count && variable("UV_FIND_LINKS"))
        PUSH(find_links, variable("UV_FIND_LINKS"));
    if (find_links.count)
        PUSH(steering->variables, format("UV_FIND_LINKS=%s", join(find_links, ",")));
}

static void set_variables(const Sources *sources, const char *named_index, Steering *steering)
{
    Strings find_links = {0};
    EACH(const char *, url, sources->find_links)
        if (!sources->offline || url_is_local(*url))
            PUSH(find_links, url_with_login(*url));
    find_links.capacity = find_links.count;
    const char *general = named_index ? url_with_login(named_index) : NULL;
    bool no_index =
        !sources->general_index() || (sources->offline && !url_is_local(sources->general_index()));
    steer_pip(steering, find_links, general, no_index);
    steer_uv(steering, find_links, general, no_index);
    if (sources->offline)
        PUSH(steering->variables, "UV_OFFLINE=1");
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
        if (!why || has_reason(build, REASON_BACKEND) || has_reason(build, REASON_PIN) ||
            (build->reasons.count && build->reasons.items[0].code >= REASON_ABSENT) ||
            !map_add(&settled, build->version->public))
            continue;
        const char *versions = map_get(&versions_by_reason, why);
        map_put(&versions_by_reason, why,
                versions ? format("%s, %s", versions, build->version->public)
                         : build->version->public);
        if (!versions)
            PUSH(reasons, why);
    }
    EACH(const char *, why, reasons)
        *why = format("torch %s: %s", (const char *)map_get(&versions_by_reason, *why), *why);
    return reasons;
}

bool steering_make(const Plan *plan, const Sources *sources, const char *named_index,
                   const Environment *kept, Steering *steering)
{
    const Build *kept_build = installed_build(kept);
    Builds offered = offered_builds(plan, kept_build);
    const char *folder = make_private_folder();
    if (!folder)
        return false;
    *steering = (Steering){.folder = folder,
                           .index = url_adopt(path_join(folder, "simple")),
                           .constraints = url_adopt(path_join(folder, "constraints.txt")),
                           .shut_out = explain_shut_out(plan, offered)};
    set_variables(sources, named_index, steering);
    return write_offers(&(Writer){.plan = plan,
                                  .sources = sources,
                                  .kept = kept,
                                  .kept_build = kept_build,
                                  .folder = folder,
                                  .offered = offered});
}
