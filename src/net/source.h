// A file, here or on a server, that can be read at any offset.
#pragma once

#include "base/files.h"
#include "base/threads.h"

typedef struct {
    uint64_t start, end;
} Span;

typedef struct {
    uint64_t start;
    Str bytes;
} Extent;

typedef struct {
    const char *url, *fallback_url;
    Handle file; // open if the file is local or was downloaded whole
    uint64_t size;
    const char *validator; // changes when the file does; "" if the server gives none
    _Atomic bool changed;  // what was read before is of an older file; the new one is here whole
    Monitor lock;
    LIST(Extent) extents; // what has been fetched
} Source;

// `whole` downloads it at once, as is done anyway where the server mishandles ranges.
Source *source_open(const char *url, const char *fallback_url, bool whole);
// Whether it came by ranges and lacks a plain zip's end, as when a server lies about offsets.
bool source_looks_shifted(Source *source);
Source *source_from_bytes(Str bytes);
void source_close(Source *source);
// Fetches spans, given in order, side by side; neighbours share a request.
bool source_prefetch(Source *source, const Span *spans, size_t count);
bool source_read(Source *source, Span span, Str *bytes);
// False if the span would have to be fetched or read.
bool source_has(Source *source, Span span, Str *bytes);
