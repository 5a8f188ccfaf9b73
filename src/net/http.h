// Requests, run side by side on one background thread, with redirects and retries.
#pragma once

#include "base/files.h"

#include <stdatomic.h>

#define MAX_CONNECTIONS 32

typedef struct {
    bool offline;
    const char *http_proxy, *https_proxy; // by the URL's scheme; libcurl reads no_proxy itself
    const char *ca_file, *ca_folder, *client_certificate, *netrc;
    Strings netrc_users;
    const char *scratch_folder;
    int stall_seconds, retries;
} NetSettings;
extern NetSettings net_settings;

typedef enum {
    HTTP_DONE,
    HTTP_UNCHANGED, // 304
    HTTP_ABSENT,    // 403, 404 or 410
    HTTP_NO_RANGES, // the server ignored or mangled Range, or the file changed
    HTTP_FAILED,
} HttpResult;

// One of three kinds: a page (`limit`), a range (`into`), or a whole file (`file`).
typedef struct Request {
    const char *url, *fallback_url;
    const char *accept, *known_etag;
    size_t limit;
    char *into;
    uint64_t start, length;
    bool from_end; // the last `length` bytes; `start` and `length` are then set from the answer
    Handle file;
    // Called on the network's thread, in place of waking http_wait().
    void (*on_finish)(struct Request *);
    atomic_bool cancelled;

    _Atomic uint64_t filled; // may start above zero, to resume a range
    HttpResult result;
    Error *error;
    Str body;              // a page's, for the caller to free()
    uint64_t total;        // the file's size; checked if it is set beforehand
    const char *validator; // its ETag or date; checked likewise
    const char *final_url, *content_type;
    int max_age; // negative if the page must not be stored

    struct Attempts *attempts;
    bool finished;
} Request;

void http_start(Request *request);
// False unless the result is HTTP_DONE or HTTP_UNCHANGED.
bool http_wait(Request *request);
bool http_fetch(Request *request);
// Fewer than MAX_CONNECTIONS while a server objects to more.
size_t http_connections_allowed(void);
// Makes the network's thread look at `cancelled` now.
void http_wake(void);
