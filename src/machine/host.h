// What the kernel and the shell say about this machine, without asking the driver.
#pragma once

#include "machine/gpu.h"

typedef struct {
    const char *module_version; // of the loaded NVIDIA module, or ""
    bool is_wsl, is_jetson;
    Gpus nvidia_cards;
    const char *card_holder; // a kernel driver other than NVIDIA's that holds a card, or NULL
    const char *other_gpu;   // a discrete AMD or Intel GPU, or NULL
    const char *other_kind;  // the kind of backend for it: "rocm" or "xpu"
} Host;

Host host_survey(void);
// Why a GPU might exist that this process cannot see; NULL on an ordinary machine.
const char *host_might_hide_gpus(void);
