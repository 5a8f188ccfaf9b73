// The cache's folder, and the small notes in it: pages, metadata, evidence and the like.
// Every section's name ends in its format's version, so releases never misread each other.
#pragma once

#include "base/files.h"

#define SECTION_WHEELS "wheels-v1"
#define SECTION_PARTIAL "partial-v1"
#define SECTION_LOCKS "locks-v1"
#define SECTION_DRAFTS "drafts-v1"
#define SECTION_NOTES "notes-v1"

// NULL where there is no home folder.
const char *cache_location(void);
// Until this is called, nothing is read or kept. Keeps `prune` and `clean` away until exit.
void cache_open(void);
// NULL unless the cache is open.
const char *cache_folder(void);
bool cache_is_writable(void);
void cache_stop_writing(void);

// `kind` and `key` together name a note. Failures are misses: a note is never needed.
bool cache_recall(const char *kind, const char *key, Str *note);
// For a large note: `*file` is for give_back_file(), whatever the result.
bool cache_borrow(const char *kind, const char *key, Str *file, Str *note);
void cache_remember(const char *kind, const char *key, Str note);

// Removes what has not been used for 30 days and what killed runs left, or everything.
bool cache_sweep(bool everything, uint64_t *freed);
