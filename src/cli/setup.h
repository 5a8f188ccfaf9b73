// From the options to the things that commands work on.
#pragma once

#include "install/requirements_file.h"
#include "probe/probe.h"
#include "resolver/plan.h"

// The real interpreter: `named`, else --venv's, --python's or the active one.
const Python *setup_interpreter(const char *named);
// With a NULL `python`, the target's Python is the described one, the machines' or the active one.
bool setup_target(const Python *python, Target *target);
// The Python that the options describe, else the active one, with no look at the hardware.
const Python *setup_planned_python(void);
// `files` may be NULL; options outrank its index lines.
const Sources *setup_sources(const Python *python, const RequirementsFiles *files);
// The general index, unless it is pip's built-in one.
const char *named_general_index(void);

// The whole of an order for an empty environment. SPECs must be torch and its companions.
bool setup_order(Strings specs, Order *order);
const char *install_command_text(const Python *python);
bool setup_probe_options(const Python *python, ProbeOptions *options);
