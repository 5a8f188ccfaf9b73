// Whether a build fits, as declared in build.h.
#include "resolver/build.h"
#include "resolver/companions.h"

// Below this, torch compiles for an older GPU and lets the driver translate.
#define FIRST_UNCLAMPED_CUDA 1108

static void reject(Build *build, ReasonCode code, const char *text, const char *need)
{
    PUSH(build->reasons, (Reason){code, text, need});
}

// The first driver branch that drives all of the GPUs; 0 if any will do.
static int first_branch(const Target *target)
{
    int branch = 0;
    // In a cluster, the oldest driver need not be the one that drives the newest GPU.
    EACH(const Gpu, gpu, target->gpus) {
        const CapabilityRecord *record = capability_record(gpu->capability);
        if (record && !gpu->is_implied && !record->jetson && target->machines.count <= 1)
            branch = LARGER(branch, record->first_branch);
    }
    return branch;
}

const char *driver_needed(const Build *build, const Target *target)
{
    const char *branch = format("%d", first_branch(target));
    const char *floor =
        driver_floor(build->cuda, target->driver.windows ||
                                      starts_with(target->python->abi.platform, "windows"));
    return floor && compare_dotted(floor, branch) < 0 ? branch : floor;
}

static void judge_driver(Build *build, const Target *target)
{
    build->toolkit_is_met = target->has_driver && target->reach.toolkit >= build->cuda;
    if (!target->has_driver ||
        (target->reach.family >= build->cuda / 100 && target->reach.branch >= first_branch(target)))
        return;
    const char *least = driver_needed(build, target);
    // Where the records do not know the family's floor, --backend is the user's word for it.
    if (!least && same(target->backend, build->backend))
        return;
    const char *need = least ? format("driver %s or newer", least)
                             : format("a driver that reports CUDA %d", build->cuda / 100);
    reject(build, REASON_DRIVER, format("needs %s", need), need);
}

static const CudnnRecord *cudnn_record(const char *version)
{
    const CudnnRecord *found = NULL;
    EACH(const CudnnRecord, record, cudnn_records)
        if (*version && compare_dotted(version, record->from) >= 0)
            found = record;
    return found;
}

static void judge_gpus(Build *build, const Target *target)
{
    const CudnnRecord *cudnn = cudnn_record(build->cudnn);
    int cudnn_max = build->cudnn_max         ? build->cudnn_max
                    : cudnn && build->record ? cudnn->max_capability
                                             : 0;
    Strings unserved = {0};
    EACH(const Gpu, gpu, target->gpus) {
        const CapabilityRecord *record = capability_record(gpu->capability);
        const char *capability = capability_text(gpu->capability);
        if (build->kernels.count && !kernel_for(build->kernels, gpu->capability, build->cuda))
            PUSH(unserved, capability);
        if (record && build->cuda < record->first_cuda && build->cuda >= FIRST_UNCLAMPED_CUDA)
            PUSH(build->defects,
                 format(
                     "its run-time compiler (CUDA %s) does not know %s, so ops such as prod() fail",
                     cuda_text(build->cuda), capability));
        if (cudnn_max && gpu->capability / 10 > cudnn_max / 10)
            PUSH(build->defects, format("its cuDNN has kernels only up to %s, not for %s",
                                        capability_text(cudnn_max), capability));
    }
    if (unserved.count)
        reject(build, REASON_KERNELS,
               format("no kernels for %s (it has %s)", join(unserved, ", "),
                      kernels_range(build->kernels)),
               NULL);
    else if (!build->kernels.count && build->examined && target->gpus.count &&
             build->origin != FROM_ENVIRONMENT)
        reject(build, REASON_KERNELS, "its wheel lists no kernels", NULL);
    if (cudnn && target->gpus.count && target->gpus.items[0].capability < cudnn->min_capability)
        reject(build, REASON_CUDNN,
               format("its cuDNN %s needs a GPU of %s or newer", build->cudnn,
                      capability_text(cudnn->min_capability)),
               NULL);
}

void judge_cuda(Build *build, const Target *target)
{
    judge_gpus(build, target);
    if (build->cuda)
        judge_driver(build, target);
}

static void judge_hardware(Build *build, const Target *target)
{
    // A CUDA build also runs on a CPU.
    bool is_given = build->origin >= FROM_LINKS;
    bool cpu_will_do = target->kind == TARGET_NO_GPU ||
                       (target->kind == TARGET_CPU && build->origin != FROM_ENVIRONMENT);
    if (target->kind == TARGET_UNKNOWN || (!*build->backend && !build->examined) ||
        (is_given && cpu_will_do))
        return;
    if (target->gpus.count && !build->cuda)
        reject(build, REASON_KERNELS,
               format("a %s build has no kernels for NVIDIA GPUs",
                      same(build->backend, "cpu") ? "CPU" : build->backend),
               NULL);
    else if (target->backend ? !same(build->backend, target->backend)
                             : !target_takes_backend(target, build->backend))
        reject(build, REASON_BACKEND,
               format("it is not the %s build", target->backend ? target->backend : "CPU"), NULL);
    if (build->cuda)
        judge_cuda(build, target);
}

static void judge_platform(Build *build, const Abi *abi)
{
    const BuildRecord *record = build->record;
    if (abi->musl && build->origin != FROM_ENVIRONMENT)
        reject(build, REASON_MUSL, "needs glibc, and this Python uses musl",
               "a base image with glibc, such as Debian");
    if (!record || build->origin == FROM_ENVIRONMENT)
        return;
    // An older wheel's tag does not state its real floor.
    if (abi->glibc && abi->glibc < record->glibc)
        reject(build, REASON_GLIBC, format("needs glibc 2.%d, not 2.%d", record->glibc, abi->glibc),
               format("glibc 2.%d", record->glibc));
    if (!build->link && (abi->minor < record->python_min || abi->minor > record->python_max)) {
        const char *need = format("Python 3.%d to 3.%d", record->python_min, record->python_max);
        reject(build, REASON_PYTHON, format("needs %s, not %s", need, abi_python_text(abi)), need);
    }
    if (record->needs_sdist)
        reject(build, REASON_SDIST,
               "it needs a package that has no wheel, which only pip can build", NULL);
}

bool build_satisfies(const Build *build, Specifier specifier)
{
    Version labelled = *build->version;
    labelled.local = build->backend;
    labelled.text = build_text(build);
    return specifier_allows(specifier, &labelled) ||
           (specifier_pin(specifier) && specifier_allows(specifier, build->version));
}

static void judge_specs(Build *build, const Wants *wants)
{
    EACH(const Requirement, spec, wants->specs) {
        const Version *pin = specifier_pin(spec->specifier);
        if (same(spec->name, "torch") ? !build_satisfies(build, spec->specifier)
                                      : is_companion(spec->name) && pin && *pin->local &&
                                            *build->backend && !same(pin->local, build->backend))
            reject(build, REASON_PIN, format("it does not match %s", requirement_text(spec)), NULL);
        else if (is_companion(spec->name) && build->origin != FROM_ENVIRONMENT &&
                 !companion_may_exist(build, spec, wants->trust_index))
            reject(build, REASON_COMPANION,
                   format("%s has no %s for it", build->backend, requirement_text(spec)), NULL);
    }
}

static bool is_same_release(const Version *a, const Version *b)
{
    return a->release.count > 1 && b->release.count > 1 &&
           !memcmp(a->release.items, b->release.items, 2 * sizeof *a->release.items);
}

static void judge_dependents(Build *build, const Wants *wants)
{
    Strings broken = {0};
    EACH(const Limit, limit, wants->limits)
        if (same(limit->requirement.name, "torch") &&
            !build_satisfies(build, limit->requirement.specifier))
            strings_add(&broken, format("%s requires %s", limit->from,
                                        requirement_text(&limit->requirement)));
    EACH(const Extension, extension, wants->extensions) {
        const char *name = package_text(extension->package);
        if (extension->cuda_major && *build->backend && extension->cuda_major != build->cuda / 100)
            strings_add(&broken, format("%s is built for CUDA %d", name, extension->cuda_major));
        else if (extension->needs_this_abi && wants->installed &&
                 !is_same_release(wants->installed, build->version))
            strings_add(&broken,
                        format("%s is built for torch %s", name, wants->installed->public));
    }
    EACH(const char *, text, broken)
        reject(build, REASON_DEPENDENT, *text, NULL);
}

void judge(Build *build, const Target *target, const Wants *wants)
{
    build->reasons = (Reasons){0};
    build->defects = (Strings){0};
    build->is_preferred =
        wants->prefer_installed && !version_compare_public(wants->installed, build->version);
    judge_hardware(build, target);
    judge_platform(build, &target->python->abi);
    judge_specs(build, wants);
    judge_dependents(build, wants);
    EACH(const Reason, finding, build->findings)
        if (!has_reason(build, finding->code))
            PUSH(build->reasons, *finding);
}
