#include "machine/kernels.h"

#define STRAY_SHARE 50
// From this CUDA on, Jetsons run the code of their desktop relatives.
#define JETSON_UNIFIED_CUDA 1302

static int compare_kernels(const void *left, const void *right)
{
    const Kernel *a = left, *b = right;
    return a->is_ptx != b->is_ptx           ? ORDER(a->is_ptx, b->is_ptx)
           : a->capability != b->capability ? ORDER(a->capability, b->capability)
                                            : ORDER(a->suffix, b->suffix);
}

void kernels_add(Kernels *kernels, Kernel kernel)
{
    EACH(Kernel, known, *kernels)
        if (!compare_kernels(known, &kernel)) {
            known->count += kernel.count;
            return;
        }
    PUSH(*kernels, kernel);
    SORT(*kernels, compare_kernels);
}

Kernels kernels_parse(const char *text)
{
    Kernels kernels = {0};
    for (Str rest = str(text ? text : ""); rest.size;) {
        Str word = take_field(&rest, ' ');
        uint64_t capability, count = 0;
        bool is_ptx = take(&word, "compute_");
        if ((!is_ptx && !take(&word, "sm_")) || !take_number(&word, &capability) ||
            capability > 999)
            continue;
        char suffix = (char)(take(&word, "a") ? 'a' : take(&word, "f") ? 'f' : 0);
        if (take(&word, ":"))
            take_number(&word, &count);
        kernels_add(&kernels, (Kernel){(int)capability, suffix, is_ptx, (size_t)count});
    }
    return kernels;
}

const char *kernel_name(const Kernel *kernel)
{
    return format("%s_%d%.1s", kernel->is_ptx ? "compute" : "sm", kernel->capability,
                  &kernel->suffix);
}

Strings kernel_names(Kernels kernels)
{
    Strings names = {0};
    EACH(const Kernel, kernel, kernels)
        PUSH(names, kernel_name(kernel));
    return names;
}

const char *kernels_text(Kernels kernels)
{
    Strings words = {0};
    EACH(const Kernel, kernel, kernels)
        PUSH(words, kernel->count ? format("%s:%zu", kernel_name(kernel), kernel->count)
                                  : kernel_name(kernel));
    return join(words, " ");
}

Kernels kernels_without_strays(Kernels kernels)
{
    size_t commonest = 0;
    Kernels kept = {0};
    EACH(const Kernel, kernel, kernels)
        commonest = LARGER(commonest, kernel->count);
    EACH(const Kernel, kernel, kernels)
        if (kernel->count * STRAY_SHARE >= commonest)
            PUSH(kept, *kernel);
    return kept;
}

const CapabilityRecord *capability_record(int capability)
{
    EACH(const CapabilityRecord, record, capability_records)
        if (record->capability == capability)
            return record;
    return NULL;
}

static bool is_jetson(int capability)
{
    const CapabilityRecord *record = capability_record(capability);
    return record && record->jetson;
}

static bool runs_on(const Kernel *kernel, int gpu, int cuda)
{
    // Thor was 10.1 before CUDA 13 renamed it.
    int code = kernel->capability == 101 ? 110 : kernel->capability;
    gpu = gpu == 101 ? 110 : gpu;
    if (kernel->is_ptx || code / 10 != gpu / 10 || code > gpu)
        return false;
    if (code == gpu)
        return true;
    return kernel->suffix != 'a' && !is_jetson(code) &&
           (!is_jetson(gpu) || (gpu >= 72 && cuda >= JETSON_UNIFIED_CUDA));
}

const Kernel *kernel_for(Kernels kernels, int capability, int cuda)
{
    const Kernel *best = NULL;
    EACH(const Kernel, kernel, kernels)
        if (runs_on(kernel, capability, cuda) && (!best || kernel->capability > best->capability))
            best = kernel;
    return best;
}

const char *kernels_range(Kernels kernels)
{
    int lowest = 0, highest = 0;
    EACH(const Kernel, kernel, kernels)
        if (!kernel->is_ptx) {
            lowest = lowest ? lowest : kernel->capability;
            highest = kernel->capability;
        }
    if (lowest == highest)
        return lowest ? capability_text(lowest) : "none";
    return format("%s to %s", capability_text(lowest), capability_text(highest));
}

Strings kernels_coverage(Kernels kernels, int cuda)
{
    Strings covered = {0};
    EACH(const CapabilityRecord, record, capability_records)
        if ((record->jetson || *record->platforms) && record->capability != 101 &&
            kernel_for(kernels, record->capability, cuda))
            PUSH(covered, capability_text(record->capability));
    return covered;
}

const char *capability_text(int capability)
{
    return format("%d.%d", capability / 10, capability % 10);
}

const char *cuda_text(int cuda)
{
    return format("%d.%d", cuda / 100, cuda % 100);
}

int cuda_parse(const char *text)
{
    Str rest = str(text);
    uint64_t major, minor;
    bool ok = take_number(&rest, &major) && take(&rest, ".") && take_number(&rest, &minor);
    return ok && major < 100 && minor < 100 ? (int)(major * 100 + minor) : 0;
}
