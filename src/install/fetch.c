#include "install/fetch.h"

#include "base/path.h"
#include "base/process.h"
#include "cache/cache.h"
#include "cache/store.h"
#include "install/checks.h"
#include "net/http.h"
#include "net/url.h"

// Small wheels wait on round trips, not on the line, so they get lanes of their own.
#define SMALL_WHEEL (8 * MIB)
#define SMALL_LANES 2
#define MAX_LARGE_LANES 10

typedef struct {
    FetchOptions options;
    FetchedWheels *wheels;
    LIST(Fetched *) queue; // largest first
    size_t next_large, small_end;
    Load load;
    _Atomic uint64_t done;
    atomic_bool abandon;
    Monitor lock;
    bool finished;
    Error error;
} Fetch;

static bool find_cached(const Fetch *fetch, Fetched *fetched)
{
    const Link *link = fetched->pick->link;
    const char *sha256 = link->sha256;
    Str alias;
    if (!fetch->options.store || !cache_folder())
        return false;
    if (!sha256 && link_identity(link) && cache_recall("content", link_identity(link), &alias))
        sha256 = str_copy(alias);
    ArenaMark mark = arena_mark();
    if (!sha256 || !store_find(cache_folder(), sha256, &fetched->unpacked))
        return false;
    if (store_is_intact(&fetched->unpacked, fetch->options.rehash))
        return true;
    report(LEVEL_NOTE, "The cached %s has been altered, and is fetched again", link->name.file);
    store_evict(&fetched->unpacked);
    fetched->unpacked = (Unpacked){0};
    arena_rewind(mark);
    return false;
}

static const Wheel *open_whole(const char *url, const char *fallback_url, const Link *link)
{
    Source *source = source_open(url, fallback_url, true);
    return source ? wheel_open(source, link->name.file) : NULL;
}

static bool locate(void *context, size_t index)
{
    Fetch *fetch = context;
    Fetched *fetched = &fetch->wheels->items[index];
    const Link *link = fetched->pick->link;
    const char *saved =
        fetch->options.archives ? path_join(fetch->options.archives, link->name.file) : NULL;
    Sha256 digest;
    if (saved && link->sha256 && sha256_of_file(saved, &digest) &&
        same(sha256_hex(digest), link->sha256)) {
        fetched->unpacked.sha256 = link->sha256;
        return true;
    }
    return find_cached(fetch, fetched) || (fetched->wheel = link_open(link));
}

static bool unpack_and_hash(const Link *link, const Wheel *wheel, UnpackOptions options,
                            Unpacked *unpacked)
{
    if (!wheel_unpack(wheel, options, unpacked))
        return false;
    return !link->sha256 || same(link->sha256, unpacked->sha256) ||
           fail(STATUS_REFUSED, "%s has SHA-256 %s, but the index says %s", link->name.file,
                unpacked->sha256, link->sha256);
}

static void remove_outputs(UnpackOptions options)
{
    Error error = *last_error();
    if (options.folder)
        remove_tree(options.folder);
    if (options.archive_copy)
        remove_tree(options.archive_copy);
    *last_error() = error;
}

// Wrong bytes may be the fault of ranges, a stale copy or a saved piece, so they get one plain
// retry.
static bool unpack_with_retry(Fetched *fetched, UnpackOptions options)
{
    const Link *link = fetched->pick->link;
    bool ok = unpack_and_hash(link, fetched->wheel, options, &fetched->unpacked);
    bool suspect =
        !ok && (last_error()->status == STATUS_REFUSED || last_error()->cause == CAUSE_BAD_RANGES);
    if ((ok || suspect) && options.spool)
        remove_tree(options.spool);
    if (!suspect || url_is_local(link_url(link)))
        return ok;
    report(LEVEL_DETAIL, "Fetching once more: %s", last_error()->message);
    remove_outputs(options);
    options.progress = NULL;
    fetched->wheel = open_whole(link_url(link), link_fallback_url(link), link);
    return fetched->wheel && unpack_and_hash(link, fetched->wheel, options, &fetched->unpacked);
}

static bool keep(const Fetch *fetch, Fetched *fetched, UnpackOptions options)
{
    const Link *link = fetched->pick->link;
    if (options.archive_copy)
        return move_path(options.archive_copy, path_join(fetch->options.archives, link->name.file));
    if (options.folder && !store_commit(fetch->options.store, &fetched->unpacked))
        return false;
    if (!link->sha256 && link_identity(link))
        cache_remember("content", link_identity(link), str(fetched->unpacked.sha256));
    return true;
}

static bool download(Fetch *fetch, Fetched *fetched, const char *key)
{
    const char *store = fetch->options.store, *archives = fetch->options.archives;
    UnpackOptions options = {
        .folder = store ? store_draft(store, key) : NULL,
        .archive_copy = archives ? format("%s/.%s.part", archives, key) : NULL,
        .spool =
            cache_is_writable() ? format("%s/" SECTION_PARTIAL "/%s", cache_folder(), key) : NULL,
        .load = fetch->load,
        .progress = &fetch->done,
        .abandon = &fetch->abandon,
    };
    if (store && !options.folder)
        return false;
    remove_outputs(options);
    bool ok = unpack_with_retry(fetched, options);
    Contents contents = {store || !ok ? NULL : fetched->wheel->zip, options.folder};
    ok = ok && check_wheel(fetched, contents) && keep(fetch, fetched, options);
    if (ok)
        source_close(fetched->wheel->zip->source);
    if (!ok && last_error()->status == STATUS_REFUSED)
        link_forget_page(fetched->pick->link);
    if (!ok) {
        options.folder = options.folder ? path_parent(options.folder) : NULL;
        remove_outputs(options);
    }
    return ok;
}

static bool fetch_one(Fetch *fetch, Fetched *fetched)
{
    const Link *link = fetched->pick->link;
    const char *key = link->sha256          ? link->sha256
                      : link_identity(link) ? link_identity(link)
                                            : unique_name();
    Handle lock = NO_HANDLE;
    if (cache_is_writable() && make_folders(path_join(cache_folder(), SECTION_LOCKS)))
        lock_file(format("%s/" SECTION_LOCKS "/%s", cache_folder(), key), true, NULL, &lock);
    // Another install may have fetched it while this one waited.
    bool ok = keep_going();
    if (ok && find_cached(fetch, fetched)) {
        fetch->done += fetched->wheel->zip->source->size;
        fetched->wheel = NULL;
    } else if (ok) {
        ok = download(fetch, fetched, key);
    }
    close_handle(lock);
    return ok;
}

static uint64_t size_of(const Fetched *fetched)
{
    return fetched->wheel->zip->source->size;
}

static Fetched *take_next(Fetch *fetch, bool small)
{
    Fetched *next = NULL;
    monitor_enter(&fetch->lock);
    if (fetch->next_large < fetch->small_end && !fetch->abandon) {
        if (!small)
            next = fetch->queue.items[fetch->next_large++];
        else if (size_of(fetch->queue.items[fetch->small_end - 1]) < SMALL_WHEEL)
            next = fetch->queue.items[--fetch->small_end];
    }
    monitor_leave(&fetch->lock);
    return next;
}

static bool run_lane(void *context, size_t lane)
{
    Fetch *fetch = context;
    for (Fetched *next; (next = take_next(fetch, lane < SMALL_LANES));)
        if (!fetch_one(fetch, next) && !atomic_exchange(&fetch->abandon, true))
            fetch->error = *last_error();
    return true;
}

static bool run_lanes(void *context)
{
    Fetch *fetch = context;
    size_t lanes = SMALL_LANES + SMALLER(LARGER(processor_count(), 3), MAX_LARGE_LANES);
    run_parallel(lanes, lanes, run_lane, fetch);
    monitor_enter(&fetch->lock);
    fetch->finished = true;
    monitor_notify(&fetch->lock);
    monitor_leave(&fetch->lock);
    return !fetch->abandon || fail_with(fetch->error);
}

static int compare_sizes(const void *left, const void *right)
{
    return ORDER(size_of(*(Fetched *const *)right), size_of(*(Fetched *const *)left));
}

static bool run_queue(Fetch *fetch)
{
    const char *place = fetch->options.store ? fetch->options.store : fetch->options.archives;
    uint64_t needed = 0;
    EACH(Fetched *, fetched, fetch->queue) {
        const Zip *zip = (*fetched)->wheel->zip;
        fetch->load.bytes += zip->source->size;
        fetch->load.entries += zip->members.count;
        needed += fetch->options.store ? disk_usage(zip->unpacked_size, zip->members.count)
                                       : zip->source->size;
    }
    if (place && (!make_folders(place) || !check_free_space(place, needed)))
        return false;
    SORT(fetch->queue, compare_sizes);
    fetch->small_end = fetch->queue.count;
    Task *lanes = task_start(run_lanes, fetch);
    monitor_enter(&fetch->lock);
    while (!fetch->finished) {
        fetch->options.progress(fetch->done, fetch->load.bytes, false);
        monitor_wait_for(&fetch->lock, 0.2);
    }
    monitor_leave(&fetch->lock);
    bool ok = task_finish(lanes);
    fetch->options.progress(ok ? fetch->load.bytes : 0, fetch->load.bytes, true);
    return ok;
}

bool fetch_wheels(Picks picks, FetchOptions options, FetchedWheels *wheels)
{
    Fetch fetch = {.options = options, .wheels = wheels, .lock = MONITOR_INIT};
    *wheels = (FetchedWheels){0};
    EACH(const Pick, pick, picks)
        if (pick->link)
            PUSH(*wheels, (Fetched){.pick = pick});
    if (!run_parallel(wheels->count, MAX_CONNECTIONS, locate, &fetch))
        return false;
    EACH(Fetched, fetched, *wheels)
        if (fetched->wheel)
            PUSH(fetch.queue, fetched);
    return !fetch.queue.count || run_queue(&fetch);
}
