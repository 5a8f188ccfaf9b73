#include "cli/checkup.h"
#include "cli/options.h"
#include "cli/output.h"
#include "probe/audit.h"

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
    bool has_torch = environment_find(checkup.environment, "torch");
    if (has_torch && !flag(OPTION_NO_PROBE) && !checkup_probe(&checkup, false))
        return false;
    if (!checkup.findings.count)
        print_answer("Nothing is wrong with %s%s.",
                     package_text(environment_find(checkup.environment, "torch")),
                     checkup.target.kind == TARGET_UNKNOWN
                         ? ", as far as can be told without knowing the GPU"
                         : "");
    return checkup_finish(&checkup);
}
