// Detection, as declared in machine.h.
#include "machine/cuda_api.h"
#include "machine/host.h"
#include "machine/machine.h"

const char *host_platform(void)
{
    return format("linux-%s", host_architecture());
}

bool is_platform_name(const char *name)
{
    return has_word("linux-x86_64 linux-aarch64 windows-x86_64 macos-arm64", name);
}

static void note_unexposed_cards(const Host *host, Machine *machine)
{
    if (variable_is_set("CUDA_VISIBLE_DEVICES"))
        PUSH(machine->notes, format("Only the GPUs in CUDA_VISIBLE_DEVICES=%s count",
                                    variable("CUDA_VISIBLE_DEVICES")));
    EACH(const Gpu, card, host->nvidia_cards) {
        bool exposed = gpus_have(machine->gpus, card->capability);
        EACH(const Gpu, gpu, machine->gpus)
            exposed |= same(gpu->pci_address, card->pci_address);
        if (!exposed)
            PUSH(machine->notes, format("Ignoring %s at %s, which the driver does not expose",
                                        gpu_text(card), card->pci_address));
    }
    if (strstr(machine->libcuda, "/compat"))
        PUSH(machine->notes,
             format("Using the forward-compatibility library %s", machine->libcuda));
}

static bool refuse_missing_driver(const Host *host)
{
    if (host->is_jetson)
        return fail(STATUS_DRIVER,
                    "this Jetson has no libcuda.so.1. Install JetPack, or pass --cpu");
    const char *fix = "Install the NVIDIA driver";
    if (*host->module_version)
        fix = format("Install the libraries of driver %s, whose kernel module is loaded",
                     host->module_version);
    else if (host->card_holder)
        fix = format("Install the NVIDIA driver in place of %s, which holds the card",
                     host->card_holder);
    return fail(
        STATUS_DRIVER,
        "this machine has %s, but no NVIDIA driver: libcuda.so.1 does not load. %s, or pass --cpu",
        gpus_text(host->nvidia_cards), fix);
}

static const char *describe_other_gpu(const Host *host)
{
    const char *backend = NULL;
    EACH(const BuildRecord, record, build_records)
        if (!backend && starts_with(record->backend, host->other_kind) && !record->needs_sdist &&
            same(record->platform, host_platform()))
            backend = record->backend;
    return format("this machine has %s, for which torchpick does not choose by itself%s",
                  host->other_gpu,
                  backend ? format(" (--backend %s installs a build for it)", backend) : "");
}

bool machine_detect(Machine *machine, bool *driver_absent)
{
    Host host = host_survey();
    DriverReport report;
    if (!driver_query(host.module_version, &report))
        return false;
    *machine = (Machine){.hostname = host_name(),
                         .platform = host_platform(),
                         .python = "",
                         .glibc = host_glibc(),
                         .driver = report.driver,
                         .libcuda = report.library ? report.library : "",
                         .gpus = report.gpus};
    machine->driver.windows = host.is_wsl;
    *driver_absent = report.error_code == CUDA_STUB_LIBRARY;
    if (report.failure && report.error_code != CUDA_NO_DEVICE)
        return fail(STATUS_DRIVER, "%s", report.failure);
    if (machine->gpus.count) {
        note_unexposed_cards(&host, machine);
        return true;
    }
    if ((machine->unknown = host_might_hide_gpus()))
        return true;
    if (!host.nvidia_cards.count && !host.is_jetson) {
        machine->unknown = host.other_gpu ? describe_other_gpu(&host) : NULL;
        return true;
    }
    if ((*driver_absent = !report.library))
        return refuse_missing_driver(&host);
    return fail(STATUS_DRIVER,
                "this machine has %s, but its driver shows no device. Check that the "
                "kernel module is loaded and supports the card and, if MIG is on, that a slice "
                "exists; or pass --cpu",
                host.is_jetson ? "a Jetson GPU" : gpus_text(host.nvidia_cards));
}
