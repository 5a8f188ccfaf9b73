// The GPU code in a library: the .nv_fatbin section of an ELF file, or .nv_fatb of a PE file.
#pragma once

#include "machine/kernels.h"
#include "net/source.h"

bool is_library_name(const char *name);
// A copy of another project's library, such as nvJPEG in torchvision.
bool is_vendored_library(const char *name);
// The library that holds torch's operators.
bool is_torch_cuda_library(const char *name);
// Counts the entries for each target. Empty if the file is no library or holds no GPU code.
Kernels library_kernels(Source *library);
Kernels library_kernels_at(const char *path);
// The shared libraries that an ELF file is linked against.
Strings library_needs(Source *library);
Strings library_needs_at(const char *path);
