// What cuDNN's headers say of its version and its GPUs.
#pragma once

#include "wheel/wheel.h"

typedef struct {
    const char *file, *version;
} CudnnHeader;

typedef struct {
    const char *version; // "9.7.0"; NULL if there is no version header
    int max_capability;  // 0 if the header does not say
    LIST(CudnnHeader) headers;
} Cudnn;

bool is_cudnn_package(const char *name);
// The number that a header's #define gives the macro; negative if there is none.
int macro_value(Str header, const char *macro);
// Reads the version header; with `parts`, also those of the sub-libraries.
bool cudnn_read(Contents contents, bool parts, Cudnn *cudnn);
// A sentence for each header that disagrees with the version header, or that with the package.
Strings cudnn_disagreements(const Cudnn *cudnn, const Version *package_version);
// The major version of the cuDNN libraries inside a torch wheel, or NULL.
const char *cudnn_bundled_major(const Zip *zip);
