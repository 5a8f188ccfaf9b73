#include "net/source.h"

#include "net/http.h"
#include "net/url.h"

#include <inttypes.h>

// Enough for the directory and the metadata of most wheels.
#define TAIL_SIZE (32 * KIB)
// Bytes that are cheaper to fetch than another request.
#define NEIGHBOUR_GAP (48 * KIB)
#define ZIP_END_SIZE 22

static Source *new_source(const char *url)
{
    Source source = {.url = url, .file = NO_HANDLE, .validator = "", .lock = MONITOR_INIT};
    return allocate_copy(&source, sizeof source);
}

static bool open_local(Source *source)
{
    const char *path = url_local_path(source->url);
    if (!file_info(path).is_file)
        return fail(STATUS_NETWORK, "there is no file %s", path);
    if (!open_file(path, &source->file))
        return false;
    FileInfo info = handle_info(source->file);
    source->size = info.size;
    source->validator = format("%" PRId64, info.modified);
    return true;
}

static bool download_into(Source *source, const char *folder)
{
    Request request = {.url = source->url, .fallback_url = source->fallback_url};
    if (!create_scratch_file(folder, &request.file))
        return false;
    if (!http_fetch(&request)) {
        close_handle(request.file);
        return false;
    }
    source->file = request.file;
    source->size = request.filled;
    source->validator = request.validator;
    return true;
}

static bool download_whole(Source *source)
{
    const char *folder = net_settings.scratch_folder;
    report(LEVEL_DETAIL, "Downloading %s in one piece", source->url);
    if (download_into(source, folder))
        return true;
    return last_error()->cause == CAUSE_FULL_DISK && !same(folder, temporary_root()) &&
           download_into(source, temporary_root());
}

static void keep_extent(Source *source, const Request *request)
{
    PUSH(source->extents, (Extent){request->start, {request->into, (size_t)request->length}});
}

static bool open_remote(Source *source)
{
    Request tail = {.url = source->url,
                    .fallback_url = source->fallback_url,
                    .from_end = true,
                    .into = allocate(TAIL_SIZE),
                    .length = TAIL_SIZE};
    if (!http_fetch(&tail) && tail.result == HTTP_NO_RANGES) {
        // Some servers refuse only ranges that count from the end.
        tail = (Request){.url = tail.url, .into = tail.into, .length = 1};
        if (!http_fetch(&tail) && tail.result == HTTP_NO_RANGES)
            return download_whole(source);
    }
    if (tail.result != HTTP_DONE)
        return false;
    source->fallback_url = same(source->url, tail.url) ? source->fallback_url : NULL;
    source->url = tail.url;
    source->size = tail.total;
    source->validator = tail.validator;
    keep_extent(source, &tail);
    Span end = {source->size - SMALLER(source->size, TAIL_SIZE), source->size};
    return source_prefetch(source, &end, 1);
}

Source *source_open(const char *url, const char *fallback_url, bool whole)
{
    Source *source = new_source(url);
    source->fallback_url = fallback_url;
    bool ok = url_is_local(url) ? open_local(source)
              : whole           ? download_whole(source)
                                : open_remote(source);
    return ok ? source : NULL;
}

Source *source_from_bytes(Str bytes)
{
    Source *source = new_source("memory");
    source->size = bytes.size;
    PUSH(source->extents, (Extent){0, bytes});
    return source;
}

void source_close(Source *source)
{
    close_handle(source->file);
    source->file = NO_HANDLE;
}

static bool find_extent(const Source *source, Span span, Str *bytes)
{
    EACH(const Extent, extent, source->extents)
        if (span.start >= extent->start && span.end <= extent->start + extent->bytes.size) {
            *bytes = str_from(extent->bytes, (size_t)(span.start - extent->start));
            bytes->size = (size_t)(span.end - span.start);
            return true;
        }
    *bytes = (Str){"", 0};
    return span.start == span.end;
}

bool source_has(Source *source, Span span, Str *bytes)
{
    monitor_enter(&source->lock);
    bool found = find_extent(source, span, bytes);
    monitor_leave(&source->lock);
    return found;
}

bool source_looks_shifted(Source *source)
{
    Str end;
    return source->file == NO_HANDLE && source->size >= ZIP_END_SIZE &&
           source_has(source, (Span){source->size - ZIP_END_SIZE, source->size}, &end) &&
           !take(&end, "PK\5\6");
}

static bool fetch_missing(Source *source, const Span *spans, size_t count)
{
    LIST(Request) requests = {0};
    for (size_t i = 0; i < count; i++) {
        Str unused;
        if (find_extent(source, spans[i], &unused))
            continue;
        if (!requests.count ||
            spans[i].start > LAST(requests).start + LAST(requests).length + NEIGHBOUR_GAP)
            PUSH(requests, (Request){.url = source->url, .start = spans[i].start});
        LAST(requests).length = LARGER(LAST(requests).length, spans[i].end - LAST(requests).start);
    }
    EACH(Request, request, requests) {
        request->into = allocate((size_t)request->length);
        request->total = source->size;
        request->fallback_url = source->fallback_url;
        http_start(request);
    }
    bool ok = true, mishandled = false;
    EACH(Request, request, requests) {
        if (http_wait(request))
            keep_extent(source, request);
        else
            ok = false;
        mishandled |= request->result == HTTP_NO_RANGES;
    }
    if (!mishandled)
        return ok;
    uint64_t size = source->size;
    if (!download_whole(source))
        return false;
    if (size == source->size)
        return true;
    source->extents.count = 0;
    source->changed = true;
    return fail(STATUS_NETWORK, "%s changed on the server. Run the command again", source->url);
}

bool source_prefetch(Source *source, const Span *spans, size_t count)
{
    monitor_enter(&source->lock);
    bool ok = source->file != NO_HANDLE || fetch_missing(source, spans, count);
    monitor_leave(&source->lock);
    return ok;
}

bool source_read(Source *source, Span span, Str *bytes)
{
    if (span.start > span.end || span.end > source->size)
        return fail(STATUS_REFUSED, "it is cut short");
    if (!source_prefetch(source, &span, 1))
        return false;
    if (source_has(source, span, bytes))
        return true;
    char *data = allocate((size_t)(span.end - span.start));
    *bytes = (Str){data, (size_t)(span.end - span.start)};
    return read_at(source->file, span.start, data, bytes->size);
}
