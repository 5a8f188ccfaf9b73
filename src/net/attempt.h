// One try at a request: how libcurl is set up for it, and what its answer means.
#pragma once

#include "net/http.h"

#include <curl/curl.h>

typedef struct Attempts {
    Request *request;
    CURL *handle;
    struct curl_slist *headers;
    Strings received; // the header lines of the last answer
    const char *url;  // after redirects
    int redirects, failures;
    uint64_t most_filled;
    double not_before;
    bool judged, accepted, bad_range, no_resume, local_failure;
    char *page;
    size_t page_capacity;
    char detail[CURL_ERROR_SIZE];
} Attempts;

typedef enum {
    NEXT_FINISH,      // the request's result is set
    NEXT_CONTINUE,    // at once: a redirect, or the rest of a range
    NEXT_RETRY,       // the thread's error says why, here and below
    NEXT_SLOW_DOWN,   // the server asks for fewer requests
    NEXT_UNREACHABLE, // no connection
    NEXT_GIVE_UP,
} Next;

void attempt_prepare(Attempts *attempts);
Next attempt_judge(Attempts *attempts, CURLcode code);
