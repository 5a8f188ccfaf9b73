#include "resolver/provider.h"

#include "base/digest.h"
#include "base/path.h"
#include "base/process.h"
#include "cache/cache.h"
#include "net/http.h"
#include "net/url.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_PAGE (32 * MIB)
#define MAX_SPECULATIONS 300
#define ACCEPTED_PAGES                                                                 \
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, " \
    "text/html;q=0.1"

static Memo memo = {.monitor = MONITOR_INIT};

static Page *absent_page(void)
{
    return allocate_copy(&(Page){.is_absent = true}, sizeof(Page));
}

static Page *parse_or_refuse(Str body, const char *url)
{
    Page *page = page_parse(body, url);
    if (!page)
        set_error(STATUS_NETWORK,
                  "%s is no package index: a captive portal or a proxy may want a sign-in", url);
    return page;
}

// A folder without an index.html lists its own files.
static Page *read_local_page(const char *url)
{
    const char *path = url_local_path(url), *index = path_join(path, "index.html");
    FileInfo info = file_info(path);
    Str body;
    if (!info.exists)
        return absent_page();
    url = info.is_folder ? format("%s/", url_without_slash(url)) : url;
    if (!info.is_folder || file_exists(index))
        return read_file(info.is_folder ? index : path, MAX_PAGE, &body)
                   ? parse_or_refuse(body, url)
                   : NULL;
    Buffer listing = {0};
    Strings names = list_folder(path);
    EACH(const char *, name, names)
        append(&listing, "<a href=\"%s\">", url_encode_path(*name));
    return page_parse(str(buffer_text(&listing)), url);
}

typedef struct {
    uint64_t fresh_until;
    const char *etag, *final_url; // no final URL means that the page is absent
    Str body;
} StoredPage;

static bool recall_page(const char *url, Str *file, StoredPage *stored)
{
    Str *note = &stored->body;
    if (!cache_borrow("page", url, file, note) || !take_number(note, &stored->fresh_until) ||
        !take(note, "\n"))
        return false;
    stored->etag = str_copy(take_field(note, '\n'));
    stored->final_url = str_copy(take_field(note, '\n'));
    return true;
}

static Page *stored_page(const StoredPage *stored)
{
    return *stored->final_url ? parse_or_refuse(stored->body, stored->final_url) : absent_page();
}

static Page *accept_page(const char *url, const Request *request, StoredPage stored)
{
    if (request->result == HTTP_ABSENT)
        stored = (StoredPage){0, "", "", str("")};
    else if (request->result == HTTP_DONE)
        stored = (StoredPage){0, request->validator, request->final_url, request->body};
    Page *page = stored_page(&stored);
    if (page && !page->wheels.count && !page->has_others && *stored.final_url &&
        !same(url_origin(url), url_origin(stored.final_url)) &&
        !ends_with(url_without_slash(stored.final_url), path_name(url_without_slash(url)))) {
        set_error(STATUS_NETWORK, "%s led to %s: a captive portal may want a sign-in", url,
                  stored.final_url);
        return NULL;
    }
    ArenaMark mark = arena_mark();
    if (page && !page->has_secrets && !strchr(stored.final_url, '?') && request->max_age >= 0)
        cache_remember("page", url,
                       str(format("%" PRId64 "\n%s\n%s\n%.*s", wall_seconds() + request->max_age,
                                  stored.etag, stored.final_url, SLICE(stored.body))));
    arena_rewind(mark);
    return page;
}

static Page *fetch_page(const char *url, StoredPage stored)
{
    Request request = {
        .url = url, .accept = ACCEPTED_PAGES, .known_etag = stored.etag, .limit = MAX_PAGE};
    bool answered = http_fetch(&request) || request.result == HTTP_ABSENT;
    Page *page = answered ? accept_page(url, &request, stored) : NULL;
    free((void *)request.body.data);
    return page;
}

static void *load_page(void *context)
{
    const char *url = context;
    StoredPage stored = {0};
    if (url_is_local(url))
        return read_local_page(url);
    Str file;
    bool is_fresh = recall_page(url, &file, &stored) &&
                    (net_settings.offline || (uint64_t)wall_seconds() < stored.fresh_until);
    Page *page = is_fresh ? stored_page(&stored) : fetch_page(url, stored);
    give_back_file(file);
    return page;
}

static const Page *get_page(const char *url)
{
    return memo_get(&memo, format("page %s", url), load_page, (void *)url);
}

static void *for_link(const char *kind, const Link *link, void *(*load)(void *))
{
    const char *url = link_url(link);
    return url ? memo_get(&memo, format("%s %s", kind, url), load, (void *)link) : NULL;
}

static void *open_wheel(void *context)
{
    const Link *link = context;
    Source *source = source_open(link_url(link), link_fallback_url(link), false);
    Wheel *wheel = source ? wheel_open(source, link->name.file) : NULL;
    if (wheel || !source || !(source->changed || source_looks_shifted(source)))
        return wheel;
    if (!source->changed)
        source = source_open(link_url(link), link_fallback_url(link), true);
    return source ? wheel_open(source, link->name.file) : NULL;
}

static void *reopen_wheel(void *context)
{
    const Wheel *stale = for_link("wheel", context, open_wheel);
    return wheel_open(stale->zip->source, ((const Link *)context)->name.file);
}

const Wheel *link_open(const Link *link)
{
    const Wheel *wheel = for_link("wheel", link, open_wheel);
    return wheel && wheel->zip->source->changed ? for_link("changed", link, reopen_wheel) : wheel;
}

const char *link_identity(const Link *link)
{
    const char *url = link_url(link);
    if (!url || link->sha256)
        return url ? format("%s %s", url_origin(url), link->sha256) : NULL;
    // With no hash, only the server can say whether the file is still the same.
    Str last_seen;
    if (net_settings.offline && !url_is_local(url))
        return cache_recall("identity", url, &last_seen) ? str_copy(last_seen) : NULL;
    const Wheel *wheel = link_open(link);
    if (!wheel || !*wheel->zip->source->validator)
        return NULL;
    const char *identity =
        sha256_hex(sha256_of(str(format("%s %s %s", url, wheel->zip->source->validator,
                                        sha256_hex(sha256_of(wheel->zip->directory.bytes))))));
    if (!url_is_local(url))
        cache_remember("identity", url, str(identity));
    return identity;
}

static bool is_for(const Metadata *metadata, const Link *link)
{
    return metadata && same(metadata->name, link->name.name) &&
           !version_compare_public(metadata->version, link->name.version);
}

static bool fetch_sidecar(const Link *link, Str *text)
{
    const char *url = link_url(link), *fallback = link_fallback_url(link);
    if (!link->has_metadata || url_is_local(url) || strchr(url, '?'))
        return false;
    Request request = {.url = format("%s.metadata", url),
                       .fallback_url = fallback ? format("%s.metadata", fallback) : NULL,
                       .limit = MAX_METADATA};
    if (!http_fetch(&request))
        return false;
    *text = (Str){str_copy(request.body), request.body.size};
    free((void *)request.body.data);
    return (!link->metadata_sha256 || same(link->metadata_sha256, sha256_hex(sha256_of(*text)))) &&
           is_for(metadata_parse(*text), link);
}

static bool read_from_wheel(const Link *link, Str *text)
{
    const Wheel *wheel = link_open(link);
    return wheel && (contents_read((Contents){.zip = wheel->zip},
                                   path_join(wheel->dist_info, "METADATA"), MAX_METADATA, text) ||
                     fail_within("%s", link->name.file));
}

static void *load_metadata(void *context)
{
    const Link *link = context;
    const char *identity = link_identity(link);
    Str text;
    if (identity && cache_recall("metadata", identity, &text))
        return metadata_parse(text);
    if (!fetch_sidecar(link, &text) && !read_from_wheel(link, &text))
        return NULL;
    Metadata *metadata = metadata_parse(text);
    if (!is_for(metadata, link)) {
        set_error(STATUS_REFUSED, "%s: %s", link->name.file,
                  metadata
                      ? format("its METADATA is for %s %s", metadata->name, metadata->version->text)
                      : last_error()->message);
        return NULL;
    }
    Str description = text;
    text.size -= take_past(&description, "\n\n") ? description.size : 0;
    if (identity)
        cache_remember("metadata", identity, text);
    return metadata;
}

static const Metadata *get_metadata(const Link *link)
{
    return for_link("metadata", link, load_metadata);
}

static void *load_evidence(void *context)
{
    const Link *link = context;
    const char *identity = link_identity(link);
    Str note;
    if (identity && cache_recall("evidence", identity, &note) && json_parse(note))
        return evidence_from_json(json_parse(note));
    const Wheel *wheel = link_open(link);
    Evidence *evidence =
        wheel ? evidence_read((Contents){.zip = wheel->zip}, link->name.name) : NULL;
    if (wheel && !evidence && link_open(link) != wheel)
        return load_evidence(context);
    if (wheel && !evidence)
        set_error_context("%s", link->name.file);
    if (evidence && identity)
        cache_remember("evidence", identity, str(json_print(evidence_json(evidence))));
    return evidence;
}

static const Evidence *get_evidence(const Link *link)
{
    return for_link("evidence", link, load_evidence);
}

void link_forget_page(const Link *link)
{
    cache_remember("page", link->page, str(""));
}

static void speculate(bool (*job)(void *), void *context)
{
    static atomic_int started;
    if (started++ < MAX_SPECULATIONS)
        task_start(job, context);
}

const Provider live_provider = {get_page, get_metadata, get_evidence, speculate};
