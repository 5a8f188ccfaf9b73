// From what failed, and what the process had loaded, to a cause and a fix.
#pragma once

#include "probe/probe.h"
#include "resolver/build.h"

void diagnose(Probe *probe, const Environment *environment, const Target *target,
              const char *install_command);
// ", take cu130" or ", take torch 2.14.1+cu126": what would fit in the installed build's place.
const char *better_build_text(const Build *installed, const Target *target);
// The command that repairs this environment.
const char *repair_command(const Environment *environment, const char *install_command);
