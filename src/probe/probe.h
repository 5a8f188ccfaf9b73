// Running kernels in the installed torch, on every GPU of the target that is here.
#pragma once

#include "environment/environment.h"
#include "machine/target.h"
#include "probe/finding.h"

typedef struct {
    const char *name, *device;
    int runs, passes, failures;
    const char *detail; // why it failed or was skipped
} Cell;

typedef struct {
    const char *name; // "cuda:0" or "cpu"
    const Gpu *gpu;   // NULL for the CPU
} Device;

typedef struct {
    const char *torch; // the version that was imported, or NULL
    const char *import_error;
    LIST(Device) devices;
    LIST(Cell) cells;
    Strings libraries; // the GPU libraries that the process loaded
    const char *stderr_text;
    const char *unproven; // what the run could not show, or NULL
    Findings findings;
} Probe;

typedef struct {
    bool full;
    int repeat;
    const char *install_command; // "torchpick install …" for this environment and target
} ProbeOptions;

// "pass", "fail" or "skip"
const char *cell_status(const Cell *cell);
// NULL on errors; what is wrong with the environment is in the findings.
Probe *probe_run(const Environment *environment, const Target *target, ProbeOptions options);
