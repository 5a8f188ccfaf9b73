// The NVIDIA driver: what it says, and which CUDA builds it can run.
#pragma once

#include "machine/gpu.h"

typedef struct {
    const char *version; // "" if unknown
    int cuda;            // as libcuda reports it; 0 if unknown
    bool windows;        // numbered as on Windows, which is also so under WSL2
} Driver;

typedef struct {
    int family;  // the highest CUDA major version whose floor it meets
    int toolkit; // the newest CUDA whose own driver it meets
    int branch;
} DriverReach;

bool is_driver_version(const char *text);
DriverReach driver_reach(Driver driver);
// The least driver for the CUDA version's family; NULL if the records do not know it.
const char *driver_floor(int cuda, bool windows);

typedef struct {
    const char *library; // NULL if there is no libcuda
    const char *failure; // the cause and the fix; NULL if it answered
    int error_code;
    Driver driver;
    Gpus gpus;
} DriverReport;

// `module_version` is what the kernel says, or "". NVML is asked only where that is missing.
bool driver_query(const char *module_version, DriverReport *report);
