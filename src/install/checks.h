// What must hold of fetched wheels before the environment changes.
#pragma once

#include "install/fetch.h"

// RECORD, METADATA, entry points and cuDNN's headers, against each other and the plan.
bool check_wheel(const Fetched *fetched, Contents contents);
// The libraries of torch and its companions hold kernels for every GPU of the target.
bool prove_kernels(const Plan *plan, FetchedWheels wheels);

uint64_t disk_usage(uint64_t bytes, size_t files);
bool check_free_space(const char *folder, uint64_t needed);
