#include "cli/checkup.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/views.h"
#include "probe/audit.h"

static bool probe_and_show(Checkup *checkup)
{
    if (!checkup_probe(checkup))
        return false;
    if (flag(OPTION_VERBOSE) || flag(OPTION_FULL) || flag(OPTION_REPEAT))
        print_matrix(checkup->probe);
    else
        print_exceptions(checkup->probe);
    return true;
}

bool doctor_command(Strings none)
{
    (void)none;
    Checkup checkup;
    hide_home_in_result();
    if (!checkup_begin(&checkup))
        return false;
    if (checkup.findings.count)
        return checkup_finish(&checkup);
    checkup.findings = audit_environment(checkup.environment, &checkup.target, true,
                                         checkup.options.install_command)
                           .findings;
    checkup.is_audited = true;
    const Package *torch = environment_find(checkup.environment, "torch");
    if ((torch && !flag(OPTION_NO_PROBE) && !probe_and_show(&checkup)) || !checkup_finish(&checkup))
        return false;
    if (!checkup.findings.count)
        print_answer("Nothing is wrong with %s%s.", package_text(torch),
                     checkup.target.kind == TARGET_UNKNOWN
                         ? ", as far as can be told without knowing the GPU"
                         : "");
    return true;
}
