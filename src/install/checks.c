#include "install/checks.h"

#include "base/path.h"
#include "wheel/cudnn.h"
#include "wheel/fatbin.h"

static bool apply_record_policy(const Fetched *fetched, Contents contents)
{
    const Link *link = fetched->pick->link;
    RecordFaults faults = {0};
    if (!check_record(contents, &fetched->unpacked, &faults))
        return false;
    // With the index's hash matched, these are the published bytes, and the slip is the
    // publisher's.
    if (faults.elsewhere.count && !link->sha256)
        return fail(STATUS_REFUSED, "%s, and no hash on the index vouches for the archive",
                    faults.elsewhere.items[0]);
    size_t count = faults.elsewhere.count + faults.in_dist_info.count;
    if (count)
        report(LEVEL_WARNING, "%s: %s%s; the true hash is recorded", link->name.file,
               (faults.elsewhere.count ? faults.elsewhere : faults.in_dist_info).items[0],
               count > 1 ? format(" (and %zu more)", count - 1) : "");
    return true;
}

static bool check_record_policy(const Fetched *fetched, Contents contents)
{
    ArenaMark mark = arena_mark();
    bool ok = apply_record_policy(fetched, contents);
    // A zip remembers what was fetched for it; a folder keeps nothing.
    if (!contents.zip)
        arena_rewind(mark);
    return ok;
}

static const char *requirements_text(const Metadata *metadata)
{
    Strings texts = {0};
    EACH(const Requirement, requirement, metadata->requires)
        PUSH(texts, requirement_text(requirement));
    SORT(texts, compare_strings);
    return join(texts, " ");
}

static bool check_cudnn(Contents contents, const Metadata *metadata)
{
    Cudnn cudnn;
    if (!is_cudnn_package(metadata->name))
        return true;
    if (!cudnn_read(contents, true, &cudnn))
        return false;
    Strings faults = cudnn_disagreements(&cudnn, metadata);
    return !faults.count || fail(STATUS_REFUSED, "%s", faults.items[0]);
}

// The choice rested on bytes read by range, which no hash had vouched for yet.
static bool check_evidence(const Link *link, Contents contents)
{
    if (!same(link->name.name, "torch") && !is_cudnn_package(link->name.name))
        return true;
    const Evidence *promised = live_provider.evidence(link),
                   *held = evidence_read(contents, link->name.name);
    return promised && held &&
           (same(json_print(evidence_json(promised)), json_print(evidence_json(held))) ||
            fail(STATUS_REFUSED, "it changed on the server after it was chosen"));
}

bool check_wheel(const Fetched *fetched, Contents contents)
{
    const Link *link = fetched->pick->link;
    const Metadata *metadata = wheel_metadata(contents, fetched->unpacked.dist_info, &link->name);
    if (!metadata)
        return false;
    bool as_planned = same(requirements_text(metadata), requirements_text(fetched->pick->metadata));
    return ((as_planned ||
             fail(STATUS_REFUSED, "its METADATA lists other requirements than the index's copy")) &&
            link_size_agrees(link, fetched->wheel->zip->source->size) &&
            check_record_policy(fetched, contents) &&
            wheel_entry_points(contents, fetched->unpacked.dist_info, &(EntryPoints){0}) &&
            check_cudnn(contents, metadata) && check_evidence(link, contents)) ||
           fail_within("%s", link->name.file);
}

static const Gpu *first_unserved(const Plan *plan, Kernels kernels)
{
    EACH(const Gpu, gpu, plan->target.gpus)
        if (!kernel_for(kernels, gpu->capability, plan->choice->cuda))
            return gpu;
    return NULL;
}

// torch's other libraries, like NVIDIA's, may serve only some GPUs or hold only PTX.
static bool must_serve(const char *package, const char *library)
{
    return same(package, "torch") ? is_torch_cuda_library(library)
                                  : is_companion(package) && !is_vendored_library(library);
}

static bool prove_wheel(const Plan *plan, const Fetched *fetched, Strings *proven)
{
    EACH(const UnpackedFile, file, fetched->unpacked.files) {
        if (!file->kernels || !*file->kernels)
            continue;
        Kernels kernels = kernels_without_strays(kernels_parse(file->kernels));
        const Gpu *unserved = first_unserved(plan, kernels);
        report(LEVEL_DETAIL, "%s holds %s%s", file->name, join(kernel_names(kernels), " "),
               unserved ? format(": no machine code for %s", capability_text(unserved->capability))
                        : "");
        if (!must_serve(fetched->pick->name, file->name))
            continue;
        if (unserved)
            return fail(STATUS_REFUSED, "%s: %s has no kernels for %s (it has %s)",
                        fetched->pick->link->name.file, file->name, gpu_text(unserved),
                        kernels_range(kernels));
        strings_add(proven, fetched->pick->name);
    }
    return true;
}

bool prove_kernels(const Plan *plan, FetchedWheels wheels)
{
    Strings proven = {0}, gpus = {0};
    if (!plan->choice->cuda || !plan->target.gpus.count)
        return true;
    EACH(const Fetched, fetched, wheels)
        if (!prove_wheel(plan, fetched, &proven))
            return false;
    EACH(const Fetched, fetched, wheels) {
        const char *name = fetched->pick->name, *file = fetched->pick->link->name.file;
        if (!has_word("torch torchvision", name) || strings_have(proven, name))
            continue;
        // A later CUDA may store kernels in a form that is unknown here, but not if torch's were
        // read.
        if (strings_have(proven, "torch"))
            return fail(STATUS_REFUSED, "%s: its libraries hold no GPU kernels", file);
        report(
            LEVEL_WARNING,
            "%s: no kernels were found in its libraries, so only a probe on the GPU can prove it",
            file);
    }
    EACH(const Gpu, gpu, plan->target.gpus)
        PUSH(gpus, capability_text(gpu->capability));
    if (proven.count)
        report(LEVEL_NOTE, "The libraries of %s hold kernels for %s", join(proven, ", "),
               join(gpus, ", "));
    return true;
}

uint64_t disk_usage(uint64_t bytes, size_t files)
{
    // On average a file wastes half a block, and its name takes room too.
    return bytes + (uint64_t)files * 3 * KIB;
}

bool check_free_space(const char *folder, uint64_t needed)
{
    uint64_t free = free_space(folder);
    if (free >= needed)
        return true;
    set_error(STATUS_OTHER, "not enough space: %s needs %s, and has %s free", folder,
              format_size(needed), format_size(free));
    last_error()->cause = CAUSE_FULL_DISK;
    return false;
}
