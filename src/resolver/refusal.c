#include "resolver/refusal.h"

#include "resolver/companions.h"

#include <stdlib.h>

#define MAX_GROUPS 64
#define MAX_NAMES 12
#define LARGE_CHANGE 100000

static bool is_about_gpu(ReasonCode code)
{
    return code == REASON_KERNELS || code == REASON_CUDNN;
}

// How many things would have to change for the build to fit.
static int count_blockers(const Build *build)
{
    unsigned seen = 0;
    int count = 0;
    // What the index lacks is beside the point once the build would not fit anyway.
    EACH(const Reason, reason, build->reasons) {
        unsigned bit = 1U << (is_about_gpu(reason->code) ? REASON_KERNELS : reason->code);
        count += reason->code < REASON_ABSENT && !(seen & bit);
        seen |= bit;
    }
    return count;
}

// A GPU is harder to change than a driver or a Python. Ties go to a build that can be had.
static int distance_from_fitting(const Build *build)
{
    return 4 * count_blockers(build) + 2 * is_about_gpu(build->reasons.items[0].code) +
           (LAST(build->reasons).code >= REASON_ABSENT);
}

// Among the builds that were asked for, the one that comes closest.
static const Build *nearest_miss(Builds builds)
{
    const Build *nearest = NULL;
    EACH(Build *, build, builds)
        if (!has_reason(*build, REASON_PIN) && !has_reason(*build, REASON_BACKEND) &&
            count_blockers(*build) &&
            (!nearest || distance_from_fitting(*build) < distance_from_fitting(nearest)))
            nearest = *build;
    return nearest;
}

// The version that the SPECs name for torch, or NULL.
static const Version *named_version(const Plan *plan)
{
    EACH(const Requirement, spec, plan->wants.specs)
        if (same(spec->name, "torch") && spec->specifier.count)
            return spec->specifier.items[0].version;
    return NULL;
}

static int series_number(const Version *version)
{
    uint64_t minor = version->release.count > 1 ? version->release.items[1] : 0;
    return (int)(SMALLER(version->release.items[0], 99) * 100 + SMALLER(minor, 99));
}

// Comparable only between builds with the same one blocker.
static int size_of_change(const Build *build, const Plan *plan)
{
    const BuildRecord *record = build->record;
    const char *driver = driver_needed(build, &plan->target);
    const Version *named = named_version(plan);
    int python = plan->target.python->abi.minor;
    if (!record || build->defects.count)
        return LARGE_CHANGE;
    switch (build->reasons.items[0].code) {
    case REASON_DRIVER:
        return driver ? (int)strtol(driver, NULL, 10) : LARGE_CHANGE;
    case REASON_GLIBC:
        return record->glibc;
    case REASON_PYTHON:
        return LARGER(record->python_min - python, python - record->python_max);
    case REASON_PIN:
        return named ? abs(series_number(named) - series_number(build->version)) : 0;
    default:
        return 0;
    }
}

static const char *companion_remedy(const Build *build, const Plan *plan)
{
    Strings changes = {0};
    EACH(const Requirement, spec, plan->wants.specs) {
        if (!is_companion(spec->name) || recorded_companion(build, spec))
            continue;
        const char *version = recorded_companion(build, &(Requirement){.name = spec->name});
        PUSH(changes, version ? format("ask for %s==%s", spec->name, version)
                              : format("leave out %s", spec->name));
    }
    return changes.count ? join(changes, " and ") : "leave out, or unpin, the companion";
}

static const char *remedy_for(const Build *build, const Plan *plan)
{
    const Reason *reason = build->reasons.items;
    switch (reason->code) {
    case REASON_PIN:
        return format("ask for torch==%s", build->version->public);
    case REASON_BACKEND:
        return format("use --backend %s", build->backend);
    case REASON_COMPANION:
        return companion_remedy(build, plan);
    case REASON_DEPENDENT:
        return format("--replace installs it, although %s", reason->text);
    default:
        return reason->need ? format("it needs %s", reason->need) : NULL;
    }
}

static void append_remedy(Buffer *text, const Build *build, const Plan *plan)
{
    append(text, "\n  torch %s would work: %s", build_text(build), remedy_for(build, plan));
}

// Offers the smallest change that lifts the blocker, and then the best build beyond it.
static bool append_remedies_for(Buffer *text, ReasonCode code, Builds builds, const Plan *plan)
{
    const Build *best = NULL, *easiest = NULL;
    EACH(Build *, build, builds) {
        if (count_blockers(*build) != 1 || (*build)->reasons.items[0].code != code ||
            LAST((*build)->reasons).code != code || !remedy_for(*build, plan))
            continue;
        best = best ? best : *build;
        if (!easiest || size_of_change(*build, plan) < size_of_change(easiest, plan))
            easiest = *build;
    }
    if (easiest)
        append_remedy(text, easiest, plan);
    if (best != easiest)
        append_remedy(text, best, plan);
    return best;
}

static void append_remedies(Buffer *text, const Plan *plan)
{
    // Only some folders of the index were read, so the records may know of more.
    Builds recorded = recorded_builds(&plan->target);
    EACH(Build *, build, recorded)
        EACH(Build *, seen, plan->builds)
            if ((*seen)->examined && (*seen)->record == (*build)->record)
                *build = *seen;
    judge_all(recorded, &plan->target, &plan->wants);
    const Version *named = named_version(plan);
    if (named && is_backend_name(named->local) && !plan->target.backend &&
        !target_takes_backend(&plan->target, named->local) &&
        (!plan->target.gpus.count || same(named->local, "cpu")))
        append(text, "\n  For the %s build, add %s", named->local,
               same(named->local, "cpu") ? "--cpu" : format("--backend %s", named->local));
    for (ReasonCode code = REASON_DRIVER; code < REASON_ABSENT; code++)
        if (!append_remedies_for(text, code, plan->builds, plan))
            append_remedies_for(text, code, recorded, plan);
}

static const Build *best_for(const Plan *plan, Gpus gpus, Driver driver)
{
    Target alone = target_with(&plan->target, gpus, driver);
    return best_if(plan->builds, &alone, &plan->wants);
}

static const char *best_text(const Plan *plan, Gpus gpus, Driver driver)
{
    const Build *best = best_for(plan, gpus, driver);
    return best ? format("torch %s", build_text(best)) : "no build";
}

// For "5.0+": the widest such range that one build covers.
static void append_narrower_range(Buffer *text, const Plan *plan)
{
    Gpus gpus = plan->target.gpus;
    while (--gpus.count) {
        const Build *best =
            best_for(plan, (Gpus){++gpus.items, gpus.count, 0}, plan->target.driver);
        if (best) {
            append(text, "\n  --gpu %s+ gets torch %s", capability_text(gpus.items->capability),
                   build_text(best));
            return;
        }
    }
}

static void append_each_gpu(Buffer *text, const Plan *plan)
{
    const Target *target = &plan->target;
    EACH(Gpu, gpu, target->gpus) {
        if (gpu->is_implied)
            continue;
        Strings uuids = {0};
        EACH(const Gpu, device, target->machines.items[0].gpus)
            if (device->capability == gpu->capability && *device->uuid)
                PUSH(uuids, device->uuid);
        append(text, "\n  %s alone gets %s%s%s", gpu_text(gpu),
               best_text(plan, (Gpus){gpu, 1, 1}, target->driver),
               uuids.count ? ", with CUDA_VISIBLE_DEVICES=" : "", join(uuids, ","));
    }
    if (LAST(target->gpus).is_implied)
        append_narrower_range(text, plan);
}

typedef struct {
    const char *build;
    Strings hosts;
} Group;

static void append_groups(Buffer *text, const Plan *plan)
{
    Map build_by_kind = {0};
    LIST(Group) groups = {0};
    EACH(const Machine, machine, plan->target.machines) {
        Target alone = target_with(&plan->target, machine->gpus, machine->driver);
        Buffer kind = {0};
        append(&kind, "%d %d %d", alone.reach.family, alone.reach.toolkit, alone.reach.branch);
        EACH(const Gpu, gpu, alone.gpus)
            append(&kind, " %d", gpu->capability);
        const char *key = buffer_text(&kind), *build = map_get(&build_by_kind, key);
        if (!machine->gpus.count || (!build && build_by_kind.count == MAX_GROUPS))
            continue;
        if (!build)
            map_put(&build_by_kind, key, build = best_text(plan, machine->gpus, machine->driver));
        size_t index = 0;
        while (index < groups.count && !same(groups.items[index].build, build))
            index++;
        if (index == groups.count)
            PUSH(groups, (Group){build, {0}});
        PUSH(groups.items[index].hosts,
             *machine->hostname ? machine->hostname : gpus_text(machine->gpus));
    }
    EACH(Group, group, groups) {
        size_t more = group->hosts.count - SMALLER(group->hosts.count, MAX_NAMES);
        group->hosts.count -= more;
        append(text, "\n  %s for %s%s", group->build, join(group->hosts, ", "),
               more ? format(" and %zu more", more) : "");
    }
}

static const char *wanted_text(const Plan *plan)
{
    Strings wanted = {0};
    EACH(const Requirement, spec, plan->wants.specs)
        if (spec->specifier.count)
            PUSH(wanted, requirement_text(spec));
    if (plan->target.backend)
        PUSH(wanted, format("--backend %s", plan->target.backend));
    return wanted.count              ? format(" matches %s", join(wanted, " with "))
           : plan->target.gpus.count ? " runs on NVIDIA GPUs"
                                     : " exists";
}

static bool each_gpu_fits_alone(const Plan *plan)
{
    EACH(Gpu, gpu, plan->target.gpus)
        if (!best_for(plan, (Gpus){gpu, 1, 1}, plan->target.driver))
            return false;
    return plan->target.gpus.count > 1;
}

static const char *blocker_text(const Build *nearest, const Plan *plan)
{
    const Reason *reason = nearest->reasons.items;
    const Target *target = &plan->target;
    if (is_about_gpu(reason->code) && each_gpu_fits_alone(plan))
        return format("No one build serves every GPU from %s to %s",
                      capability_text(target->gpus.items[0].capability),
                      capability_text(LAST(target->gpus).capability));
    // The remedies name the builds and what they need.
    if (count_blockers(nearest) == 1 && reason->need) {
        if (reason->code == REASON_DRIVER)
            return "The driver is too old";
        if (reason->code == REASON_GLIBC)
            return format("glibc 2.%d is too old", target->python->abi.glibc);
        if (reason->code == REASON_PYTHON)
            return format("No build that would run has a wheel for Python %s",
                          abi_python_text(&target->python->abi));
    }
    Strings texts = {0};
    EACH(const Reason, each, nearest->reasons)
        if (each->code < REASON_ABSENT && (each == reason || each->code != REASON_CUDNN))
            PUSH(texts, each->text);
    return format("The nearest is %s: %s", build_text(nearest), join(texts, "; "));
}

static bool cpu_build_fits(const Plan *plan)
{
    Target cpu = {.kind = TARGET_CPU, .python = plan->target.python};
    return best_if(recorded_builds(&cpu), &cpu, &plan->wants);
}

void refuse_no_fit(const Plan *plan)
{
    const Target *target = &plan->target;
    const Build *nearest = nearest_miss(plan->builds);
    Buffer text = {0};
    if (nearest)
        append(&text, "no torch build fits %s\n  %s", target_text(target),
               blocker_text(nearest, plan));
    else
        append(&text, "no torch build for %s%s", platform_text(target->python->abi.platform),
               wanted_text(plan));
    // A conflict among dependencies may well hold for the builds that were not solved, too.
    if (!nearest || !has_reason(nearest, REASON_DEPENDENCIES))
        append_remedies(&text, plan);
    if (target->machines.count > 1)
        append_groups(&text, plan);
    else if (target->gpus.count > 1)
        append_each_gpu(&text, plan);
    EACH(const Gpu, gpu, target->gpus)
        if (capability_record(gpu->capability) && capability_record(gpu->capability)->jetson)
            append(&text, "\n  For a Jetson that no official build serves, use NVIDIA's wheels for "
                          "your JetPack");
    if (target->gpus.count && cpu_build_fits(plan))
        append(&text, "\n  --cpu installs the CPU build");
    set_error(STATUS_NO_FIT, "%s", buffer_text(&text));
}

// One line for each run of drivers that get the same build, newest first.
static bool append_driver_ranges(Buffer *text, const Plan *plan)
{
    bool windows = starts_with(plan->target.python->abi.platform, "windows");
    Strings drivers = {0};
    EACH(const FamilyRecord, family, family_records)
        PUSH(drivers, driver_floor(family->major * 100, windows));
    EACH(const Gpu, gpu, plan->target.gpus)
        if (capability_record(gpu->capability) && capability_record(gpu->capability)->first_branch)
            PUSH(drivers, format("%d", capability_record(gpu->capability)->first_branch));
    SORT(drivers, compare_strings);
    Strings lines = {0};
    const char *previous = "no build";
    EACH(const char *, driver, drivers) {
        const char *best = best_text(plan, plan->target.gpus, (Driver){*driver, 0, windows});
        if (!same(best, previous))
            PUSH(lines, format("\n  driver %s or newer gets %s", *driver, previous = best));
    }
    if (!lines.count)
        return false;
    while (lines.count)
        append(text, "%s", lines.items[--lines.count]);
    return true;
}

void refuse_unknown_target(const Plan *plan)
{
    Buffer text = {0};
    if (plan->target.kind == TARGET_NO_DRIVER) {
        append(&text,
               "the build for %s depends on the driver, and none is here to ask. Add --driver "
               "VERSION:",
               gpus_text(plan->target.gpus));
        if (!append_driver_ranges(&text, plan)) {
            // No driver would help, so the blocker is something else.
            Plan judged = *plan;
            judge_all(judged.builds, &judged.target, &judged.wants);
            refuse_no_fit(&judged);
            return;
        }
    } else {
        const char *backend = NULL;
        EACH(const BuildRecord, record, build_records)
            backend = !backend && record->is_default ? record->backend : backend;
        append(&text,
               "the target is unknown: %s. Say what torch must run on:", plan->target.unknown);
        // Beside an AMD or Intel card, the reason already names the backend that would serve.
        if (!strstr(plan->target.unknown, "(PCI "))
            append(&text,
                   "\n  --gpu 'RTX 4090' --driver 580   that GPU and driver\n  --backend %-21s one "
                   "build, whatever the GPU",
                   backend);
        append(&text, "\n  %-31s the CPU build", "--cpu");
        append(&text, "\n  %-31s the CPU build where no GPU is seen", "--or-cpu");
    }
    set_error(STATUS_NO_FIT, "%s", buffer_text(&text));
}
