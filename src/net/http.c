#include "net/http.h"

#include "base/process.h"
#include "base/threads.h"
#include "net/attempt.h"
#include "net/economy.h"
#include "net/url.h"

#include <stdlib.h>

#define LONGEST_PAUSE 120

NetSettings net_settings = {.stall_seconds = 30, .retries = 5};

typedef LIST(Attempts *) Queue;

typedef struct {
    Attempts *attempts;
    curl_off_t received;
    double last_progress;
} Slot;

// Shared with the callers' threads.
static Monitor shared = MONITOR_INIT;
static Queue submitted;
static CURLM *multi;
static atomic_size_t allowed = MAX_CONNECTIONS;

// The network thread's own.
static Queue waiting;
static Slot slots[MAX_CONNECTIONS];
static size_t active, successes;
static Economy economy;
static uint64_t newly_received;
static Map answering_origins, dead_origins;

static void finish(Attempts *attempts, HttpResult result)
{
    Request *request = attempts->request;
    request->result = result;
    if (result == HTTP_NO_RANGES)
        last_error()->cause = CAUSE_BAD_RANGES;
    request->error = result > HTTP_UNCHANGED ? allocate_copy(last_error(), sizeof(Error)) : NULL;
    if (request->limit && result == HTTP_DONE)
        request->body = (Str){reallocate(attempts->page, request->filled), request->filled};
    else
        free(attempts->page);
    if (request->on_finish) {
        request->on_finish(request);
        return;
    }
    monitor_enter(&shared);
    request->finished = true;
    monitor_notify(&shared);
    monitor_leave(&shared);
}

static void start_over(Attempts *attempts, double pause)
{
    attempts->url = attempts->request->url;
    attempts->redirects = 0;
    attempts->not_before = clock_seconds() + pause;
    PUSH(waiting, attempts);
}

static bool switch_to_fallback(Attempts *attempts)
{
    Request *request = attempts->request;
    if (!request->fallback_url)
        return false;
    report(LEVEL_DETAIL, "Trying %s in place of %s", request->fallback_url, request->url);
    request->url = attempts->url = request->fallback_url;
    request->fallback_url = NULL;
    request->error = NULL;
    attempts->failures = attempts->redirects = 0;
    attempts->local_failure = false;
    allowed = MAX_CONNECTIONS;
    return true;
}

// Only tries that bring no new bytes count as failures. False when there have been too many.
static bool schedule_retry(Attempts *attempts, Next next, double asked_pause)
{
    bool progressed = attempts->request->filled > attempts->most_filled;
    attempts->most_filled = LARGER(attempts->most_filled, attempts->request->filled);
    bool known = map_get(&answering_origins, url_origin(attempts->url));
    bool crowded = (next == NEXT_SLOW_DOWN || (next == NEXT_UNREACHABLE && known)) && active;
    if (crowded) {
        allowed = SMALLER(allowed, active);
        successes = 0;
    }
    attempts->failures = progressed ? 0 : attempts->failures + (!crowded || !attempts->failures);
    int retries = net_settings.retries;
    if (next == NEXT_UNREACHABLE && !known)
        retries = attempts->request->fallback_url ? 0 : SMALLER(retries, 2);
    if (asked_pause > LONGEST_PAUSE)
        return fail(STATUS_NETWORK, "%s, and asks for a wait of %.0f s", last_error()->message,
                    asked_pause);
    if (attempts->failures > retries)
        return false;
    double pause = progressed ? 0 : 0.1 * (double)(1 << SMALLER(attempts->failures, 8));
    report(LEVEL_DETAIL, "Retrying: %s", last_error()->message);
    start_over(attempts, LARGER(pause, asked_pause));
    return true;
}

// A burst of refusals can leave a single connection, so the way back must not be long.
static void widen(void)
{
    if (allowed < MAX_CONNECTIONS && ++successes >= 2 * allowed) {
        allowed++;
        successes = 0;
    }
}

static void note_progress(Slot *slot)
{
    curl_off_t received = 0;
    curl_easy_getinfo(slot->attempts->handle, CURLINFO_SIZE_DOWNLOAD_T, &received);
    if (received <= slot->received)
        return;
    newly_received += (uint64_t)(received - slot->received);
    *slot = (Slot){slot->attempts, received, clock_seconds()};
}

static void conclude(Slot *slot, CURLcode code)
{
    Attempts *attempts = slot->attempts;
    note_progress(slot);
    Next next = attempt_judge(attempts, code);
    curl_off_t asked_pause = 0;
    curl_easy_getinfo(attempts->handle, CURLINFO_RETRY_AFTER, &asked_pause);
    curl_multi_remove_handle(multi, attempts->handle);
    curl_easy_cleanup(attempts->handle);
    curl_slist_free_all(attempts->headers);
    attempts->headers = NULL;
    *slot = (Slot){0};
    active--;
    HttpResult result = next == NEXT_FINISH ? attempts->request->result : HTTP_FAILED;
    if (next != NEXT_UNREACHABLE)
        map_add(&answering_origins, url_origin(attempts->url));
    if (result == HTTP_DONE)
        widen();
    if (next == NEXT_CONTINUE) {
        PUSH(waiting, attempts);
        return;
    }
    if (next != NEXT_FINISH && next != NEXT_GIVE_UP &&
        schedule_retry(attempts, next, (double)asked_pause))
        return;
    if (result == HTTP_FAILED)
        map_add(&dead_origins, url_origin(attempts->request->url));
    if ((result == HTTP_FAILED || result == HTTP_ABSENT) && switch_to_fallback(attempts))
        start_over(attempts, 0);
    else
        finish(attempts, result);
}

static void launch(Attempts *attempts)
{
    if (dead_origins.count && map_get(&dead_origins, url_origin(attempts->url)))
        switch_to_fallback(attempts);
    Slot *slot = slots;
    while (slot->attempts)
        slot++;
    *slot = (Slot){.attempts = attempts, .last_progress = clock_seconds()};
    active++;
    if (!(attempts->handle = curl_easy_init()))
        out_of("memory");
    attempt_prepare(attempts);
    curl_multi_add_handle(multi, attempts->handle);
}

static bool is_unwanted(const Attempts *attempts)
{
    return attempts->request->cancelled ? !fail(STATUS_OTHER, "cancelled") : !keep_going();
}

static void launch_waiting(void)
{
    monitor_enter(&shared);
    EACH(Attempts *, attempts, submitted)
        PUSH(waiting, *attempts);
    submitted.count = 0;
    monitor_leave(&shared);
    size_t kept = 0;
    double now = clock_seconds();
    EACH(Attempts *, attempts, waiting) {
        if (is_unwanted(*attempts))
            finish(*attempts, HTTP_FAILED);
        else if (active < SMALLER(allowed, economy_limit(&economy)) &&
                 (*attempts)->not_before <= now)
            launch(*attempts);
        else
            waiting.items[kept++] = *attempts;
    }
    waiting.count = kept;
}

// libcurl's own stall check averages over five seconds, and so fires late.
static void stop_stalled(Slot *slot, double now)
{
    note_progress(slot);
    if (is_unwanted(slot->attempts) || now - slot->last_progress > net_settings.stall_seconds)
        conclude(slot, CURLE_OPERATION_TIMEDOUT);
}

static bool serve(void *unused)
{
    (void)unused;
    for (int count;;) {
        launch_waiting();
        curl_multi_perform(multi, &count);
        size_t before = active;
        for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
            Slot *slot = slots;
            while (!slot->attempts || slot->attempts->handle != message->easy_handle)
                slot++;
            conclude(slot, message->data.result);
        }
        double now = clock_seconds();
        for (size_t i = 0; i < MAX_CONNECTIONS; i++)
            if (slots[i].attempts)
                stop_stalled(&slots[i], now);
        economy_observe(&economy, now, newly_received, before);
        newly_received = 0;
        if (active == before)
            curl_multi_poll(multi, NULL, 0, active || waiting.count ? 50 : 100000, NULL);
    }
    return true;
}

void http_start(Request *request)
{
    request->finished = false;
    request->error = NULL;
    request->attempts = NEW(Attempts);
    *request->attempts =
        (Attempts){.request = request, .url = request->url, .most_filled = request->filled};
    monitor_enter(&shared);
    if (!multi) {
        curl_global_init(CURL_GLOBAL_DEFAULT);
        if (!(multi = curl_multi_init()))
            out_of("file descriptors");
        curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)MAX_CONNECTIONS);
        curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MAX_CONNECTIONS);
        task_start(serve, NULL);
    }
    PUSH(submitted, request->attempts);
    monitor_leave(&shared);
    http_wake();
}

size_t http_connections_allowed(void)
{
    return allowed;
}

void http_wake(void)
{
    curl_multi_wakeup(multi);
}

bool http_wait(Request *request)
{
    monitor_enter(&shared);
    while (!request->finished)
        monitor_wait(&shared);
    monitor_leave(&shared);
    return !request->error || fail_with(*request->error);
}

bool http_fetch(Request *request)
{
    if (net_settings.offline) {
        request->result = HTTP_FAILED;
        return fail(STATUS_NETWORK, "%s is not in the cache, and --offline is set", request->url);
    }
    http_start(request);
    return http_wait(request);
}
