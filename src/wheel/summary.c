#include "wheel/summary.h"

#include "base/path.h"
#include "net/url.h"
#include "wheel/fatbin.h"
#include "wheel/member.h"
#include "wheel/unpack.h"

#define CHEAP_LIBRARIES (8 * MIB)

static void add_library(Summary *summary, const char *name, Kernels kernels)
{
    if (kernels.count)
        PUSH(summary->libraries, (Library){name, kernels});
}

// A library's section table lies at its end, so it is written out before it is walked.
static bool read_all_libraries(Summary *summary)
{
    UnpackOptions options = {.folder = make_private_folder(), .libraries_only = true};
    Unpacked unpacked;
    if (!options.folder)
        return false;
    bool ok = wheel_unpack(summary->wheel, options, &unpacked);
    Error error = *last_error();
    remove_tree(options.folder);
    EACH(const UnpackedFile, file, unpacked.files)
        add_library(summary, file->name, kernels_parse(file->kernels));
    return ok || fail_with(error);
}

static bool read_small_libraries(Summary *summary, Strings names)
{
    Contents contents = {.zip = summary->wheel->zip};
    if (!contents_prefetch(contents, names))
        return false;
    EACH(const char *, name, names) {
        Str library;
        if (!contents_read(contents, *name, 128 * MIB, &library))
            return false;
        add_library(summary, *name, library_kernels(source_from_bytes(library)));
    }
    return true;
}

static bool read_libraries(Summary *summary, LibraryDepth depth)
{
    const Zip *zip = summary->wheel->zip;
    Strings names = {0};
    uint64_t packed = 0, size = 0;
    EACH(const Member, member, zip->members)
        if (is_library_name(member->name) && !member->is_repeat) {
            PUSH(names, member->name);
            packed += member->packed_size;
            size += member->size;
        }
    bool small = packed <= CHEAP_LIBRARIES && size <= 8 * CHEAP_LIBRARIES;
    if (small)
        return read_small_libraries(summary, names);
    if (depth == LIBRARIES_ALL)
        return read_all_libraries(summary);
    const Evidence *evidence = summary->evidence;
    // A CPU, ROCm or XPU build has no kernels to find.
    if (*evidence->backend && !evidence->cuda)
        return true;
    summary->libraries_unread = depth == LIBRARIES_IF_SMALL || !url_is_local(zip->source->url);
    return summary->libraries_unread || read_all_libraries(summary);
}

// torch's operators speak for torch, and a project's own libraries for any other wheel.
static Kernels deciding_kernels(const Summary *summary)
{
    Kernels in_core = {0}, own = {0}, all = {0};
    EACH(const Library, library, summary->libraries)
        EACH(const Kernel, kernel, library->kernels) {
            kernels_add(&all, *kernel);
            if (!is_vendored_library(library->name))
                kernels_add(&own, *kernel);
            if (is_torch_cuda_library(library->name))
                kernels_add(&in_core, *kernel);
        }
    if (in_core.count || *summary->evidence->kernels)
        return in_core;
    return own.count || is_companion(summary->metadata->name) ? own : all;
}

static void merge_kernels(Summary *summary)
{
    Kernels listed = kernels_parse(summary->evidence->kernels);
    Kernels held = kernels_without_strays(deciding_kernels(summary));
    if (!listed.count) {
        summary->kernels = held;
        return;
    }
    // torch's own list leaves out the targets of a few special kernels; its library can only
    // shorten it.
    Strings names = kernel_names(held);
    EACH(const Kernel, kernel, listed)
        if (!names.count || strings_have(names, kernel_name(kernel)))
            PUSH(summary->kernels, *kernel);
}

static const char *cudnn_used_by(const Summary *summary)
{
    if (summary->cudnn.version)
        return summary->cudnn.version;
    // A Windows or macOS wheel's METADATA may list Linux's requirements too.
    bool is_linux = strstr(summary->wheel->name.platforms, "linux");
    EACH(const Requirement, requirement, summary->metadata->requires)
        if (is_linux && is_cudnn_package(requirement->name) &&
            specifier_pin(requirement->specifier))
            return specifier_pin(requirement->specifier)->text;
    return "";
}

static int cuda_of(const Summary *summary)
{
    Str name = str(summary->metadata->name);
    uint64_t major;
    int labelled = backend_cuda(summary->wheel->name.version->local);
    if (summary->evidence->cuda || labelled)
        return summary->evidence->cuda ? summary->evidence->cuda : labelled;
    while (take_past(&name, "-cu"))
        if (take_number(&name, &major) && !name.size && major < 100)
            return (int)major * 100;
    return 0;
}

Summary *summary_read(const Wheel *wheel, LibraryDepth depth)
{
    Summary *summary = NEW(Summary);
    Contents contents = {.zip = wheel->zip};
    summary->wheel = wheel;
    summary->bundled_cudnn = cudnn_bundled_major(wheel->zip);
    if (!(summary->metadata = wheel_metadata(contents, wheel->dist_info, &wheel->name)))
        return NULL;
    if (!cudnn_read(contents, true, &summary->cudnn) ||
        !(summary->evidence = evidence_read(contents, wheel->name.name)) ||
        !read_libraries(summary, depth)) {
        if (!strstr(last_error()->message, wheel->name.file))
            set_error_context("%s", wheel->name.file);
        return NULL;
    }
    merge_kernels(summary);
    summary->cuda = cuda_of(summary);
    summary->cudnn_used = cudnn_used_by(summary);
    return summary;
}

bool summary_knows_kernels(const Summary *summary)
{
    return summary->kernels.count || !summary->libraries_unread;
}

Strings summary_gpus(const Summary *summary, bool by_kernels)
{
    const CudnnRecord *cudnn = cudnn_recorded(summary->cudnn_used);
    Strings gpus = {0}, with_kernels = kernels_coverage(summary->kernels, summary->cuda);
    int highest = summary->cudnn.max_capability;
    if (!highest && cudnn && is_cudnn_package(summary->metadata->name))
        highest = cudnn->max_capability;
    EACH(const CapabilityRecord, record, capability_records) {
        const char *gpu = capability_text(record->capability);
        bool served = by_kernels ? strings_have(with_kernels, gpu)
                                 : *record->platforms && !record->jetson &&
                                       record->capability / 10 <= highest / 10;
        if (served && (!cudnn || record->capability >= cudnn->min_capability))
            PUSH(gpus, gpu);
    }
    return gpus;
}

bool wheel_verify(const Summary *summary, const char *expected_sha256, Strings *faults,
                  const char **sha256)
{
    const Wheel *wheel = summary->wheel;
    Contents contents = {.zip = wheel->zip};
    Unpacked unpacked;
    RecordFaults record = {0};
    if (!wheel_unpack(wheel, (UnpackOptions){0}, &unpacked))
        return false;
    if (!check_record(contents, &unpacked, &record) ||
        !wheel_entry_points(contents, wheel->dist_info, &(EntryPoints){0}))
        return fail_within("%s", wheel->name.file);
    *sha256 = unpacked.sha256;
    *faults = cudnn_disagreements(&summary->cudnn, summary->metadata);
    if (expected_sha256 && !same(expected_sha256, unpacked.sha256))
        PUSH(*faults, format("the archive has SHA-256 %s, but its link says %s", unpacked.sha256,
                             expected_sha256));
    EACH(const char *, fault, record.elsewhere)
        PUSH(*faults, *fault);
    EACH(const char *, fault, record.in_dist_info)
        PUSH(*faults, *fault);
    return true;
}
