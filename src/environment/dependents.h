// What the other installed packages ask of torch and of the packages around it.
#pragma once

#include "environment/environment.h"

typedef struct {
    Requirement requirement;
    const char *from; // "vllm 0.11.0", or a file's name
} Limit;
typedef LIST(Limit) Limits;

// A package with compiled code that loads torch's libraries.
typedef struct {
    const Package *package;
    const char *library;
    int cuda_major;      // 0 if it links no CUDA runtime
    bool needs_this_abi; // it works only with the torch release that it was built for
    Kernels kernels;
} Extension;
typedef LIST(Extension) Extensions;

bool is_torch_family(const char *name);
// NVIDIA's libraries and Triton, which come and go with a torch build.
bool is_gpu_runtime(const char *name);
// "nvidia-nccl" for "nvidia-nccl-cu12". Packages with one stem may write the same files.
const char *runtime_stem(const char *name);

// The names that the installed torch and its companions need.
Map torch_closure(const Environment *environment);
// The requirements, met today, of the packages outside that closure.
Limits dependent_limits(const Environment *environment);
Extensions torch_extensions(const Environment *environment);
// The GPU runtime packages that something other than torch may need.
Map runtime_needed_elsewhere(const Environment *environment);
