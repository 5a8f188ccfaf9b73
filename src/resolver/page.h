// An index page, in HTML (PEP 503) or JSON (PEP 691).
#pragma once

#include "packaging/tags.h"

typedef struct {
    WheelName name;
    const char *page, *href; // see link_url()
    const char *sha256;      // NULL if the page gives none
    uint64_t size;           // 0 if the page gives none
    bool has_metadata;       // as a file of its own (PEP 658)
    const char *metadata_sha256;
    const char *requires_python; // or ""
    bool yanked;
} Link;
typedef LIST(const Link *) Links;

typedef struct {
    Links wheels;
    Strings folders;  // the last part of each link that names a folder or a project
    bool has_others;  // files that are no wheels
    bool has_secrets; // a link with a login or a query, which must not be stored
    bool is_absent;
} Page;

// NULL if the body is no index page.
Page *page_parse(Str body, const char *url);
// Refuses an archive of another size than the page gave.
bool link_size_agrees(const Link *link, uint64_t size);
// NULL if the href is malformed.
const char *link_url(const Link *link);
// The same path on the page's own host, for when the file's host is dead; or NULL.
const char *link_fallback_url(const Link *link);
