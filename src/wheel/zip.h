// A zip's central directory, which is the authority on names, sizes and offsets.
#pragma once

#include "net/source.h"

#define ZIP_DEFLATED 8
#define ZIP_HAS_DESCRIPTOR 8

typedef struct {
    const char *name;
    Span span; // from its local header to the next one
    uint64_t packed_size, size;
    uint32_t crc;
    uint16_t method;
    bool executable, is_folder;
    bool is_repeat; // an earlier member has this name
} Member;

typedef struct {
    Source *source;
    LIST(Member) members; // in the order of their data
    Map by_name;
    Strings folders;  // every folder that holds a file, parents first
    Extent directory; // up to the end of the file
    uint64_t unpacked_size;
} Zip;

Zip *zip_open(Source *source);
const Member *zip_find(const Zip *zip, const char *name);
bool has_control_character(Str text);
// Applies the extra fields of a header to the sizes and offset that overflowed in it.
bool zip_read_extra(Str extra, Str name, uint64_t *values[], size_t count);
