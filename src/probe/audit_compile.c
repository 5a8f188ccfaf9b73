// What torch.compile needs on a GPU, as declared in audit.h.
#include "base/path.h"
#include "base/process.h"
#include "probe/audit.h"

static void warn(Findings *findings, const char *code, const char *evidence, const char *fix)
{
    findings_add(findings, (Finding){code, false, "compile", evidence, fix});
}

static int ptxas_cuda(const char *ptxas)
{
    const char *arguments[] = {ptxas, "--version"};
    Outcome outcome;
    bool ran = run_command((Command){.arguments = {arguments, 2, 2}, .seconds = 10}, &outcome);
    return ran && take_past(&outcome.out, "release ") ? cuda_parse(outcome.out.data) : 0;
}

static void audit_ptxas(const Package *triton, const Gpu *gpu, Findings *findings)
{
    const CapabilityRecord *record = capability_record(gpu->capability);
    const char *ptxas = path_join(triton->site, "triton/backends/nvidia/bin/ptxas"),
               *override = "TRITON_PTXAS_PATH";
    if (gpu->capability >= 100 && file_exists(format("%s-blackwell", ptxas))) {
        ptxas = format("%s-blackwell", ptxas);
        override = "TRITON_PTXAS_BLACKWELL_PATH";
    }
    ptxas = variable(override) ? variable(override) : ptxas;
    int cuda = record && record->first_cuda ? ptxas_cuda(ptxas) : 0;
    if (cuda && cuda < record->first_cuda)
        warn(findings, "old-ptxas",
             format("torch.compile will fail: %s is from CUDA %s, and %s needs %s", ptxas,
                    cuda_text(cuda), gpu_text(gpu), cuda_text(record->first_cuda)),
             format("export %s=/usr/local/cuda/bin/ptxas", override));
}

void audit_compile(const Environment *environment, const Target *target, Findings *findings)
{
    const Python *python = environment->python;
    const Package *triton = environment_find(environment, "triton");
    if (!triton)
        return;
    if (!variable("CC") && !find_program("gcc") && !find_program("clang"))
        warn(findings, "no-compiler", "torch.compile will fail: there is no C compiler on PATH",
             "apt-get install gcc g++");
    if (!file_exists(path_join(python->include, "Python.h")))
        warn(findings, "no-python-headers",
             format("torch.compile will fail: there is no Python.h in %s", python->include),
             format("apt-get install python3.%d-dev", python->abi.minor));
    EACH(const Gpu, gpu, target->gpus)
        audit_ptxas(triton, gpu, findings);
}
