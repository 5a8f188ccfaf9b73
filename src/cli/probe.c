#include "base/process.h"
#include "cli/checkup.h"
#include "cli/commands.h"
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

bool probe_command(Strings none)
{
    (void)none;
    Checkup checkup;
    // Under srun, each node's line must say whose it is.
    json_set_text(result(), "hostname", host_name());
    if (!checkup_begin(&checkup))
        return false;
    if (checkup.findings.count)
        return checkup_finish(&checkup);
    if (!checkup_probe(&checkup))
        return false;
    require_gpu(&checkup);
    print_matrix(checkup.probe);
    return checkup_finish(&checkup);
}
