// Letting pip or uv work under torchpick's steering, for `run` and for `install`'s other packages.
#pragma once

#include "install/peer.h"

// Works out what fits as if the environment were empty, and steers by that. Whatever the result,
// handoff_end() must follow.
bool handoff_steer(const Order *order, bool with_notes, Steering *steering);
void handoff_end(const Steering *steering);
// Says which versions of torch the command was denied, and why.
void handoff_explain_failure(const Steering *steering, const Target *target);
// Runs the command, which leaves `status`. If it succeeds, audits and probes what it changed.
bool handoff_run(Command command, const Order *order, int *status);
