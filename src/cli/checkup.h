// What `probe` and `doctor` share.
#pragma once

#include "probe/probe.h"

typedef struct {
    Target target;
    const Environment *environment;
    ProbeOptions options;
    Findings findings;
} Checkup;

// An install that was cut short becomes a fault at once.
bool checkup_begin(Checkup *checkup);
// NULL on errors. With `needs_gpu`, a GPU build that sees no GPU where one may be hidden is a
// fault.
const Probe *checkup_probe(Checkup *checkup, bool needs_gpu);
bool checkup_finish(const Checkup *checkup);
