#include "resolver/refusal.h"

#define MAX_GROUPS 64
#define MAX_NAMES 12

static size_t count_reasons(const Build *build)
{
    // What the index lacks is beside the point once the build would not fit anyway.
    size_t count = 0;
    EACH(const Reason, reason, build->reasons)
        count += reason->code < REASON_ABSENT &&
                 (reason == build->reasons.items || reason->code != reason[-1].code);
    return count;
}

// Among the builds that were asked for, the one that comes closest.
static const Build *nearest_miss(Builds builds)
{
    const Build *nearest = NULL;
    EACH(Build *, build, builds)
        if (!has_reason(*build, REASON_PIN) && !has_reason(*build, REASON_BACKEND) &&
            count_reasons(*build) && (!nearest || count_reasons(*build) < count_reasons(nearest)))
            nearest = *build;
    return nearest;
}

static const char *remedy_for(const Build *build, const Reason *reason)
{
    switch (reason->code) {
    case REASON_PIN:
        return format("ask for torch==%s", build->version->public);
    case REASON_BACKEND:
        return format("use --backend %s", build->backend);
    case REASON_COMPANION:
        return "leave out, or unpin, the companion";
    case REASON_DEPENDENT:
        return format("--replace installs it, although %s", reason->text);
    default:
        return reason->need ? format("it needs %s", reason->need) : NULL;
    }
}

static void append_remedies(Buffer *text, const Plan *plan)
{
    // Judged by the records, since only some folders of the index were read.
    Builds builds = recorded_builds(&plan->target);
    EACH(Build *, build, builds)
        EACH(Build *, seen, plan->builds)
            if ((*seen)->examined && (*seen)->record == (*build)->record)
                *build = *seen;
    judge_all(builds, &plan->target, &plan->wants);
    unsigned offered = 0;
    for (int listed_only = 1; listed_only >= 0; listed_only--)
        EACH(Build *, build, listed_only ? plan->builds : builds) {
            const Reason *reason = (*build)->reasons.items;
            if (count_reasons(*build) != 1 || LAST((*build)->reasons).code != reason->code ||
                (offered & 1U << reason->code) || !remedy_for(*build, reason))
                continue;
            offered |= 1U << reason->code;
            append(text, "\n  torch %s would work: %s", build_text(*build),
                   remedy_for(*build, reason));
        }
}

static const char *best_text(const Plan *plan, Gpus gpus, Driver driver)
{
    Target alone = target_with(&plan->target, gpus, driver);
    const Build *best = best_if(plan->builds, &alone, &plan->wants);
    return best ? format("torch %s", build_text(best)) : "no build";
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
        append(&kind, "%d %d", alone.reach.family, alone.reach.toolkit);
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
    return wanted.count ? format(" matches %s", join(wanted, " with ")) : " exists";
}

void refuse_no_fit(const Plan *plan)
{
    const Target *target = &plan->target;
    const Build *nearest = nearest_miss(plan->builds);
    Buffer text = {0};
    if (nearest)
        append(&text, "no torch build fits %s\n  The nearest is %s: %s", target_text(target),
               build_text(nearest), nearest->reasons.items[0].text);
    else
        append(&text, "no torch build for %s%s", platform_text(target->python->abi.platform),
               wanted_text(plan));
    append_remedies(&text, plan);
    if (target->machines.count > 1)
        append_groups(&text, plan);
    else if (target->gpus.count > 1)
        append_each_gpu(&text, plan);
    EACH(const Gpu, gpu, target->gpus)
        if (capability_record(gpu->capability) && capability_record(gpu->capability)->jetson)
            append(&text, "\n  For a Jetson that no official build serves, use NVIDIA's wheels for "
                          "your JetPack");
    if (target->gpus.count)
        append(&text, "\n  --cpu installs the CPU build");
    set_error(STATUS_NO_FIT, "%s", buffer_text(&text));
}

// One line for each run of drivers that get the same build, newest first.
static void append_driver_ranges(Buffer *text, const Plan *plan)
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
    while (lines.count)
        append(text, "%s", lines.items[--lines.count]);
}

void refuse_unknown_target(const Plan *plan)
{
    Buffer text = {0};
    if (plan->target.kind == TARGET_NO_DRIVER) {
        append(&text,
               "the build for %s depends on the driver, and none is here to ask. Add --driver "
               "VERSION:",
               gpus_text(plan->target.gpus));
        append_driver_ranges(&text, plan);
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
        append(&text, "\n  --cpu                           the CPU build\n  --or-cpu               "
                      "         the CPU build where no GPU is seen");
    }
    set_error(STATUS_NO_FIT, "%s", buffer_text(&text));
}
