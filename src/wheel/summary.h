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
    bool libraries_unread;
    Kernels kernels; // what the wheel as a whole serves
    int cuda;
    const char *cudnn_used; // the version that it is, bundles or pins; or ""
} Summary;

// Each depth includes those before it.
typedef enum { LIBRARIES_IF_SMALL, LIBRARIES_IF_LOCAL, LIBRARIES_ALL } LibraryDepth;

Summary *summary_read(const Wheel *wheel, LibraryDepth depth);
// Whether the kernels are known, if only to be none.
bool summary_knows_kernels(const Summary *summary);
// The capabilities that it serves: by its kernels, or else by the range of the cuDNN that it is.
Strings summary_gpus(const Summary *summary, bool by_kernels);
// Reads every byte. `faults` gets a sentence for each mismatch; a broken archive fails.
bool wheel_verify(const Summary *summary, const char *expected_sha256, Strings *faults,
                  const char **sha256);
