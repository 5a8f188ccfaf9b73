// One pass over a wheel that hashes the archive, and decodes, hashes and writes its members.
#pragma once

#include "base/digest.h"
#include "net/stream.h"
#include "wheel/wheel.h"

#include <stdatomic.h>

typedef struct {
    const char *name;
    const char *hash; // as a RECORD spells it
    // If the file was not written: its hashes by the other algorithms that RECORD uses, as words.
    const char *other_hashes;
    const char *kernels; // a library's targets with their counts, or NULL
    uint64_t size;
    int64_t modified;
    bool executable;
} UnpackedFile;

typedef struct {
    const char *folder;
    const char *sha256; // of the archive
    const char *dist_info;
    LIST(UnpackedFile) files;
} Unpacked;

typedef struct {
    const char *folder;         // NULL to write nothing
    bool libraries_only;        // skip all other members, and the archive's hash
    const char *archive_copy;   // also save the archive under this new name
    const char *spool;          // see stream_open()
    Load load;                  // zero if this wheel is the only one
    _Atomic uint64_t *progress; // grows by the bytes of the archive that have been read
    atomic_bool *abandon;
} UnpackOptions;

bool wheel_unpack(const Wheel *wheel, UnpackOptions options, Unpacked *unpacked);

// Each mismatch is a sentence that names the file and both values.
typedef struct {
    Strings in_dist_info, elsewhere;
} RecordFaults;
// Those of OTHER_HASHES that the wheel's RECORD may use.
bool find_other_hashes(const Wheel *wheel, Strings *algorithms);
bool check_record(Contents contents, const Unpacked *unpacked, RecordFaults *faults);
