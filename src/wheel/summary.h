// What a wheel holds, read as cheaply as the question allows.
#pragma once

#include "wheel/cudnn.h"
#include "wheel/evidence.h"

typedef struct {
    const char *name;
    Kernels kernels; // with their counts, strays included
} Library;

typedef struct {
    const Wheel *wheel;
    const Metadata *metadata;
    const Evidence *evidence;
    Cudnn cudnn;
    const char *bundled_cudnn; // the major version of the cuDNN inside a torch wheel, or NULL
    LIST(Library) libraries;   // those that hold GPU code
    uint64_t unread_bytes;     // of the libraries that were not read
    Kernels kernels;           // what the wheel as a whole serves
    int cuda;
} Summary;

typedef enum { LIBRARIES_NONE, LIBRARIES_IF_CHEAP, LIBRARIES_ALL } LibraryDepth;

Summary *summary_read(const Wheel *wheel, LibraryDepth depth);
// Reads every byte. `faults` gets a sentence for each mismatch; a broken archive fails.
bool wheel_verify(const Summary *summary, const char *expected_sha256, Strings *faults,
                  const char **sha256);
