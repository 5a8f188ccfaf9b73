// What a build must run on: the options and the machines, merged.
#pragma once

#include "machine/machine.h"
#include "machine/python.h"

typedef enum {
    TARGET_GPUS,
    TARGET_CPU,       // asked for
    TARGET_NO_GPU,    // an ordinary machine without one
    TARGET_BACKEND,   // no GPU is known, and --backend stands for them
    TARGET_UNKNOWN,   // a GPU may be hidden
    TARGET_NO_DRIVER, // GPUs are described, but no driver is
} TargetKind;

typedef struct {
    TargetKind kind;
    Gpus gpus; // one for each capability, lowest first
    bool has_driver;
    Driver driver; // the oldest
    DriverReach reach;
    const char *backend; // NULL unless it was named
    const char *unknown; // why, for TARGET_UNKNOWN
    bool or_cpu;
    bool is_described; // by options or files, in place of this machine
    Machines machines;
    const Python *python;
} Target;

typedef struct {
    Strings gpus, machine_files;
    const char *driver, *backend;
    const char *platform; // never NULL
    bool cpu, or_cpu;
} TargetOptions;

// Leaves `python` unset.
bool target_find(TargetOptions options, Target *target);
// The same target, narrowed to the given GPUs and driver.
Target target_with(const Target *target, Gpus gpus, Driver driver);
const char *platform_text(const char *platform);
// "GeForce GTX 1060 (6.1), driver 580.95.05, Linux x86_64, Python 3.12"
const char *target_text(const Target *target);
