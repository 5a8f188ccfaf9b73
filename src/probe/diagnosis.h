// From what failed, and what the process had loaded, to a cause and a fix.
#pragma once

#include "probe/probe.h"

void diagnose(Probe *probe, const Environment *environment, const Target *target,
              const char *install_command);
