#include "probe/probe.h"

#include "base/process.h"
#include "embedded.h"
#include "probe/diagnosis.h"
#include "probe/driver_kernel.h"
#include "resolver/installed.h"

#define CELL_SECONDS 120
// A first import from a network file system can take minutes.
#define IMPORT_SECONDS 600
#define MOST_CELLS 24

const char *cell_status(const Cell *cell)
{
    return cell->failures ? "fail" : cell->passes == cell->runs ? "pass" : "skip";
}

static void record_cell(Probe *probe, const char *name, const char *device, const char *status,
                        const char *detail)
{
    Cell *cell = NULL;
    EACH(Cell, known, probe->cells)
        if (same(known->name, name) && same(known->device, device))
            cell = known;
    if (!cell) {
        PUSH(probe->cells, (Cell){.name = name, .device = device, .detail = ""});
        cell = &LAST(probe->cells);
    }
    if (!cell->failures && *detail)
        cell->detail = detail;
    cell->runs++;
    cell->passes += same(status, "pass");
    cell->failures += same(status, "fail");
}

// A described target says nothing of this machine, which may have no driver or an older one.
static Gpus usable_gpus(const Target *target, const Build *build)
{
    Machine here;
    if (!target->is_described)
        return target->gpus.count ? target->machines.items[0].gpus : (Gpus){0};
    if (target->kind != TARGET_GPUS)
        return (Gpus){0};
    if (!machine_detect(&here, &(bool){false})) {
        report(LEVEL_NOTE, "The driver here is not used: %s", last_error()->message);
        return (Gpus){0};
    }
    if (here.gpus.count && build && driver_reach(here.driver).family < build->cuda / 100) {
        report(LEVEL_NOTE, "The driver here is not used: it is too old for torch %s",
               build_text(build));
        return (Gpus){0};
    }
    return here.gpus;
}

static const char *unproven_text(const Target *target, const Build *build, Gpus probed)
{
    Gpus absent = {0};
    bool any_implied = false;
    EACH(const Gpu, gpu, target->gpus)
        if (!gpus_have(probed, gpu->capability)) {
            PUSH(absent, *gpu);
            any_implied |= gpu->is_implied;
        }
    if (any_implied && probed.count)
        return format("it is unproven on the rest of %s", gpus_text(target->gpus));
    if (absent.count)
        return format("it is unproven on %s", gpus_text(absent));
    if (probed.count || !build || same(build->backend, "cpu") || target->kind == TARGET_CPU)
        return NULL;
    return build->cuda ? "the GPU is unproven: none is here to run on"
                       : "the GPU is unproven: only NVIDIA GPUs are probed";
}

static void choose_devices(Probe *probe, const Target *target, const Build *build)
{
    Gpus usable = usable_gpus(target, build), probed = {0};
    EACH(const Gpu, gpu, usable)
        if (gpus_have(target->gpus, gpu->capability)) {
            PUSH(probe->devices, (Device){format("cuda:%d", gpu->index), gpu});
            PUSH(probed, *gpu);
        }
    probe->unproven = unproven_text(target, build, probed);
    if (!probed.count)
        PUSH(probe->devices, (Device){"cpu", NULL});
}

static Finding driver_finding(const Device *device, KernelRun run)
{
    const char *gpu = format("%s, %s,", device->name, gpu_text(device->gpu));
    if (run.state == KERNEL_FAILED)
        return (Finding){"driver-fault", true, "driver",
                         format("%s cannot run a minimal kernel: %s", gpu, run.detail),
                         "mend the driver; no torch build will help"};
    return (Finding){run.state == KERNEL_GPU_FULL ? "out-of-memory" : "device-busy", true, "busy",
                     format("%s is in use: %s", gpu, run.detail),
                     "wait for the processes that nvidia-smi lists, or choose another GPU with "
                     "CUDA_VISIBLE_DEVICES"};
}

// Adds to `sound` the devices on which torch is worth trying.
static bool check_driver(Probe *probe, Strings *sound)
{
    EACH(const Device, device, probe->devices) {
        KernelRun run = {KERNEL_PASSED, ""};
        if (device->gpu && !run_driver_kernel(device->gpu, &run))
            return false;
        const char *status = run.state == KERNEL_PASSED   ? "pass"
                             : run.state == KERNEL_NO_JIT ? "skip"
                                                          : "fail";
        if (device->gpu)
            record_cell(probe, "driver", device->name, status, run.detail);
        if (same(status, "fail"))
            findings_add(&probe->findings, driver_finding(device, run));
        else
            PUSH(*sound, device->name);
    }
    return true;
}

// `alias` renames the cells of a run that repeats one under other settings.
static void read_events(Probe *probe, const Outcome *outcome, const char *alias)
{
    bool done = false;
    Str rest = outcome->out;
    for (Str line; take_line(&rest, &line);) {
        const Json *event = json_parse(line);
        const char *kind = json_text(event, "event");
        if (same(kind, "cell"))
            record_cell(probe, alias ? alias : json_text(event, "cell"), json_text(event, "device"),
                        json_text(event, "status"), json_text(event, "detail"));
        else if (same(kind, "library"))
            strings_add(&probe->libraries, json_text(event, "path"));
        else if (same(kind, "import") && *json_text(event, "error"))
            probe->import_error = json_text(event, "error");
        else if (same(kind, "import"))
            probe->torch = json_text(event, "version");
        done |= same(kind, "done");
    }
    if (!done && !probe->import_error)
        probe->import_error = format("Python stopped: %s", describe_outcome(outcome));
}

static bool run_cells(Probe *probe, const Python *python, Json *request, Strings variables,
                      const char *alias)
{
    int cell_seconds = deadline_seconds(CELL_SECONDS),
        import_seconds = deadline_seconds(IMPORT_SECONDS / 4) * 4;
    json_set_number(request, "import_seconds", import_seconds);
    json_set_number(request, "cell_seconds", cell_seconds);
    const char *arguments[] = {python->executable, "-c", embedded_cells, json_print(request)};
    // Python keeps its own time; this deadline is for a process that is stuck in the kernel.
    Command command = {.arguments = {arguments, 4, 4},
                       .variables = variables,
                       .seconds = import_seconds +
                                  cell_seconds * MOST_CELLS * json_int(request, "repeat")};
    Outcome outcome;
    double start = clock_seconds();
    if (!run_command(command, &outcome))
        return false;
    // An import that hangs is ended by Python's own alarm, which is no crash.
    outcome.timed_out |= outcome.signal && clock_seconds() - start >= import_seconds;
    read_events(probe, &outcome, alias);
    if (!alias)
        probe->stderr_text = outcome.err.data;
    return true;
}

static Json *new_request(Strings devices, ProbeOptions options)
{
    Json *request = cJSON_CreateObject();
    json_set_strings(request, "devices", devices);
    json_set_flag(request, "full", options.full);
    json_set_number(request, "repeat", LARGER(options.repeat, 1));
    return request;
}

// torch reads its allocator's settings once, so each needs a process of its own.
static bool run_allocators(Probe *probe, const Python *python, Strings devices,
                           ProbeOptions options)
{
    static const char *const allocators[][2] = {
        {"allocator-default", "backend:native"},
        {"allocator-expandable", "expandable_segments:True"},
        {"allocator-async", "backend:cudaMallocAsync"}};
    for (size_t i = 0; i < COUNT(allocators) && !probe->import_error; i++) {
        Json *request = new_request(devices, options);
        json_set_strings(request, "cells", split("fill", " "));
        const char *variables[] = {format("PYTORCH_CUDA_ALLOC_CONF=%s", allocators[i][1]),
                                   "PYTORCH_ALLOC_CONF"};
        if (same(devices.items[0], "cpu"))
            record_cell(probe, allocators[i][0], "cpu", "skip", "it needs a GPU");
        else if (!run_cells(probe, python, request, (Strings){variables, 2, 2}, allocators[i][0]))
            return false;
    }
    return true;
}

Probe *probe_run(const Environment *environment, const Target *target, ProbeOptions options)
{
    Probe *probe = NEW(Probe);
    Build *build = installed_build(environment);
    Strings sound = {0};
    probe->stderr_text = "";
    choose_devices(probe, target, build);
    if (!check_driver(probe, &sound))
        return NULL;
    if (sound.count &&
        (!run_cells(probe, environment->python, new_request(sound, options), (Strings){0}, NULL) ||
         (options.full && !run_allocators(probe, environment->python, sound, options))))
        return NULL;
    diagnose(probe, environment, target, options.install_command);
    return probe;
}
