// The options of this run, from the command line and from TORCHPICK_ variables.
#pragma once

#include "cli/commands.h"

// `arguments[0]` is the command's name.
bool options_parse(const CommandSpec *command, int count, char **arguments, Strings *operands);
bool flag(Option which);
// The last value, or NULL.
const char *option(Option which);
Strings option_values(Option which);
// The hardware and source options as they were typed, for a command that repeats them.
const char *typed_target_options(void);
