#include "environment/dependents.h"

#include "environment/owners.h"
#include "wheel/fatbin.h"

bool is_torch_family(const char *name)
{
    return same(name, "torch") || is_companion(name);
}

bool is_gpu_runtime(const char *name)
{
    return starts_with(name, "nvidia-") || starts_with(name, "pytorch-triton") ||
           has_word("cuda-toolkit cuda-bindings cuda-pathfinder triton triton-rocm triton-xpu",
                    name);
}

const char *runtime_stem(const char *name)
{
    const char *suffix = strrchr(name, '-');
    if (strstr(name, "triton") && is_gpu_runtime(name) && !starts_with(name, "nvidia-"))
        return "triton";
    bool has_family = starts_with(name, "nvidia-") && starts_with(suffix, "-cu") &&
                      consists_of(suffix + 3, DIGITS);
    return has_family ? str_copy((Str){name, (size_t)(suffix - name)}) : name;
}

Map torch_closure(const Environment *environment)
{
    Map names = {0};
    EACH(const Package *, package, environment->packages)
        if (is_torch_family((*package)->name))
            environment_closure(environment, &(Requirement){.name = (*package)->name}, &names);
    return names;
}

static bool is_outsider(const Environment *environment, const Map *closure, const Package *package)
{
    return !map_get(closure, package->name) &&
           environment_find(environment, package->name) == package;
}

Limits dependent_limits(const Environment *environment)
{
    Map closure = torch_closure(environment);
    Limits limits = {0};
    EACH(const Package *, package, environment->packages) {
        if (!is_outsider(environment, &closure, *package) || is_gpu_runtime((*package)->name))
            continue;
        EACH(const Requirement, requirement, (*package)->metadata->requires) {
            const Package *present = environment_find(environment, requirement->name);
            if (requirement->specifier.count &&
                marker_holds(requirement->marker, &environment->python->markers, "") &&
                (!present || specifier_allows(requirement->specifier, present->version)))
                PUSH(limits, (Limit){*requirement, package_text(*package)});
        }
    }
    return limits;
}

static bool requires_torch(const Package *package)
{
    EACH(const Requirement, requirement, package->metadata->requires)
        if (same(requirement->name, "torch"))
            return true;
    return false;
}

static bool read_extension(const OwnedFile *file, Extension *extension)
{
    Strings needed = library_needs_at(file->path);
    *extension = (Extension){.package = file->owner,
                             .library = file->path,
                             .needs_this_abi = strings_have(needed, "libc10.so")};
    if (!extension->needs_this_abi && !strings_have(needed, "libtorch_cpu.so"))
        return false;
    EACH(const char *, library, needed) {
        Str rest = str(*library);
        uint64_t major;
        if (take(&rest, "libcudart.so.") && take_number(&rest, &major) && major < 100)
            extension->cuda_major = (int)major;
    }
    extension->kernels = library_kernels_at(file->path);
    return true;
}

Extensions torch_extensions(const Environment *environment)
{
    Extensions extensions = {0};
    PathResolver resolver = {0};
    EACH(const Package *, package, environment->packages) {
        OwnedFiles files = {0};
        if (is_torch_family((*package)->name) || !requires_torch(*package) ||
            !package_files(*package, &resolver, &files))
            continue;
        Extension extension;
        EACH(const OwnedFile, file, files)
            if (is_library_name(file->path) && read_extension(file, &extension))
                PUSH(extensions, extension);
    }
    return extensions;
}

Map runtime_needed_elsewhere(const Environment *environment)
{
    Map closure = torch_closure(environment), needed = {0};
    // Which extras were asked for is not recorded, so a requirement counts under any marker.
    EACH(const Package *, package, environment->packages)
        if (is_outsider(environment, &closure, *package) && !is_gpu_runtime((*package)->name))
            EACH(const Requirement, requirement, (*package)->metadata->requires)
                if (is_gpu_runtime(requirement->name))
                    environment_closure(environment, requirement, &needed);
    return needed;
}
