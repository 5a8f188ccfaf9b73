// The GPU code in a library: the .nv_fatbin section of an ELF file, or .nv_fatb of a PE file.
#pragma once

#include "machine/kernels.h"
#include "net/source.h"

bool is_library_name(const char *name);
// Counts the entries for each target. Empty if the file is no library or holds no GPU code.
Kernels library_kernels(Source *library);
Kernels library_kernels_at(const char *path);
// The shared libraries that an ELF file is linked against.
Strings library_needs(Source *library);
Strings library_needs_at(const char *path);
