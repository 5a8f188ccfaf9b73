#include "machine/host.h"

#include "base/files.h"
#include "base/path.h"
#include "base/process.h"
#include "machine/driver.h"

#include <stdlib.h>

enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086 };

// TORCHPICK_SYSROOT stands in for "/", so that tests can describe any machine.
static const char *system_path(const char *path)
{
    const char *root = variable("TORCHPICK_SYSROOT");
    return root ? format("%s/%s", root, path) : path;
}

static const char *system_text(const char *path)
{
    const char *text = read_text(system_path(path));
    return text ? text : "";
}

static const char *module_version(void)
{
    const char *bare = system_text("/sys/module/nvidia/version");
    if (is_driver_version(bare))
        return bare;
    Str banner = str(system_text("/proc/driver/nvidia/version"));
    Strings words = split(str_copy(take_field(&banner, '\n')), " ");
    EACH(const char *, word, words)
        if (is_driver_version(*word))
            return *word;
    return "";
}

static void note_other_gpu(Host *host, long vendor, long device)
{
    // The ids of cards. Graphics built into a processor lie outside them.
    static const struct {
        long vendor, first, last;
    } cards[] = {{AMD, 0x6600, 0x75ff},
                 {INTEL, 0x0bd0, 0x0bdf},
                 {INTEL, 0x4905, 0x4909},
                 {INTEL, 0x5690, 0x56ff},
                 {INTEL, 0xe200, 0xe2ff}};
    for (size_t i = 0; i < COUNT(cards); i++)
        if (vendor == cards[i].vendor && device >= cards[i].first && device <= cards[i].last) {
            host->other_gpu = format("an %s GPU (PCI %04lx:%04lx)", vendor == AMD ? "AMD" : "Intel",
                                     vendor, device);
            host->other_kind = vendor == AMD ? "rocm" : "xpu";
        }
}

static void note_pci_device(Host *host, const char *address)
{
    const char *folder = path_join("/sys/bus/pci/devices", address);
    long class = strtol(system_text(path_join(folder, "class")), NULL, 16) >> 16;
    if (class != 0x03 && class != 0x12)
        return;
    long vendor = strtol(system_text(path_join(folder, "vendor")), NULL, 16);
    long device = strtol(system_text(path_join(folder, "device")), NULL, 16);
    note_other_gpu(host, vendor, device);
    if (vendor != NVIDIA || class != 0x03)
        return;
    PUSH(host->nvidia_cards, gpu_by_pci_id((int)device));
    LAST(host->nvidia_cards).pci_address = address;
    const char *holder = path_name(path_real(system_path(path_join(folder, "driver"))));
    if (!has_word("driver nvidia", holder))
        host->card_holder = holder;
}

Host host_survey(void)
{
    Host host = {
        .module_version = module_version(),
        .is_wsl = file_exists(system_path("/dev/dxg")) ||
                  strstr(lower_case(system_text("/proc/sys/kernel/osrelease")), "microsoft"),
        .is_jetson = file_exists(system_path("/etc/nv_tegra_release")),
    };
    Strings addresses = list_folder(system_path("/sys/bus/pci/devices"));
    EACH(const char *, address, addresses)
        note_pci_device(&host, *address);
    return host;
}

static bool any_variable(const char *names)
{
    Strings list = split(names, " ");
    EACH(const char *, name, list)
        if (variable(*name))
            return true;
    return false;
}

static bool in_container(void)
{
    const char *groups = system_text("/proc/1/cgroup");
    // BuildKit leaves no marker file, but its root is an overlay.
    Str mounts = str(system_text("/proc/self/mounts"));
    for (Str line; take_line(&mounts, &line);)
        if (take_field(&line, ' ').size && (take(&line, "/ overlay") || take(&line, "/ fuse")))
            return true;
    return file_exists(system_path("/.dockerenv")) ||
           file_exists(system_path("/run/.containerenv")) || file_exists(system_path("/kaniko")) ||
           strstr(groups, "docker") || strstr(groups, "kubepods") || strstr(groups, "buildkit") ||
           any_variable(
               "container KUBERNETES_SERVICE_HOST APPTAINER_CONTAINER SINGULARITY_CONTAINER "
               "APPTAINER_ROOTFS SINGULARITY_ROOTFS");
}

static bool beside_scheduler(void)
{
    Strings folders = split(variable("PATH"), ":"),
            programs = split("sbatch srun qsub bsub condor_submit", " ");
    EACH(const char *, folder, folders)
        EACH(const char *, program, programs)
            if (file_exists(system_path(path_join(*folder, *program))))
                return true;
    return any_variable("SLURM_JOB_ID SLURM_CLUSTER_NAME SLURM_CONF PBS_JOBID LSB_JOBID SGE_ROOT");
}

const char *host_might_hide_gpus(void)
{
    if (variable_is_set("CUDA_VISIBLE_DEVICES")) {
        const char *mask = variable("CUDA_VISIBLE_DEVICES");
        return format("CUDA_VISIBLE_DEVICES='%s' shows no GPU", mask ? mask : "");
    }
    if (in_container())
        return "no GPU is visible inside this container or image build";
    return beside_scheduler() ? "no GPU is visible on this node, which has a job scheduler" : NULL;
}
