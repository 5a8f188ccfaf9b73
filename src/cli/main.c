#include "base/process.h"
#include "cli/options.h"
#include "cli/output.h"
#include "records.h"

#include <stdlib.h>

static const CommandSpec *find_command(const char *name, int count, char **arguments)
{
    EACH(const CommandSpec, command, command_specs)
        if (same(command->name, name))
            return command;
    // A --json among the options shapes this error too.
    options_parse(&(CommandSpec){.name = "", .most = SIZE_MAX}, count, arguments, &(Strings){0});
    set_error(STATUS_USAGE, "%s. See `torchpick --help`",
              !*name         ? "name a command"
              : *name == '-' ? "options follow the command"
                             : format("there is no command '%s'", name));
    return NULL;
}

static bool dispatch(int count, char **arguments)
{
    const char *first = count > 1 ? arguments[1] : "";
    if (has_word("--version -V", first)) {
        print("torchpick " TORCHPICK_VERSION " (records of %s)", records_date);
        return true;
    }
    bool wants_help = has_word("--help -h help", first);
    if (wants_help && count == 2) {
        print_help(NULL);
        return true;
    }
    const CommandSpec *command = find_command(wants_help ? arguments[2] : first, count, arguments);
    Strings operands = {0};
    if (!command || (!wants_help && !options_parse(command, count - 1, arguments + 1, &operands)))
        return false;
    if (!wants_help && !flag(OPTION_HELP))
        return command->run(operands);
    print_help(command);
    return true;
}

int main(int count, char **arguments)
{
    json_setup();
    set_reporter(print_report);
    int status = finish_output(dispatch(count, arguments));
    obey_interruption();
    // Background fetches may still be running, and the libraries' exit handlers would race them.
    _Exit(status);
}
