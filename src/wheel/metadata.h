// METADATA, WHEEL and RECORD.
#pragma once

#include "packaging/requirement.h"

#define MAX_METADATA (16 * MIB)
#define MAX_RECORD (100 * MIB)

typedef struct {
    const char *name; // normalised
    const Version *version;
    Specifier requires_python;
    Requirements requires;
} Metadata;

// Takes the next "Key: value" from a block of mail-style headers, with its continuation lines.
bool take_header(Str *rest, Str *key, Str *value);
Metadata *metadata_parse(Str text);

typedef struct {
    const char *path; // with forward slashes
    const char *hash; // "sha256=…" without padding, or ""
    int64_t size;     // negative if it is not given
} RecordRow;

bool take_record_row(Str *rest, RecordRow *row);
void append_record_row(Buffer *text, RecordRow row);
