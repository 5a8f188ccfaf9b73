// What `probe` and `doctor` share.
#pragma once

#include "probe/probe.h"

typedef struct {
    Target target;
    const Environment *environment;
    ProbeOptions options;
    Findings findings;
    bool is_audited;
    Probe *probe; // NULL until one has run
} Checkup;

// An install that was cut short becomes a fault at once.
bool checkup_begin(Checkup *checkup);
// False on errors only. Adds the findings that those so far do not explain.
bool checkup_probe(Checkup *checkup);
bool checkup_finish(const Checkup *checkup);
