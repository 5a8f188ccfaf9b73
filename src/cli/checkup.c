#include "cli/checkup.h"

#include "base/process.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/journal.h"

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

const Probe *checkup_probe(Checkup *checkup, bool needs_gpu)
{
    const Target *target = &checkup->target;
    Probe *probe = probe_run(checkup->environment, target, checkup->options);
    if (!probe)
        return NULL;
    if (needs_gpu && probe->unproven && target->kind == TARGET_UNKNOWN && !target->or_cpu &&
        !first_fault(probe->findings) && !strstr(target->unknown, "(PCI "))
        findings_add(
            &probe->findings,
            (Finding){
                "no-gpu", true, "shell", format("this is a GPU build, but %s", target->unknown),
                "give it a GPU (docker run --gpus all, srun --gpus 1), or pass --cpu or --or-cpu"});
    print_matrix(probe);
    cJSON_AddItemToObject(result(), "probe", probe_json(probe));
    EACH(const Finding, finding, probe->findings)
        findings_add(&checkup->findings, *finding);
    if (!first_fault(probe->findings))
        print_answer("%s", verdict_text(probe));
    return probe;
}

bool checkup_finish(const Checkup *checkup)
{
    size_t faults = 0;
    EACH(const Finding, finding, checkup->findings)
        faults += finding->is_fault;
    json_set_flag(result(), "ok", !faults);
    show_findings(checkup->findings);
    return refuse_findings(checkup->findings) ||
           fail(last_error()->status, "%zu fault%s found", faults, faults == 1 ? "" : "s");
}
