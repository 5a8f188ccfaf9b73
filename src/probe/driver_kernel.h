// A kernel of torchpick's own, which tells a broken driver from a wrong wheel.
#pragma once

#include "machine/gpu.h"

typedef struct {
    enum {
        KERNEL_PASSED,
        KERNEL_FAILED,
        KERNEL_GPU_BUSY,
        KERNEL_GPU_FULL,
        KERNEL_NO_JIT, // the driver cannot compile PTX, which torch does not need
    } state;
    const char *detail; // "" if it passed
} KernelRun;

bool run_driver_kernel(const Gpu *gpu, KernelRun *run);
