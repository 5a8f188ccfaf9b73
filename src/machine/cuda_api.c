#include "machine/cuda_api.h"

#include "base/path.h"

#define CUDA_NOT_FOUND 500

static void *library;

bool cuda_load(void)
{
    child_reply("call dlopen");
    library = load_library("libcuda.so.1");
    const char *why = library ? "" : load_error();
    if (!library)
        library = load_library("/usr/lib/wsl/lib/libcuda.so.1");
    if (library)
        child_reply("library %s", path_real(library_path(library)));
    else
        child_reply("absent %s", why);
    return library;
}

Function cuda_function(const char *name)
{
    return library_function(library, name);
}

bool cuda_announce(const char *name)
{
    child_reply("call %s", name);
    return cuda_function(name) || cuda_check(CUDA_NOT_FOUND);
}

bool cuda_check(int code)
{
    if (code)
        child_reply("error %d", code);
    return !code;
}

const char *cuda_failure(const Outcome *outcome, int *code)
{
    const char *call = "its start", *path = "libcuda";
    uint64_t number = 0;
    Str rest = outcome->out;
    for (Str line; !number && take_line(&rest, &line);) {
        if (take(&line, "call "))
            call = str_copy(line);
        else if (take(&line, "library "))
            path = str_copy(line);
        else if (take(&line, "error "))
            take_number(&line, &number);
        else if (take(&line, "absent "))
            return format("the NVIDIA driver's library does not load (%.*s). Install the driver",
                          SLICE(line));
        else if (str_is(line, "done"))
            return NULL;
    }
    *code = (int)number;
    if (!number)
        return format("the NVIDIA driver (%s) failed in %s: %s. Look for NVRM lines in dmesg, "
                      "then reload the driver or reboot",
                      path, call, describe_outcome(outcome));
    EACH(const DriverErrorRecord, record, driver_error_records)
        if (record->code == *code)
            return format("%s in %s gave error %d (%s): %s. To fix it, %s", call, path, *code,
                          record->name, record->cause, record->fix);
    return format("%s in %s gave error %d. Reinstall the NVIDIA driver, then reboot", call, path,
                  *code);
}
