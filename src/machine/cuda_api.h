// The CUDA Driver API. Only for a child of run_isolated(), which it tells of each step:
//   library PATH | absent WHY | call NAME | error CODE | done
#pragma once

#include "base/process.h"
#include "records.h"

#define CUDA_STUB_LIBRARY 34
#define CUDA_NO_DEVICE 100

// Calls the function, whose parameter types are in parentheses. False if it fails or is missing.
#define CUDA_CALL(name, parameters, ...) \
    (cuda_announce(name) && cuda_check(((int(*) parameters)cuda_function(name))(__VA_ARGS__)))

bool cuda_load(void);
Function cuda_function(const char *name);
bool cuda_announce(const char *name);
bool cuda_check(int code);

// For the parent: why the child stopped, with the fix; NULL if it reached "done".
const char *cuda_failure(const Outcome *outcome, int *code);
