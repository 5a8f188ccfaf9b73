#include "machine/target.h"

#include "base/files.h"
#include "machine/kernels.h"

#define MAX_MACHINE_FILE (32 * MIB)

static int compare_gpus(const void *left, const void *right)
{
    return ORDER(((const Gpu *)left)->capability, ((const Gpu *)right)->capability);
}

static void add_driver(Target *target, Driver driver)
{
    DriverReach reach = driver_reach(driver), *least = &target->reach;
    if (!target->has_driver || reach.branch < least->branch ||
        (reach.branch == least->branch &&
         compare_dotted(driver.version, target->driver.version) < 0))
        target->driver = driver;
    if (target->has_driver)
        reach = (DriverReach){SMALLER(reach.family, least->family),
                              SMALLER(reach.toolkit, least->toolkit),
                              SMALLER(reach.branch, least->branch)};
    *least = reach;
    target->has_driver = true;
}

static void add_hardware(Target *target, Gpus gpus, Driver driver)
{
    EACH(const Gpu, gpu, gpus) {
        if (!gpus_have(target->gpus, gpu->capability))
            PUSH(target->gpus, *gpu);
        EACH(Gpu, known, target->gpus)
            if (known->capability == gpu->capability && known->is_implied)
                *known = *gpu;
    }
    SORT(target->gpus, compare_gpus);
    if (gpus.count && (*driver.version || driver.cuda))
        add_driver(target, driver);
}

Target target_with(const Target *target, Gpus gpus, Driver driver)
{
    Target narrowed = {.kind = TARGET_GPUS, .backend = target->backend, .python = target->python};
    add_hardware(&narrowed, gpus, driver);
    return narrowed;
}

static bool read_machines(Strings files, Machines *machines)
{
    EACH(const char *, file, files) {
        Str text;
        if (!read_file(same(*file, "-") ? "/dev/stdin" : *file, MAX_MACHINE_FILE, &text))
            return fail(STATUS_USAGE, "%s", last_error()->message);
        if (!machines_parse(text, *file, machines))
            return false;
    }
    EACH(const Machine, machine, *machines)
        if (!same(machine->platform, machines->items[0].platform))
            return fail(STATUS_NO_FIT,
                        "no one build serves both %s (%s) and %s (%s); give each platform an "
                        "environment of its own",
                        machines->items[0].hostname, machines->items[0].platform, machine->hostname,
                        machine->platform);
    return true;
}

static bool describe_machine(TargetOptions options, Machine *machine)
{
    *machine = (Machine){.hostname = "",
                         .platform = options.platform,
                         .python = "",
                         .libcuda = "",
                         .driver = {options.driver ? options.driver : "", 0,
                                    starts_with(options.platform, "windows")}};
    if (options.driver && !is_driver_version(options.driver))
        return fail(STATUS_USAGE, "'%s' is no driver version such as 580.95.05 or 580",
                    options.driver);
    EACH(const char *, name, options.gpus)
        if (!gpus_parse(*name, options.platform, &machine->gpus))
            return false;
    return true;
}

// Fills in from this machine whatever the options leave open.
static bool complete_from_here(TargetOptions options, Machine *described)
{
    Machine here;
    bool driver_absent = false;
    if (!same(options.platform, host_platform())) {
        if (!starts_with(options.platform, "macos"))
            described->unknown =
                format("the GPUs of a %s machine cannot be seen from here", options.platform);
        return true;
    }
    if (!machine_detect(&here, &driver_absent)) {
        if (driver_absent && options.backend && !described->gpus.count)
            PUSH(described->notes, format("--backend is not checked against a GPU, because %s",
                                          last_error()->message));
        return driver_absent && (options.backend || described->gpus.count);
    }
    if (options.driver)
        here.driver = (Driver){options.driver, 0, here.driver.windows};
    if (described->gpus.count) {
        described->driver = here.driver;
        return true;
    }
    if (options.driver && !here.gpus.count && !here.unknown)
        here.unknown = "--driver is given, but no GPU is";
    *described = here;
    return true;
}

static TargetKind kind_of(const Target *target)
{
    if (target->gpus.count)
        return target->has_driver || target->backend ? TARGET_GPUS : TARGET_NO_DRIVER;
    return target->backend ? TARGET_BACKEND : target->unknown ? TARGET_UNKNOWN : TARGET_NO_GPU;
}

bool target_find(TargetOptions options, Target *target)
{
    *target = (Target){.backend = options.backend,
                       .driver.version = "",
                       .or_cpu = options.or_cpu,
                       .is_described = options.gpus.count || options.machine_files.count};
    Machine described;
    if (!describe_machine(options, &described) ||
        !read_machines(options.machine_files, &target->machines))
        return false;
    if (options.cpu || (options.backend && !starts_with(options.backend, "cu"))) {
        if (described.gpus.count && options.backend && !same(options.backend, "cpu"))
            return fail(STATUS_NO_FIT,
                        "--backend %s has no kernels for %s; leave out one of the two",
                        options.backend, gpus_text(described.gpus));
        target->kind = options.cpu || same(options.backend, "cpu") ? TARGET_CPU : TARGET_BACKEND;
        return true;
    }
    bool has_files = target->machines.count;
    if (!has_files && !(options.gpus.count && options.driver) &&
        !complete_from_here(options, &described))
        return false;
    if (has_files)
        described.platform = target->machines.items[0].platform;
    if (!has_files || described.gpus.count)
        PUSH(target->machines, described);
    EACH(const Machine, machine, target->machines) {
        add_hardware(target, machine->gpus, machine->driver);
        target->unknown = target->unknown ? target->unknown : machine->unknown;
    }
    if (options.driver && (has_files || !target->has_driver))
        add_driver(target, described.driver);
    target->kind = kind_of(target);
    return true;
}

const char *platform_text(const char *platform)
{
    const char *system = starts_with(platform, "linux")   ? "Linux"
                         : starts_with(platform, "macos") ? "macOS"
                                                          : "Windows";
    return format("%s %s", system, strchr(platform, '-') + 1);
}

const char *target_text(const Target *target)
{
    Strings parts = {0};
    const Driver *driver = &target->driver;
    const Abi *abi = &target->python->abi;
    if (target->machines.count > 1)
        PUSH(parts, format("%zu machines", target->machines.count));
    PUSH(parts, target->gpus.count               ? gpus_text(target->gpus)
                : target->kind == TARGET_CPU     ? "CPU"
                : target->kind == TARGET_NO_GPU  ? "No GPU"
                : target->kind == TARGET_BACKEND ? format("Backend %s", target->backend)
                                                 : "Unknown GPU");
    if (target->has_driver)
        PUSH(parts, *driver->version ? format("driver %s", driver->version)
                                     : format("a CUDA %s driver", cuda_text(driver->cuda)));
    PUSH(parts, format("%s%s", platform_text(abi->platform),
                       driver->windows && abi->glibc ? " (WSL2)" : ""));
    PUSH(parts, format("Python %s", abi_python_text(abi)));
    return join(parts, ", ");
}
