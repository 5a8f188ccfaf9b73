#include "cli/handoff.h"
#include "cli/options.h"
#include "cli/setup.h"
#include "install/journal.h"

bool run_steered_command(Strings command)
{
    if (!find_program(command.items[0]))
        return fail(STATUS_USAGE, "there is no program %s", command.items[0]);
    const Python *python =
        setup_interpreter(flag(OPTION_PYTHON) ? NULL : peer_interpreter(command));
    Target target;
    Order order = {.target = &target};
    if (!python || !setup_target(python, &target) || !(order.sources = setup_sources(python, NULL)))
        return false;
    if (journal_exists(python))
        return fail(STATUS_UNHEALTHY, "an install was cut short in this environment\n  Fix: %s",
                    install_command_text(python));
    report(LEVEL_NOTE, "Python: %s (%s)\nTarget: %s", python->executable, python->version->text,
           target_text(&target));
    order.environment = environment_read(target.python);
    Handoff handoff;
    defer_interruptions();
    bool ok = handoff_steer(&order, &handoff);
    handoff.command = (Command){
        .arguments = command, .variables = handoff.steering.variables, .output = SHARE_OUTPUT};
    ok = ok && handoff_run(&handoff, &target, &(bool){false});
    handoff_end(&handoff);
    return ok;
}
