#include "cli/handoff.h"
#include "cli/options.h"
#include "cli/setup.h"
#include "install/journal.h"

bool run_steered_command(Strings command)
{
    if (!find_program(command.items[0]))
        return fail(STATUS_USAGE, "there is no program %s", command.items[0]);
    if (!peer_can_be_steered(command))
        return false;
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
    Steering steering;
    int status = 0;
    defer_interruptions();
    bool ok = handoff_steer(&order, true, &steering) &&
              handoff_run(peer_steer(command, &steering), &order, &status);
    if (status)
        handoff_explain_failure(&steering, &target);
    handoff_end(&steering);
    return ok && (!status || fail((Status)status, "%s", ""));
}
