// pip or uv, which install whatever is not torch's own.
#pragma once

#include "base/process.h"
#include "install/requirements_file.h"
#include "install/steering.h"

// The interpreter that a pip or uv command line would install into; NULL if it does not say.
const char *peer_interpreter(Strings command);

// The steered command that installs the requirements: uv's if it is on PATH, else pip's.
bool peer_command(const Python *python, const RequirementsFiles *files, const Steering *steering,
                  Command *command);
// Resolves without installing. Adds a pin for torch and for each companion that it would install.
bool peer_rehearse(Command command, const Steering *steering, Requirements *pins);
