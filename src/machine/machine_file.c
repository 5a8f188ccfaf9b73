// Machine files, as declared in machine.h.
#include "machine/kernels.h"
#include "machine/machine.h"

#define MACHINE_FORMAT 1

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

Json *machine_json(const Machine *machine)
{
    Json *json = cJSON_CreateObject();
    json_set_number(json, "torchpick_machine", MACHINE_FORMAT);
    json_set_text(json, "hostname", machine->hostname);
    json_set_text(json, "platform", machine->platform);
    json_set_text(json, "glibc", machine->glibc ? format("2.%d", machine->glibc) : NULL);
    json_set_flag(json, "musl", machine->musl);
    json_set_text(json, "python", or_null(machine->python));
    json_set_text(json, "driver", or_null(machine->driver.version));
    json_set_text(json, "driver_cuda",
                  machine->driver.cuda ? cuda_text(machine->driver.cuda) : NULL);
    json_set_flag(json, "wsl", machine->driver.windows && starts_with(machine->platform, "linux"));
    json_set_text(json, "libcuda", or_null(machine->libcuda));
    Json *gpus = cJSON_AddArrayToObject(json, "gpus");
    EACH(const Gpu, gpu, machine->gpus) {
        Json *item = json_push(gpus);
        json_set_text(item, "name", gpu->name);
        json_set_text(item, "capability", capability_text(gpu->capability));
        json_set_text(item, "uuid", or_null(gpu->uuid));
        json_set_number(item, "memory", (double)gpu->memory);
    }
    json_set_text(json, "unknown", machine->unknown);
    json_set_strings(json, "notes", machine->notes);
    return json;
}

// Whether the key, if it has a value, is a version in quotes that starts with `major`.
static bool check_version(const Json *json, const char *key, const char *major, const char *example)
{
    const Json *value = json_get(json, key);
    const char *text = json_text(json, key);
    return !value || cJSON_IsNull(value) ||
           (cuda_parse(text) && starts_with(text, major) && consists_of(text, DIGITS ".t")) ||
           fail(STATUS_USAGE, "its \"%s\" is no version such as \"%s\"", key, example);
}

static bool read_gpus(const Json *list, Gpus *gpus)
{
    if (!cJSON_IsArray(list))
        return fail(STATUS_USAGE, "it has no list of \"gpus\"");
    EACH_JSON(item, list) {
        const char *capability = json_text(item, "capability");
        int dotted = cuda_parse(capability);
        if (dotted < 100 || dotted % 100 > 9 || !consists_of(capability, DIGITS "."))
            return fail(STATUS_USAGE, "a GPU has no \"capability\" such as \"8.9\"");
        PUSH(*gpus, gpu_described(json_text(item, "name"), dotted / 100 * 10 + dotted % 100));
        LAST(*gpus).uuid = json_text(item, "uuid");
    }
    return true;
}

static bool read_machine(const Json *json, Machine *machine)
{
    int version = json_int(json, "torchpick_machine");
    if (json_get(json, "error"))
        return fail(STATUS_USAGE, "`detect` failed there: %s",
                    json_text(json_get(json, "error"), "message"));
    if (version != MACHINE_FORMAT)
        return fail(STATUS_USAGE, "%s",
                    version > MACHINE_FORMAT ? "it was written by a newer torchpick"
                                             : "it is not the output of `torchpick detect --json`");
    const char *platform = lower_case(json_text(json, "platform"));
    *machine = (Machine){
        .hostname = json_text(json, "hostname"),
        .platform = platform,
        .python = json_text(json, "python"),
        .glibc = cuda_parse(json_text(json, "glibc")) % 100,
        .musl = json_flag(json, "musl"),
        .driver = {json_text(json, "driver"), cuda_parse(json_text(json, "driver_cuda")),
                   json_flag(json, "wsl") || starts_with(platform, "windows")},
        .libcuda = json_text(json, "libcuda"),
        .unknown = or_null(json_text(json, "unknown")),
    };
    if (!is_platform_name(platform))
        return fail(STATUS_USAGE, "its platform '%s' is unknown", platform);
    if (!check_version(json, "glibc", "2.", "2.28") ||
        !check_version(json, "python", "3.", "3.12") ||
        !check_version(json, "driver_cuda", "", "13.0") ||
        !read_gpus(json_get(json, "gpus"), &machine->gpus))
        return false;
    if (*machine->driver.version ? !is_driver_version(machine->driver.version)
                                 : machine->gpus.count && !machine->driver.cuda)
        return fail(STATUS_USAGE, "it has no \"driver\" such as \"580.95.05\"");
    return true;
}

static size_t line_number(Str text, const char *at)
{
    size_t line = 1;
    for (const char *before = text.data; before < at; before++)
        line += *before == '\n';
    return line;
}

static bool add_machine(const Json *json, Machines *machines)
{
    Machine machine;
    if (!read_machine(json, &machine))
        return false;
    PUSH(*machines, machine);
    return true;
}

static bool take_machines(Str *rest, Machines *machines)
{
    // `srun --label` starts each line with the task's number.
    if (take_while(rest, DIGITS).size && take(rest, ":"))
        take_while(rest, " ");
    const Json *json = json_take(rest);
    if (!json)
        return fail(STATUS_USAGE, "it is not valid JSON");
    if (!cJSON_IsArray(json))
        return add_machine(json, machines);
    EACH_JSON(item, json)
        if (!add_machine(item, machines))
            return false;
    return true;
}

bool machines_parse(Str text, const char *file, Machines *machines)
{
    size_t before = machines->count;
    Str rest = text = decode_text(text);
    // Files joined by `cat` keep a byte-order mark each.
    while (take_while(&rest, SPACES "\xef\xbb\xbf"), rest.size) {
        const char *start = rest.data;
        if (!take_machines(&rest, machines))
            return fail_within("%s, line %zu", file, line_number(text, start));
    }
    return machines->count > before || fail(STATUS_USAGE, "%s describes no machine", file);
}
