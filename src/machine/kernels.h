// Which compiled code runs on which GPU. A capability is 10 * major + minor, and a CUDA version
// is 100 * major + minor.
#pragma once

#include "base/text.h"
#include "records.h"

typedef struct {
    int capability;
    char suffix; // 'a', 'f' or 0
    bool is_ptx;
    size_t count; // entries in a library, where they were counted
} Kernel;
typedef LIST(Kernel) Kernels;

// Merges it into the sorted list.
void kernels_add(Kernels *kernels, Kernel kernel);
// Takes every "sm_90a" and "compute_120" of a space-separated list, each with an optional ":count".
Kernels kernels_parse(const char *text);
const char *kernel_name(const Kernel *kernel);
Strings kernel_names(Kernels kernels);
const char *kernels_text(Kernels kernels);
// Without the targets that have only a tiny share of the commonest one's entries.
Kernels kernels_without_strays(Kernels kernels);
// The closest machine code that runs on the GPU, or NULL. PTX does not count.
const Kernel *kernel_for(Kernels kernels, int capability, int cuda);
// "7.5 to 12.0"
const char *kernels_range(Kernels kernels);
// The capabilities of the GPUs on sale that the kernels serve.
Strings kernels_coverage(Kernels kernels, int cuda);

const char *capability_text(int capability);
const char *cuda_text(int cuda);
// 0 unless the text starts with "13.2".
int cuda_parse(const char *text);
const CapabilityRecord *capability_record(int capability);
