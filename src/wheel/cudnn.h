// What cuDNN's headers say of its version and its GPUs.
#pragma once

#include "records.h"
#include "wheel/wheel.h"

typedef struct {
    const char *file, *version;
} CudnnHeader;

typedef struct {
    const char *version; // "9.7.0"; NULL if neither a header nor a bundled DLL gives it
    int max_capability;  // 0 if the header does not say
    LIST(CudnnHeader) headers;
} Cudnn;

bool is_cudnn_package(const char *name);
// Reads the version header; with `parts`, also those of the sub-libraries.
bool cudnn_read(Contents contents, bool parts, Cudnn *cudnn);
// A sentence for each header that disagrees with the version header, or that with the package.
Strings cudnn_disagreements(const Cudnn *cudnn, const Metadata *metadata);
// The row of the records that covers the version, or NULL.
const CudnnRecord *cudnn_recorded(const char *version);
// The major version of the cuDNN libraries inside a torch wheel, or NULL.
const char *cudnn_bundled_major(const Zip *zip);
