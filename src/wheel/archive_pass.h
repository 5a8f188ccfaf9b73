// The pass over an archive's own bytes, from front to back, that hashes it and may copy it.
#pragma once

#include "base/digest.h"
#include "net/stream.h"
#include "wheel/zip.h"

#include <stdatomic.h>

typedef struct {
    const Zip *zip;
    Stream *stream;
    size_t reader;
    Hasher *hasher;
    Handle copy;                // or NO_HANDLE
    _Atomic uint64_t *progress; // or NULL
    Extent view;
    Str unhashed; // the end of the view
} ArchivePass;

// As stream_peek(), for a decoder that shares this pass's reader.
bool archive_pass_peek(ArchivePass *pass, uint64_t offset, Str *bytes);
// Adds `bytes` to `hasher`, and takes some of the archive along, which costs less than apart.
void archive_pass_hash_beside(ArchivePass *pass, Hasher *hasher, Str bytes);
bool archive_pass_finish(ArchivePass *pass, const char **sha256);
