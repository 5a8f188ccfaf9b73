// A kernel of torchpick's own, which tells a broken driver from a wrong wheel.
#pragma once

#include "machine/gpu.h"

// Sets `*failure` to NULL if it ran and gave the right values. `*busy` tells if others hold the
// GPU.
bool run_driver_kernel(const Gpu *gpu, const char **failure, bool *busy);
