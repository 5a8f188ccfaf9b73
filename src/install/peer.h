// pip or uv, which install whatever is not torch's own.
#pragma once

#include "base/process.h"
#include "install/requirements_file.h"
#include "install/steering.h"

// The interpreter that a pip or uv command line would install into; NULL if it does not say.
const char *peer_interpreter(Strings command);

// Refuses a command line that steering would harm, or would not reach.
bool peer_can_be_steered(Strings command);
Command peer_steer(Strings command, const Steering *steering);

typedef struct {
    const char *name;  // "uv" or "pip"
    Strings arguments; // its install command, before any requirements
} Peer;

// uv if it is on PATH, else the interpreter's own pip, else the pip on PATH.
bool peer_find(const Python *python, Peer *peer);
// The steered command that installs the requirements.
bool peer_command(const Peer *peer, const RequirementsFiles *files, const Steering *steering,
                  Command *command);
// Resolves without installing. Adds "name==version" for each package that it would install.
bool peer_rehearse(Command command, const Steering *steering, Strings *pins);
