// The one table of commands and options, from which parsing, help and completion all come.
#pragma once

#include "base/error.h"

typedef enum {
    OPTION_GPU,
    OPTION_DRIVER,
    OPTION_MACHINE,
    OPTION_CPU,
    OPTION_OR_CPU,
    OPTION_BACKEND,
    OPTION_PYTHON,
    OPTION_PYTHON_VERSION,
    OPTION_PLATFORM,
    OPTION_GLIBC,
    OPTION_TORCH_INDEX,
    OPTION_INDEX_URL,
    OPTION_FIND_LINKS,
    OPTION_OFFLINE,
    OPTION_CHANNEL,
    OPTION_NO_CACHE,
    OPTION_JSON,
    OPTION_QUIET,
    OPTION_VERBOSE,
    // From here on, options have no TORCHPICK_ variable.
    OPTION_HELP,
    OPTION_REQUIREMENT,
    OPTION_VENV,
    OPTION_DRY_RUN,
    OPTION_UPGRADE,
    OPTION_REPLACE,
    OPTION_REPAIR,
    OPTION_BREAK_SYSTEM_PACKAGES,
    OPTION_COMPILE,
    OPTION_NO_PROBE,
    OPTION_FULL,
    OPTION_REPEAT,
    OPTION_VERIFY,
    OPTION_LIBRARIES,
    OPTION_FORMAT,
    OPTION_DEST,
    OPTION_COUNT,
} Option;

typedef struct {
    const char *name;
    char letter;
    const char *value;    // a placeholder, "a|b" for a choice, or NULL for a flag
    const char *commands; // space-separated; NULL for all
    const char *help;
} OptionSpec;
extern const OptionSpec option_specs[OPTION_COUNT];

typedef struct {
    const char *name;
    bool (*run)(Strings operands);
    const char *operands;
    size_t least, most;
    const char *help;
    const char *examples;
} CommandSpec;
extern const struct CommandSpecs {
    const CommandSpec *items;
    size_t count;
} command_specs;

bool command_takes(const CommandSpec *command, const OptionSpec *option);
#define EACH_OPTION(option, command)                                                              \
    for (const OptionSpec *option = option_specs; option < option_specs + OPTION_COUNT; option++) \
        if (command_takes(command, option))

// The words of "a|b|c"; none for a placeholder or NULL.
Strings choices_in(const char *value);
const char *usage_of(const CommandSpec *command);
// NULL for the overview.
void print_help(const CommandSpec *command);

bool install_command(Strings specs);
bool explain_command(Strings specs);
bool detect_command(Strings none);
bool inspect_command(Strings wheels);
bool diff_command(Strings wheels);
bool probe_command(Strings none);
bool doctor_command(Strings none);
bool run_steered_command(Strings command);
bool export_command(Strings specs);
bool download_command(Strings specs);
bool cache_command(Strings action);
bool completion_command(Strings shell);
