#include "resolver/sources.h"

#include "base/path.h"
#include "net/url.h"
#include "records.h"

static const Page *add_page(const Sources *sources, const char *url, const char *project,
                            Links *links)
{
    const Page *page = sources->provider->page(url);
    if (page)
        EACH(const Link *, link, page->wheels)
            if (same((*link)->name.name, project))
                PUSH(*links, *link);
    return page;
}

Strings listed_folders(const Sources *sources)
{
    Strings folders = {0};
    const Page *root = sources->provider->page(format("%s/", sources->torch_index));
    if (root)
        EACH(const char *, name, root->folders)
            if (is_backend_name(*name) && folders.count < 100)
                strings_add(&folders, *name);
    return folders;
}

bool folder_links(const Sources *sources, const char *folder, const char *project, Links *links)
{
    if (!sources->torch_index || !*folder)
        return true;
    const Page *page = add_page(sources, format("%s/%s/%s/", sources->torch_index, folder, project),
                                project, links);
    if (!page || !page->is_absent)
        return page;
    // A flat mirror keeps all of a backend's files on the folder's own page.
    Strings listed = listed_folders(sources);
    return (listed.count && !strings_have(listed, folder)) ||
           add_page(sources, format("%s/%s/", sources->torch_index, folder), project, links);
}

bool general_links(const Sources *sources, const char *project, Links *links)
{
    const char *index = sources->general_index();
    return !index || add_page(sources, format("%s/%s/", index, project), project, links);
}

bool found_links(const Sources *sources, const char *project, Links *links)
{
    EACH(const char *, url, sources->find_links) {
        const Page *page = add_page(sources, *url, project, links);
        if (!page)
            return false;
        if (page->is_absent)
            return fail(STATUS_NETWORK, "there is nothing at --find-links %s",
                        url_is_local(*url) ? url_local_path(*url) : *url);
    }
    return true;
}

typedef struct {
    const Sources *sources;
    const char *index, *project;
} PageJob;

static bool fetch_page(void *context)
{
    const PageJob *job = context;
    const char *index = job->index ? job->index : job->sources->general_index();
    return index && job->sources->provider->page(
                        format("%s/%s%s", index, job->project, *job->project ? "/" : ""));
}

void speculate_page(const Sources *sources, const char *index, const char *project)
{
    sources->provider->speculate(
        fetch_page, allocate_copy(&(PageJob){sources, index, project}, sizeof(PageJob)));
}

void speculate_usual(const Sources *sources, const Environment *environment, int cuda,
                     const char *needed_by)
{
    bool on_linux = starts_with(environment->python->abi.platform, "linux");
    const char *major = format("%d", on_linux ? cuda / 100 : 0);
    EACH(const UsualRecord, usual, usual_records)
        if (same(usual->needed_by, needed_by) && has_word(usual->cuda_majors, major) &&
            !environment_find(environment, usual->name))
            speculate_page(sources, NULL, usual->name);
}

bool belongs_to_folder(const Sources *sources, const Link *link, const char *folder)
{
    if (*link->name.version->local)
        return same(link->name.version->local, folder);
    // Every folder's page also lists the old files that lie in the index's root.
    const char *url = link_url(link);
    const char *parent = url ? path_name(path_parent(url_path(url))) : "";
    return url && (same(parent, folder) || (!is_backend_name(parent) && !same(parent, "whl") &&
                                            !same(parent, path_name(sources->torch_index))));
}

bool link_suits(const Link *link, const Python *python)
{
    Specifier pythons;
    return wheel_rank(&link->name, &python->abi) >= 0 &&
           (!specifier_parse(str(link->requires_python), true, &pythons) ||
            specifier_allows(pythons, python->version));
}

typedef struct {
    const Link *link;
    int rank;
    size_t position;
} Ranked;

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    const int orders[] = {
        version_compare(b->link->name.version, a->link->name.version),
        ORDER(a->link->yanked, b->link->yanked),
        ORDER(a->rank, b->rank),
        ORDER(b->link->name.build, a->link->name.build),
        strcmp(b->link->name.build_suffix, a->link->name.build_suffix),
    };
    for (size_t i = 0; i < COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return ORDER(a->position, b->position);
}

Links best_links(Links links, const Python *python)
{
    LIST(Ranked) ranked = {0};
    EACH(const Link *, link, links)
        if (link_suits(*link, python))
            PUSH(ranked, (Ranked){*link, wheel_rank(&(*link)->name, &python->abi), ranked.count});
    SORT(ranked, compare_ranked);
    Links best = {0};
    EACH(const Ranked, next, ranked)
        if (!best.count || version_compare(LAST(best)->name.version, next->link->name.version))
            PUSH(best, next->link);
    return best;
}

typedef struct {
    const Provider *provider;
    const Link *link;
} EvidenceJob;

static bool fetch_evidence(void *context)
{
    const EvidenceJob *job = context;
    return job->provider->evidence(job->link);
}

void speculate_evidence(const Sources *sources, const Link *link)
{
    sources->provider->speculate(
        fetch_evidence,
        allocate_copy(&(EvidenceJob){sources->provider, link}, sizeof(EvidenceJob)));
}
