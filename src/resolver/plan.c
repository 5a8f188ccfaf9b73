#include "resolver/plan.h"

#include "resolver/choose.h"
#include "resolver/installed.h"
#include "resolver/refusal.h"

// Triton, which torch.compile uses, refuses older GPUs.
#define OLDEST_COMPILED_GPU 70

static bool has_spec(Requirements specs, const char *name)
{
    EACH(const Requirement, spec, specs)
        if (same(spec->name, name))
            return true;
    return false;
}

static Wants wants_of(const Order *order)
{
    Wants wants = {.trust_index = order->sources};
    EACH(const Requirement, spec, order->specs)
        PUSH(wants.specs, *spec);
    EACH(const Package *, package, order->environment->packages)
        if (is_companion((*package)->name) && !has_spec(wants.specs, (*package)->name))
            PUSH(wants.specs, requirement_from((*package)->name));
    EACH(const Limit, constraint, order->constraints) {
        if (same(constraint->requirement.name, "torch"))
            PUSH(wants.specs, constraint->requirement);
        else
            PUSH(wants.limits, *constraint);
    }
    return wants;
}

static void add_dependents(const Order *order, const Plan *plan, Wants *wants)
{
    Limits limits = dependent_limits(order->environment);
    EACH(const Limit, limit, limits)
        PUSH(wants->limits, *limit);
    // An extension for another CUDA is broken already, and holds nothing back.
    Extensions extensions =
        plan->installed ? torch_extensions(order->environment) : (Extensions){0};
    EACH(const Extension, extension, extensions)
        if (plan->installed &&
            (!extension->cuda_major || extension->cuda_major == plan->installed->cuda / 100))
            PUSH(wants->extensions, *extension);
}

static void warn_of_breakage(const Order *order, Plan *plan)
{
    Wants wants = {.installed = plan->wants.installed};
    add_dependents(order, plan, &wants);
    Build choice = *plan->choice;
    judge(&choice, &plan->target, &wants);
    EACH(const Reason, reason, choice.reasons)
        if (reason->code == REASON_DEPENDENT)
            PUSH(plan->warnings, format("this breaks an installed package: %s", reason->text));
    EACH(const Limit, limit, wants.limits)
        EACH(const Pick, pick, plan->picks)
            if (pick != plan->picks.items && same(pick->name, limit->requirement.name) &&
                !specifier_allows(limit->requirement.specifier, pick->version))
                PUSH(plan->warnings, format("this breaks an installed package: %s requires %s",
                                            limit->from, requirement_text(&limit->requirement)));
}

static bool is_unknown(const Target *target)
{
    return target->kind == TARGET_UNKNOWN || target->kind == TARGET_NO_DRIVER;
}

static bool has_curable_defect(const Order *order, const Plan *plan)
{
    if (!plan->installed->defects.count)
        return false;
    Wants wants = plan->wants;
    add_dependents(order, plan, &wants);
    const Build *best = best_if(recorded_builds(&plan->target), &plan->target, &wants);
    return best && !best->defects.count;
}

// Leaves the choice unset where the installed build cannot be completed.
static bool keep_installed(const Order *order, Plan *plan)
{
    const Package *torch = environment_find(order->environment, "torch");
    Pick pick = {"torch", torch->version, NULL, torch, torch->metadata};
    Wants own = plan->wants;
    Limits limits = order->replace ? (Limits){0} : dependent_limits(order->environment);
    EACH(const Limit, limit, limits)
        PUSH(plan->wants.limits, *limit);
    bool ok = complete_build(order, plan, plan->installed, pick);
    plan->wants = own;
    if (ok && has_reason(plan->installed, REASON_UNREACHABLE))
        return fail(STATUS_NETWORK, "%s", LAST(plan->installed->reasons).text);
    plan->choice = ok && !plan->installed->findings.count ? plan->installed : NULL;
    return ok;
}

static bool keep_foreign(const Order *order, Plan *plan, const char *kind)
{
    const Build *build = plan->installed;
    const Package *torch = environment_find(order->environment, "torch");
    const char *obstacle = build->reasons.count ? build->reasons.items[0].text
                           : order->upgrade     ? "--upgrade would replace it"
                                                : NULL;
    EACH(const Requirement, spec, order->specs) {
        const Package *present = environment_find(order->environment, spec->name);
        if (!obstacle && !same(spec->name, "torch") &&
            (!present || !specifier_allows(spec->specifier, present->version)))
            obstacle = format("no official %s is known to go with it", requirement_text(spec));
    }
    if (obstacle)
        return fail(STATUS_NO_FIT, "the installed %s is %s, and %s\n  %s", package_text(torch),
                    kind, obstacle,
                    package_is_conda(torch)
                        ? "To replace it, first run: conda remove --force pytorch"
                        : "--replace puts an official build in its place");
    plan->choice = plan->installed;
    PUSH(plan->picks, (Pick){"torch", torch->version, NULL, torch, torch->metadata});
    PUSH(plan->notes, format("The installed torch is %s, and is left alone", kind));
    return true;
}

static bool consider_installed(const Order *order, Plan *plan)
{
    Build *build = plan->installed;
    const char *kind = foreign_kind(order->environment, build);
    judge(build, &plan->target, &plan->wants);
    // ROCm and XPU builds are official, so their companions and dependencies can be completed.
    bool completable = !kind || (!build->cuda && !same(build->backend, "cpu") &&
                                 !same(kind, "conda's") && *build->backend);
    bool unchanged =
        !build->reasons.count && !order->upgrade && !strings_have(order->damaged, "torch");
    if (kind && !order->replace && !(completable && !build->reasons.count && !order->upgrade))
        return keep_foreign(order, plan, kind);
    if (completable && unchanged && !has_curable_defect(order, plan))
        return keep_installed(order, plan);
    return true;
}

static bool is_gpu_build(const Build *build)
{
    return build && *build->backend && !same(build->backend, "cpu");
}

static void fall_back_to_cpu(Plan *plan, const char *why)
{
    plan->target = (Target){.kind = TARGET_NO_GPU, .python = plan->target.python};
    PUSH(plan->notes, format("Taking the CPU build under --or-cpu, because %s", why));
}

// Where a GPU build is installed and nothing says that it is wrong, its backend is the target.
static bool settle_unknown_target(const Order *order, Plan *plan)
{
    const Build *installed = plan->installed;
    if (installed && *installed->backend && !has_reason(installed, REASON_PIN) && !order->upgrade &&
        (strings_have(order->damaged, "torch") || is_gpu_build(installed)) &&
        !installed->findings.count && !order->replace) {
        plan->target.backend = installed->backend;
        plan->target.kind = is_gpu_build(installed) ? TARGET_BACKEND : TARGET_CPU;
        return true;
    }
    if (plan->target.or_cpu && !is_gpu_build(installed)) {
        fall_back_to_cpu(plan, plan->target.unknown && !plan->target.gpus.count
                                   ? plan->target.unknown
                                   : "the driver is unknown");
        return true;
    }
    plan->builds = plan->target.gpus.count ? recorded_builds(&plan->target) : (Builds){0};
    refuse_unknown_target(plan);
    if (plan->target.or_cpu)
        set_error_context("--or-cpu never replaces a GPU build such as the installed %s",
                          build_text(installed));
    plan->builds.count = 0;
    return false;
}

static bool choose_anew(const Order *order, Plan *plan)
{
    if (is_unknown(&plan->target) && !settle_unknown_target(order, plan))
        return false;
    // A repair on a machine without a GPU must not swap a GPU build for the CPU one.
    if (plan->target.kind == TARGET_NO_GPU && is_gpu_build(plan->installed) &&
        !plan->installed->reasons.count && strings_have(order->damaged, "torch"))
        plan->target = (Target){.kind = TARGET_BACKEND,
                                .backend = plan->installed->backend,
                                .python = plan->target.python};
    if (!order->replace)
        add_dependents(order, plan, &plan->wants);
    if (!choose_build(order, plan))
        return false;
    if (!plan->choice && plan->target.or_cpu && plan->target.gpus.count &&
        !is_gpu_build(plan->installed)) {
        fall_back_to_cpu(plan, format("no build fits %s", gpus_text(plan->target.gpus)));
        if (!choose_build(order, plan))
            return false;
    }
    if (!plan->choice)
        refuse_no_fit(plan);
    else if (order->replace)
        warn_of_breakage(order, plan);
    return plan->choice;
}

static void add_notes(Plan *plan, TargetKind asked)
{
    const Target *target = &plan->target;
    const Build *choice = plan->choice;
    if (asked == TARGET_NO_GPU && same(choice->backend, "cpu"))
        PUSH(plan->notes, "This machine has no NVIDIA GPU, so it gets the CPU build");
    if (is_unknown(target))
        PUSH(plan->notes, format("The target is unknown, so torch %s stays unproven on any GPU",
                                 build_text(choice)));
    if (choice->cuda && choice->link && target_takes_backend(target, "cpu"))
        PUSH(plan->notes,
             "This CUDA build runs on a CPU too, but downloads about 3 GB more than the CPU build");
    if (target->kind == TARGET_BACKEND && choice->cuda && choice->kernels.count) {
        const char *floor = driver_needed(choice, target);
        PUSH(plan->notes, format("It covers GPUs of capability %s, on %s",
                                 join(kernels_coverage(choice->kernels, choice->cuda), ", "),
                                 floor ? format("driver %s or newer", floor)
                                       : format("a CUDA %d driver", choice->cuda / 100)));
    }
    if (choice->cuda && target->gpus.count &&
        target->gpus.items[0].capability < OLDEST_COMPILED_GPU)
        PUSH(plan->notes,
             format("torch.compile needs %s or newer, so it will not work on %s",
                    capability_text(OLDEST_COMPILED_GPU),
                    target->gpus.count > 1 ? gpu_text(target->gpus.items) : "this GPU"));
}

static void add_warnings(Plan *plan)
{
    const Target *target = &plan->target;
    const Build *choice = plan->choice;
    EACH(const Pick, pick, plan->picks)
        if (pick->link && pick->link->yanked)
            PUSH(plan->warnings,
                 format("%s %s is yanked from its index, and taken only because it is pinned",
                        pick->name, pick->version->text));
    EACH(const char *, defect, choice->defects)
        PUSH(plan->warnings,
             format("torch %s is the best that fits, but %s", build_text(choice), *defect));
    EACH(const Gpu, gpu, target->gpus) {
        const CapabilityRecord *record = capability_record(gpu->capability);
        if (record && record->last_branch && target->is_described &&
            target->reach.branch > record->last_branch + 4)
            PUSH(plan->warnings, format("drivers after branch %d do not drive %s",
                                        record->last_branch, gpu_text(gpu)));
    }
}

bool plan_make(const Order *order, Plan *plan)
{
    *plan = (Plan){.target = *order->target,
                   .wants = wants_of(order),
                   .installed = installed_build(order->environment)};
    if (plan->installed) {
        plan->wants.installed = plan->installed->version;
        plan->wants.prefer_installed = !order->upgrade;
        if (!consider_installed(order, plan))
            return false;
    }
    if (!plan->choice && !choose_anew(order, plan))
        return false;
    add_notes(plan, order->target->kind);
    add_warnings(plan);
    return find_leaving(order, plan);
}

bool plan_changes_anything(const Plan *plan)
{
    EACH(const Pick, pick, plan->picks)
        if (pick->link)
            return true;
    return plan->leaving.count;
}

const Build *plan_runner_up(const Plan *plan)
{
    EACH(Build *, build, plan->builds)
        if (!(*build)->reasons.count && !same(build_text(*build), build_text(plan->choice)))
            return *build;
    return NULL;
}
