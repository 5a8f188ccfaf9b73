#include "base/process.h"
#include "cli/checkup.h"
#include "cli/commands.h"
#include "cli/node_line.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/views.h"
#include "machine/host.h"
#include "resolver/installed.h"

// As a container's start-up check, the probe must not pass when `--gpus all` was forgotten.
static void require_gpu(Checkup *checkup)
{
    const Target *target = &checkup->target;
    const Build *build = installed_build(checkup->environment);
    if (!build || !build->cuda || target->kind != TARGET_UNKNOWN || target->is_described ||
        target->or_cpu || !host_might_hide_gpus())
        return;
    Finding finding = {
        "no-gpu", true, "shell", format("this is a CUDA build, but %s", target->unknown),
        variable_is_set("CUDA_VISIBLE_DEVICES")
            ? "unset CUDA_VISIBLE_DEVICES"
            : "give it a GPU (docker run --gpus all, srun --gpus 1), or pass --cpu or --or-cpu"};
    findings_add(&checkup->probe->findings, finding);
    findings_add(&checkup->findings, finding);
}

// The node's line may have no room for the evidence and the fix.
static void report_findings(Findings findings)
{
    EACH(const Finding, finding, findings)
        report(LEVEL_WARNING, "%s: %s\n  Fix: %s", host_name(), finding->evidence, finding->fix);
}

bool probe_command(Strings none)
{
    (void)none;
    Checkup checkup;
    // Under srun, each node's line must say whose it is.
    json_set_text(result(), "hostname", host_name());
    keep_result_whole("probe.libraries probe.cells probe.devices probe.import_error python "
                      "findings.fix findings.evidence findings[] target findings");
    if (!checkup_begin(&checkup))
        return false;
    if (!checkup.findings.count) {
        if (!checkup_probe(&checkup))
            return false;
        require_gpu(&checkup);
        print_matrix(checkup.probe);
    }
    if (flag(OPTION_JSON) && srun_joins_output())
        report_findings(checkup.findings);
    return checkup_finish(&checkup);
}
