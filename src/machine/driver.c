#include "machine/driver.h"

#include "base/path.h"
#include "machine/cuda_api.h"

#include <inttypes.h>
#include <stdlib.h>

#define DRIVER_SECONDS 60

enum { PCI_BUS = 33, PCI_DEVICE = 34, PCI_DOMAIN = 50, MAJOR = 75, MINOR = 76 };

bool is_driver_version(const char *text)
{
    return consists_of(text, DIGITS ".") && strspn(text, DIGITS) == 3 && strlen(text) < 20 &&
           !strstr(text, "..") && !ends_with(text, ".");
}

const char *driver_floor(int cuda, bool windows)
{
    EACH(const FamilyRecord, family, family_records)
        if (family->major == cuda / 100) {
            const char *floor = windows ? family->windows_driver : family->linux_driver;
            return ends_with(floor, ".0") ? str_copy((Str){floor, strlen(floor) - 2}) : floor;
        }
    return NULL;
}

DriverReach driver_reach(Driver driver)
{
    // A bare branch meets all of that branch's floors.
    const char *version =
        strchr(driver.version, '.') ? driver.version : format("%s.9999", driver.version);
    DriverReach reach = {.branch = (int)strtol(version, NULL, 10)};
    EACH(const FamilyRecord, family, family_records)
        if (compare_dotted(version, driver_floor(family->major * 100, driver.windows)) >= 0)
            reach.family = family->major;
    int library_branch = 0;
    EACH(const ToolkitRecord, toolkit, toolkit_records) {
        const char *own = driver.windows && *toolkit->windows_driver ? toolkit->windows_driver
                                                                     : toolkit->linux_driver;
        if (compare_dotted(version, own) >= 0)
            reach.toolkit = toolkit->cuda;
        if (toolkit->cuda <= driver.cuda)
            library_branch = (int)strtol(own, NULL, 10);
    }
    // With a compat package, or on a Jetson, the library that loads outranks the version number.
    if (driver.cuda && driver.cuda / 100 != LARGER(reach.family, reach.toolkit / 100))
        return (DriverReach){driver.cuda / 100, driver.cuda, library_branch};
    reach.toolkit = LARGER(reach.toolkit, driver.cuda);
    reach.branch = LARGER(reach.branch, library_branch);
    return reach;
}

static bool attribute(int device, int which, int *value)
{
    return CUDA_CALL("cuDeviceGetAttribute", (int *, int, int), value, which, device);
}

// Details that old drivers lack, and that no choice depends on.
static const char *optional_details(int device)
{
    int (*get_attribute)(int *, int, int) =
        (int (*)(int *, int, int))cuda_function("cuDeviceGetAttribute");
    int (*get_memory)(size_t *, int) = (int (*)(size_t *, int))cuda_function("cuDeviceTotalMem_v2");
    int (*get_uuid)(uint8_t *, int) = (int (*)(uint8_t *, int))cuda_function("cuDeviceGetUuid_v2");
    size_t memory = 0;
    uint8_t bytes[16];
    Buffer uuid = {0};
    int domain, bus, slot;
    if (get_memory)
        get_memory(&memory, device);
    if (get_uuid && !get_uuid(bytes, device))
        for (int i = 0; i < 16; i++)
            append(&uuid, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
    bool placed = !get_attribute(&domain, PCI_DOMAIN, device) &&
                  !get_attribute(&bus, PCI_BUS, device) &&
                  !get_attribute(&slot, PCI_DEVICE, device);
    return format("%zu %s %s", memory, buffer_text(&uuid),
                  placed ? format("%04x:%02x:%02x.0", domain, bus, slot) : "");
}

static bool reply_gpus(void)
{
    int version = 0, count = 0;
    if (!CUDA_CALL("cuDriverGetVersion", (int *), &version))
        return false;
    child_reply("cuda %d", version / 1000 * 100 + version % 1000 / 10);
    if (!CUDA_CALL("cuInit", (unsigned), 0) || !CUDA_CALL("cuDeviceGetCount", (int *), &count))
        return false;
    for (int i = 0; i < count; i++) {
        int device, major, minor;
        char name[256] = "";
        if (!CUDA_CALL("cuDeviceGet", (int *, int), &device, i) ||
            !attribute(device, MAJOR, &major) || !attribute(device, MINOR, &minor) ||
            !CUDA_CALL("cuDeviceGetName", (char *, int, int), name, sizeof name - 1, device))
            return false;
        child_reply("gpu %d %s %.*s", major * 10 + minor, optional_details(device),
                    (int)strcspn(name, "\n"), name);
    }
    return true;
}

static void ask_cuda(void *unused)
{
    (void)unused;
    if (cuda_load() && reply_gpus())
        child_reply("done");
}

static void ask_nvml(void *unused)
{
    (void)unused;
    void *nvml = load_library("libnvidia-ml.so.1");
    if (!nvml && !(nvml = load_library("/usr/lib/wsl/lib/libnvidia-ml.so.1")))
        return;
    int (*start)(void) = (int (*)(void))library_function(nvml, "nvmlInit_v2");
    int (*get)(char *, unsigned) =
        (int (*)(char *, unsigned))library_function(nvml, "nvmlSystemGetDriverVersion");
    char version[81] = "";
    if (start && get && !start() && !get(version, sizeof version - 1))
        child_reply("%s", version);
}

static uint64_t take_spaced_number(Str *line)
{
    uint64_t number = 0;
    Str field = take_field(line, ' ');
    take_number(&field, &number);
    return number;
}

static Gpu parse_gpu(Str line, size_t index)
{
    Gpu gpu = {.index = (int)index, .capability = (int)take_spaced_number(&line)};
    gpu.memory = take_spaced_number(&line);
    Str uuid = take_field(&line, ' ');
    gpu.pci_address = str_copy(take_field(&line, ' '));
    take(&line, "NVIDIA ");
    gpu.name = str_copy(line);
    gpu.uuid =
        uuid.size ? format("%s-%.*s", strstr(gpu.name, "MIG ") ? "MIG" : "GPU", SLICE(uuid)) : "";
    return gpu;
}

static const char *version_without_module(const DriverReport *report)
{
    Outcome outcome;
    bool responsive = !report->failure || report->error_code;
    if (responsive &&
        run_isolated(ask_nvml, NULL, deadline_seconds(DRIVER_SECONDS / 4), &outcome) &&
        is_driver_version(str_copy(str_trim(outcome.out))))
        return str_copy(str_trim(outcome.out));
    Str name = str(path_name(report->library));
    return take(&name, "libcuda.so.") && is_driver_version(name.data) ? name.data : "";
}

bool driver_query(const char *module_version, DriverReport *report)
{
    Outcome outcome;
    *report = (DriverReport){.driver.version = module_version};
    if (!run_isolated(ask_cuda, NULL, deadline_seconds(DRIVER_SECONDS), &outcome))
        return false;
    Str rest = outcome.out;
    for (Str line; take_line(&rest, &line);) {
        if (take(&line, "absent "))
            return true;
        if (take(&line, "library "))
            report->library = str_copy(line);
        else if (take(&line, "cuda "))
            report->driver.cuda = (int)take_spaced_number(&line);
        else if (take(&line, "gpu "))
            PUSH(report->gpus, parse_gpu(line, report->gpus.count));
    }
    report->failure = cuda_failure(&outcome, &report->error_code);
    if (report->library && !*module_version)
        report->driver.version = version_without_module(report);
    return true;
}
