#include "base/process.h"
#include "cli/checkup.h"
#include "cli/commands.h"
#include "cli/output.h"

bool probe_command(Strings none)
{
    (void)none;
    Checkup checkup;
    // Under srun, each node's line must say whose it is.
    json_set_text(result(), "hostname", host_name());
    return checkup_begin(&checkup) && (checkup.findings.count || checkup_probe(&checkup, true)) &&
           checkup_finish(&checkup);
}
