// GPUs, and their names as people type them.
#pragma once

#include "base/error.h"

typedef struct {
    const char *name; // "" where only the capability is known
    int capability;
    const char *uuid, *pci_address; // "" unless the driver gave them
    uint64_t memory;
    bool is_implied; // by the + of "7.5+"
    int index;       // as CUDA counts the visible devices
} Gpu;
typedef LIST(Gpu) Gpus;

Gpu gpu_described(const char *name, int capability);
// Adds the GPUs that "RTX 4090", "8.9", "sm_89" or "7.5+" stands for on the platform.
bool gpus_parse(const char *text, const char *platform, Gpus *gpus);
// What the records know of an NVIDIA card; the capability is 0 if they know nothing.
Gpu gpu_by_pci_id(int device);
// "GeForce GTX 1060 (6.1)"
const char *gpu_text(const Gpu *gpu);
const char *gpus_text(Gpus gpus);
bool gpus_have(Gpus gpus, int capability);
