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

static void choose_devices(Probe *probe, const Target *target, const Build *build)
{
    Machine here = {0};
    if (target->kind == TARGET_GPUS && !target->is_described)
        here = target->machines.items[0];
    else if (target->kind == TARGET_GPUS && !machine_detect(&here, &(bool){false}))
        report(LEVEL_NOTE, "The driver here is not used: %s", last_error()->message);
    // A described target may have a newer driver than this machine.
    bool driver_serves =
        !target->is_described || !build || driver_reach(here.driver).family >= build->cuda / 100;
    Gpus present = {0}, absent = {0};
    EACH(const Gpu, gpu, here.gpus)
        if (gpus_have(target->gpus, gpu->capability) && driver_serves) {
            PUSH(probe->devices, (Device){format("cuda:%d", gpu->index), gpu});
            PUSH(present, *gpu);
        }
    EACH(const Gpu, gpu, target->gpus)
        if (!gpus_have(present, gpu->capability))
            PUSH(absent, *gpu);
    if (absent.count)
        probe->unproven = format("%s is unproven: it is not here to run on", gpus_text(absent));
    else if (!present.count && build && !same(build->backend, "cpu") && target->kind != TARGET_CPU)
        probe->unproven = "the GPU is unproven: none is here to run on";
    if (!probe->devices.count)
        PUSH(probe->devices, (Device){"cpu", NULL});
}

static bool check_driver(Probe *probe, Strings *sound)
{
    EACH(const Device, device, probe->devices) {
        const char *failure = NULL;
        bool busy = false;
        if (device->gpu && !run_driver_kernel(device->gpu, &failure, &busy))
            return false;
        if (device->gpu)
            record_cell(probe, "driver", device->name, failure ? "fail" : "pass",
                        failure ? failure : "");
        if (!failure)
            PUSH(*sound, device->name);
        else
            findings_add(
                &probe->findings,
                (Finding){
                    busy ? "gpu-busy" : "driver", true, busy ? "busy" : "driver",
                    format("%s %s: %s", gpu_text(device->gpu),
                           busy ? "is busy or full" : "cannot run a minimal kernel", failure),
                    busy ? "free the GPU (nvidia-smi lists its users), then run torchpick probe"
                         : "mend the driver; no torch build will help"});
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
    int cell_seconds = deadline_seconds(CELL_SECONDS);
    json_set_number(request, "cell_seconds", cell_seconds);
    const char *arguments[] = {python->executable, "-c", embedded_cells, json_print(request)};
    Command command = {.arguments = {arguments, 4, 4},
                       .variables = variables,
                       .seconds = deadline_seconds(IMPORT_SECONDS / 4) * 4 +
                                  cell_seconds * MOST_CELLS * json_int(request, "repeat")};
    Outcome outcome;
    if (!run_command(command, &outcome))
        return false;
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
