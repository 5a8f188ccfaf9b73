#include "base/process.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/wheel_operand.h"
#include "wheel/summary.h"

#define MAX_FAULTS_SHOWN 10

static void show_basics(const Summary *summary)
{
    const Wheel *wheel = summary->wheel;
    Json *json = result();
    Strings requires = {0}, unconditional = {0};
    EACH(const Requirement, requirement, summary->metadata->requires) {
        PUSH(requires, requirement->text);
        if (flag(OPTION_VERBOSE) || !strstr(requirement->text, "extra =="))
            PUSH(unconditional, requirement->text);
    }
    size_t files = 0;
    EACH(const Member, member, wheel->zip->members)
        files += !member->is_folder;
    const char *python = specifier_text(summary->metadata->requires_python);
    json_set_text(json, "name", wheel->name.name);
    json_set_text(json, "version", wheel->name.version->text);
    json_set_text(json, "file", wheel->name.file);
    json_set_text(json, "tags", wheel_tags_text(&wheel->name));
    json_set_number(json, "size", (double)wheel->zip->source->size);
    json_set_number(json, "unpacked_size", (double)wheel->zip->unpacked_size);
    json_set_number(json, "files", (double)files);
    json_set_text(json, "requires_python", *python ? python : NULL);
    json_set_strings(json, "requires", requires);
    print_answer("%s %s", wheel->name.name, wheel->name.version->text);
    print("Tags      %s%s%s", wheel_tags_text(&wheel->name), *python ? ", Python " : "", python);
    print("Size      %s; %s unpacked, in %zu files", format_size(wheel->zip->source->size),
          format_size(wheel->zip->unpacked_size), files);
    if (unconditional.count)
        print("Requires  %s", join(unconditional, "\n          "));
    if (unconditional.count < requires.count)
        print("%-9s %zu more under extras; -v shows them", unconditional.count ? "" : "Requires",
              requires.count - unconditional.count);
}

static void show_library(const Library *library, Json *json)
{
    Strings sound = kernel_names(kernels_without_strays(library->kernels)), stray = {0},
            counted = {0};
    json_set_text(json, "path", library->name);
    Json *counts = cJSON_AddObjectToObject(json, "entries");
    EACH(const Kernel, kernel, library->kernels) {
        bool is_stray = !strings_have(sound, kernel_name(kernel));
        json_set_number(counts, kernel_name(kernel), (double)kernel->count);
        PUSH(counted,
             format("%s (%zu%s)", kernel_name(kernel), kernel->count, is_stray ? ", stray" : ""));
        if (is_stray)
            PUSH(stray, kernel_name(kernel));
    }
    json_set_strings(json, "stray", stray);
    print("Library   %s: %s", library->name, join(counted, " "));
}

static void show_kernels(const Summary *summary)
{
    Json *json = result();
    const char *backend = summary->evidence->backend,
               *floor =
                   driver_floor(summary->cuda, starts_with(summary->wheel->name.platforms, "win"));
    Strings gpus = summary_gpus(summary, summary_knows_kernels(summary));
    // NVIDIA's package names give only the major version.
    const char *cuda = !summary->cuda                    ? NULL
                       : *backend || summary->cuda % 100 ? cuda_text(summary->cuda)
                                                         : format("%d", summary->cuda / 100);
    json_set_text(json, "backend", *backend ? backend : NULL);
    json_set_text(json, "cuda", cuda);
    json_set_strings(json, "kernels", kernel_names(summary->kernels));
    json_set_strings(json, "gpus", gpus);
    json_set_text(json, "min_driver", floor);
    json_set_flag(json, "libraries_unread", summary->libraries_unread);
    if (*backend)
        print("Backend   %s", backend);
    if (cuda)
        print("CUDA      %s%s", cuda, floor ? format("; needs driver %s or newer", floor) : "");
    if (summary->kernels.count)
        print("Kernels   %s", join(kernel_names(summary->kernels), " "));
    if (summary->kernels.count || gpus.count)
        print("GPUs      %s", gpus.count ? join(gpus, " ") : "none without PTX");
    Json *libraries = cJSON_AddArrayToObject(json, "libraries");
    EACH(const Library, library, summary->libraries)
        show_library(library, json_push(libraries));
    if (summary->libraries_unread)
        print("Libraries not searched for kernels; --libraries would %s",
              libraries_cost(summary->wheel));
}

static void show_cudnn(const Summary *summary)
{
    const Cudnn *cudnn = &summary->cudnn;
    const char *version = cudnn->version ? cudnn->version : summary->bundled_cudnn;
    if (!version) {
        json_set_text(result(), "cudnn", NULL);
        return;
    }
    Json *json = cJSON_AddObjectToObject(result(), "cudnn");
    Strings faults = cudnn_disagreements(cudnn, summary->metadata), names = {0};
    const char *max = cudnn->max_capability ? capability_text(cudnn->max_capability) : NULL;
    json_set_text(json, "version", version);
    json_set_text(json, "max_sm", max);
    json_set_flag(json, "bundled", summary->bundled_cudnn);
    json_set_strings(json, "disagreements", faults);
    Json *headers = cJSON_AddObjectToObject(json, "headers");
    EACH(const CudnnHeader, header, cudnn->headers) {
        json_set_text(headers, header->file, header->version);
        PUSH(names, header->file);
    }
    print("cuDNN     %s%s; maximum SM %s", version, summary->bundled_cudnn ? ", bundled" : "",
          max ? max : "not stated");
    if (faults.count)
        print("Headers   %s", join(faults, "\n          "));
    else if (names.count)
        print("Headers   %s agree%s", join(names, ", "),
              is_cudnn_package(summary->metadata->name) ? " with each other and with METADATA"
                                                        : "");
}

static Strings misfits(const Summary *summary, const Target *target, Strings *defects)
{
    const char *name = summary->metadata->name, *backend = summary->evidence->backend;
    Build build = {.version = summary->metadata->version,
                   .backend = backend,
                   .cuda = summary->cuda,
                   .kernels = summary->kernels,
                   .cudnn = summary->cudnn_used,
                   .cudnn_max = summary->cudnn.max_capability};
    Strings reasons = {0};
    if (*backend && !build.cuda && target->gpus.count)
        PUSH(reasons, format("it is the %s build", backend));
    judge_cuda(&build, target);
    EACH(const Reason, reason, build.reasons)
        PUSH(reasons, reason->text);
    if (wheel_rank(&summary->wheel->name, &target->python->abi) < 0)
        PUSH(reasons, "its tags are for another Python or platform");
    // Only torch compiles kernels as it runs.
    EACH(const char *, defect, build.defects)
        if (same(name, "torch") || strstr(*defect, "cuDNN"))
            PUSH(*defects, *defect);
    return reasons;
}

static bool show_fit(const Summary *summary)
{
    Target target;
    if (!flag(OPTION_GPU) && !flag(OPTION_MACHINE) && !flag(OPTION_DRIVER))
        return true;
    if (!setup_target(NULL, &target))
        return false;
    target.backend = NULL;
    Strings defects = {0}, reasons = misfits(summary, &target, &defects);
    json_set_strings(result(), "reasons", reasons);
    json_set_strings(result(), "defects", defects);
    if (!reasons.count && target.gpus.count && !summary_knows_kernels(summary) &&
        !summary->cudnn.headers.count) {
        json_set_text(result(), "fits", NULL);
        print("Fits      unknown without --libraries");
        return true;
    }
    json_set_flag(result(), "fits", !reasons.count);
    print("Fits      %s: %s", reasons.count ? "no" : "yes", target_text(&target));
    EACH(const char *, reason, reasons)
        print("          %s", *reason);
    EACH(const char *, defect, defects)
        print("          %s", *defect);
    return true;
}

static bool verify(const Summary *summary, const char *expected)
{
    Strings faults = {0};
    const char *sha256;
    if (!wheel_verify(summary, expected, &faults, &sha256))
        return false;
    json_set_text(result(), "sha256", sha256);
    json_set_flag(result(), "verified", !faults.count);
    json_set_strings(result(), "mismatches", faults);
    if (!faults.count) {
        print("Verified  every byte; SHA-256 %s", sha256);
        return true;
    }
    size_t more = faults.count - SMALLER(faults.count, MAX_FAULTS_SHOWN);
    faults.count -= more;
    return fail(STATUS_REFUSED, "%s: %s%s", summary->wheel->name.file, join(faults, "\n  "),
                more ? format("\n  and %zu more", more) : "");
}

static bool inspect_one(const char *operand)
{
    const char *sha256;
    const Wheel *wheel = open_wheel_operand(operand, &sha256);
    LibraryDepth depth = flag(OPTION_LIBRARIES) ? LIBRARIES_ALL
                         : flag(OPTION_VERIFY)  ? LIBRARIES_IF_SMALL
                                                : LIBRARIES_IF_LOCAL;
    const Summary *summary = wheel ? summary_read(wheel, depth) : NULL;
    if (!summary)
        return false;
    show_basics(summary);
    show_kernels(summary);
    show_cudnn(summary);
    bool ok = show_fit(summary) && (!flag(OPTION_VERIFY) || verify(summary, sha256));
    source_close(wheel->zip->source);
    return ok;
}

bool inspect_command(Strings wheels)
{
    defer_interruptions();
    EACH(const char *, operand, wheels) {
        if (operand != wheels.items) {
            emit_result();
            print("%s", "");
        }
        if (!inspect_one(*operand))
            return false;
    }
    return true;
}
