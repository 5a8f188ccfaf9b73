#include "base/process.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"

static void print_machine(const Machine *machine)
{
    EACH(const Gpu, gpu, machine->gpus)
        print("GPU       %s%s%s%s", gpu_text(gpu),
              gpu->memory ? format(", %s", format_size(gpu->memory)) : "", *gpu->uuid ? ", " : "",
              gpu->uuid);
    if (!machine->gpus.count)
        print("GPU       %s%s", machine->unknown ? "unknown: " : "none",
              machine->unknown ? machine->unknown : "");
    if (*machine->driver.version || machine->driver.cuda)
        print("Driver    %s%s",
              *machine->driver.version ? machine->driver.version : "of unknown version",
              machine->driver.cuda ? format(", CUDA %s", cuda_text(machine->driver.cuda)) : "");
    if (*machine->libcuda)
        print("libcuda   %s", machine->libcuda);
    print("Platform  %s%s%s", platform_text(machine->platform),
          machine->driver.windows && machine->glibc ? " (WSL2)" : "",
          machine->glibc ? format(", glibc 2.%d", machine->glibc) : "");
    print("Python    %s", *machine->python ? machine->python : "none");
}

bool detect_command(Strings none)
{
    (void)none;
    keep_result_whole("notes libcuda gpus.uuid gpus.memory gpus[] gpus.name gpus[]");
    Target target;
    TargetOptions options = {.gpus = option_values(OPTION_GPU),
                             .driver = option(OPTION_DRIVER),
                             .platform =
                                 flag(OPTION_PLATFORM) ? option(OPTION_PLATFORM) : host_platform()};
    Machine machine = {
        .hostname = host_name(), .platform = options.platform, .libcuda = "", .driver.version = ""};
    if (!flag(OPTION_CPU)) {
        if (!target_find(options, &target))
            // Under srun, say which node has the broken driver.
            return last_error()->status == STATUS_DRIVER && fail_within("%s", host_name());
        if (target.kind == TARGET_NO_DRIVER)
            return fail(STATUS_NO_FIT, "no driver is here to ask. Add --driver VERSION");
        machine = target.machines.items[0];
    }
    // A node needs no Python to be described.
    const Python *python = setup_planned_python();
    if (!python && (flag(OPTION_PYTHON) || flag(OPTION_PYTHON_VERSION) || flag(OPTION_GLIBC)))
        return false;
    machine.python = python ? abi_python_text(&python->abi) : "";
    machine.glibc = python ? python->abi.glibc : machine.glibc;
    machine.musl = python && python->abi.musl;
    EACH(const char *, note, machine.notes)
        report(LEVEL_NOTE, "%s", *note);
    print_machine(&machine);
    result()->child = machine_json(&machine)->child;
    return true;
}
