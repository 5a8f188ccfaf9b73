// Versions and version specifiers (PEP 440).
#pragma once

#include "base/text.h"

typedef struct {
    const char *text;   // normalised
    const char *public; // the same without the local label
    const char *local;  // "" if there is none
    uint64_t epoch;
    LIST(uint64_t) release;
    char phase; // 'a', 'b', 'r' or 0
    bool has_post, has_dev;
    uint64_t pre, post, dev;
} Version;

// NULL if the text is no version.
const Version *version_parse(Str text);
int version_compare(const Version *left, const Version *right);
int version_compare_public(const Version *left, const Version *right);
bool version_is_prerelease(const Version *version);

typedef struct {
    const char *relation;
    const char *operand;
    const Version *version; // NULL for ===
    bool wildcard;
} Clause;
typedef LIST(Clause) Specifier;

// Lenient parsing also takes the slips that published metadata holds, such as ">=1.9.*".
bool specifier_parse(Str text, bool lenient, Specifier *specifier);
// Pre-releases are judged like any other version: leaving them out is the caller's business.
bool specifier_allows(Specifier specifier, const Version *version);
bool specifier_names_prerelease(Specifier specifier);
// The version of its == or === clause, or NULL.
const Version *specifier_pin(Specifier specifier);
const char *specifier_text(Specifier specifier);
