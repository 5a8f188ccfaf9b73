// Letting pip or uv work under torchpick's steering, for `run` and for `install`'s other packages.
#pragma once

#include "install/peer.h"

typedef struct {
    Steering steering;
    Command command;
    const char *installer; // "pip" or "uv"
} Handoff;

// Works out what fits as if the environment were empty, and steers by that.
bool handoff_steer(const Order *order, Handoff *handoff);
// Also rehearses the requirements, and adds to the order's specs what they ask of torch.
bool handoff_begin(Order *order, const RequirementsFiles *files, Handoff *handoff);
// Runs the command, and audits and probes if torch changed. A failure has the command's status.
bool handoff_run(const Handoff *handoff, const Target *target, bool *ran);
void handoff_end(const Handoff *handoff);
