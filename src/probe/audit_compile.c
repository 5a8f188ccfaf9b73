// What torch.compile needs on a GPU, as declared in audit.h.
#include "base/path.h"
#include "base/process.h"
#include "probe/audit.h"

// Triton refuses older GPUs, whatever tools there are.
#define OLDEST_COMPILED_GPU 70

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

static const char *ptxas_since(int cuda, const Package *triton)
{
    const char *candidates[] = {path_join(triton->site, "torch/bin/ptxas"), find_program("ptxas"),
                                "/usr/local/cuda/bin/ptxas"};
    for (size_t i = 0; i < COUNT(candidates); i++)
        if (candidates[i] && ptxas_cuda(candidates[i]) >= cuda)
            return candidates[i];
    return NULL;
}

static bool audit_ptxas(const Package *triton, const Gpu *gpu, const char *install_command,
                        Findings *findings)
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
    if (!cuda || cuda >= record->first_cuda)
        return true;
    const char *newer = ptxas_since(record->first_cuda, triton);
    warn(findings, "old-ptxas",
         format("torch.compile will fail: %s is from CUDA %s, and %s needs %s", ptxas,
                cuda_text(cuda), gpu_text(gpu), cuda_text(record->first_cuda)),
         newer                ? format("export %s=%s", override, shell_quote(newer))
         : variable(override) ? format("unset %s", override)
                              : format("%s --upgrade", install_command));
    return false;
}

static void audit_compiler(Findings *findings)
{
    const char *named = variable("CC");
    if (named && !find_program(named))
        warn(findings, "no-compiler",
             format("torch.compile will fail: CC is '%s', which is no program", named), "unset CC");
    else if (!named && !find_program("gcc") && !find_program("clang"))
        warn(findings, "no-compiler", "torch.compile will fail: there is no C compiler on PATH",
             "apt-get install -y gcc g++");
}

void audit_compile(const Environment *environment, const Target *target,
                   const char *install_command, Findings *findings)
{
    const Python *python = environment->python;
    const Package *triton = environment_find(environment, "triton");
    if (!triton || (target->gpus.count && LAST(target->gpus).capability < OLDEST_COMPILED_GPU))
        return;
    audit_compiler(findings);
    if (!file_exists(path_join(python->include, "Python.h")))
        warn(findings, "no-python-headers",
             format("torch.compile will fail: there is no Python.h in %s", python->include),
             format("apt-get install -y python3.%d-dev", python->abi.minor));
    EACH(const Gpu, gpu, target->gpus)
        if (!audit_ptxas(triton, gpu, install_command, findings))
            break;
}
