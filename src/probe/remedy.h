// The commands and builds that findings prescribe.
#pragma once

#include "probe/finding.h"
#include "resolver/build.h"

// ", take cu130" or ", take torch 2.14.1+cu126": what would fit in the installed build's place.
const char *better_build_text(const Build *installed, const Target *target);
// "torch==2.15.0 --backend cu134"
const char *build_arguments(const Build *build);
const char *repair_command(const Environment *environment, const char *install_command);
// After a clean audit, sending the user to a repair would send them in a circle.
void rule_out_repair(Findings findings, const Python *python);
// For a build that fails when it runs. A repair would keep one that seems to fit.
const char *replace_command(const Environment *environment, const Target *target,
                            const char *install_command);
// With whichever of pip and uv is at hand.
const char *uninstall_command(const Python *python, const char *name);
// Sets the variable to the colon-separated entries, or unsets it if there are none.
const char *export_command_for(const char *name, Strings entries);
Finding no_torch_finding(const Environment *environment, const char *install_command);
