#include "cli/checkup.h"

#include "base/process.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/journal.h"
#include "probe/remedy.h"

bool checkup_begin(Checkup *checkup)
{
    const Python *python = setup_interpreter(NULL);
    *checkup = (Checkup){0};
    if (!python || !setup_probe_options(python, &checkup->options) ||
        !setup_target(python, &checkup->target))
        return false;
    defer_interruptions();
    checkup->environment = environment_read(python);
    const Package *torch = environment_find(checkup->environment, "torch");
    print("Python: %s (%s)\nTarget: %s", python->executable, python->version->text,
          target_text(&checkup->target));
    json_set_text(result(), "torchpick", TORCHPICK_VERSION);
    json_set_text(result(), "python", python->executable);
    json_set_text(result(), "target", target_text(&checkup->target));
    json_set_text(result(), "torch", torch ? torch->version->text : NULL);
    if (journal_exists(python))
        findings_add(&checkup->findings,
                     (Finding){"unfinished-install", true, "install",
                               "an install was cut short, or is still running, in this environment",
                               checkup->options.install_command});
    return true;
}

// The probe meets again, as failed cells, what the audit has named more exactly.
static bool is_explained(Findings audited, const Finding *finding)
{
    EACH(const Finding, known, audited)
        if (known->is_fault ? has_word("build install", finding->blame)
                            : !finding->is_fault && same(known->code, finding->code))
            return true;
    return false;
}

bool checkup_probe(Checkup *checkup)
{
    checkup->probe = probe_run(checkup->environment, &checkup->target, checkup->options);
    if (!checkup->probe)
        return false;
    Findings audited = checkup->findings;
    if (checkup->is_audited && !first_fault(audited))
        rule_out_repair(checkup->probe->findings, checkup->environment->python);
    EACH(const Finding, finding, checkup->probe->findings)
        if (!is_explained(audited, finding))
            findings_add(&checkup->findings, *finding);
    return true;
}

bool checkup_finish(const Checkup *checkup)
{
    size_t faults = 0;
    EACH(const Finding, finding, checkup->findings)
        faults += finding->is_fault;
    json_set_flag(result(), "ok", !faults);
    if (checkup->probe)
        cJSON_AddItemToObject(result(), "probe", probe_json(checkup->probe));
    show_findings(checkup->findings);
    if (checkup->probe && !faults)
        print_answer("%s", verdict_text(checkup->probe));
    return refuse_findings(checkup->findings) ||
           fail(last_error()->status, "%zu fault%s found", faults, faults == 1 ? "" : "s");
}
