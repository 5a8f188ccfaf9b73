#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "resolver/companions.h"

#define MAX_RIVALS 8

static const char *merits_of(const Build *build, const Target *target)
{
    Strings parts = {0}, kernels = {0};
    EACH(const Gpu, gpu, target->gpus)
        if (kernel_for(build->kernels, gpu->capability, build->cuda))
            strings_add(&kernels,
                        kernel_name(kernel_for(build->kernels, gpu->capability, build->cuda)));
    if (build->kernels.count)
        PUSH(parts, format("%s kernels",
                           join(kernels.count ? kernels : kernel_names(build->kernels), " ")));
    Strings cudnn = split(build->cudnn, ".");
    cudnn.count = SMALLER(cudnn.count, 3);
    if (cudnn.count)
        PUSH(parts, format("cuDNN %s", join(cudnn, ".")));
    const char *floor = driver_needed(build, target);
    if (floor)
        PUSH(parts, format("needs driver %s", floor));
    return parts.count                   ? join(parts, ", ")
           : same(build->backend, "cpu") ? "runs on any CPU"
                                         : "the newest of this backend";
}

static int compare_for_display(const void *left, const void *right)
{
    const Build *a = *(Build *const *)left, *b = *(Build *const *)right;
    int order = version_compare(b->version, a->version);
    return order                ? order
           : a->cuda != b->cuda ? ORDER(b->cuda, a->cuda)
                                : strcmp(b->backend, a->backend);
}

// A rival is no older than the choice, and lost for a reason that the user did not choose.
static bool is_rival(const Build *build, const Build *choice)
{
    return build == choice ||
           (!has_reason(build, REASON_PIN) && !has_reason(build, REASON_BACKEND) &&
            (!choice || version_compare(build->version, choice->version) >= 0));
}

static void print_sources(const Build *build)
{
    if (build->kernels_from)
        print("%18s kernels %s: from the wheel's %s", "", kernels_text(build->kernels),
              build->kernels_from);
    if (build->record)
        print("%18s %s: %s", "", build->examined ? "proposed by the records" : "from the records",
              build->record->source);
    else
        print("%18s not in the records; found on the index", "");
}

static void print_builds(const Plan *plan)
{
    const Build *choice = plan->choice;
    Builds shown = {0};
    EACH(Build *, build, plan->builds)
        if (flag(OPTION_VERBOSE) || is_rival(*build, choice))
            PUSH(shown, *build);
    SORT(shown, compare_for_display);
    size_t hidden = 0;
    for (size_t i = 0; i < shown.count; i++) {
        const Build *build = shown.items[i];
        bool is_choice = choice && build == choice;
        // The newest few say why not the latest; the last few are the choice's neighbours.
        if (!flag(OPTION_VERBOSE) && !is_choice && i >= MAX_RIVALS / 2 &&
            i + MAX_RIVALS / 2 < shown.count) {
            hidden++;
            continue;
        }
        if (hidden)
            print("  ... %zu more; -v shows all", hidden);
        hidden = 0;
        print("%c %-7s %-6s %s", is_choice ? '>' : ' ', build->version->public,
              *build->backend ? build->backend : "?",
              is_choice              ? merits_of(build, &plan->target)
              : build->reasons.count ? build->reasons.items[0].text
              : choice               ? outranked_text(build, choice)
                                     : "fits, but was not taken");
        if (flag(OPTION_VERBOSE))
            print_sources(build);
    }
}

static void print_pip_command(const Plan *plan, const Sources *sources)
{
    const Build *choice = plan->choice;
    Strings pins = {0};
    EACH(const Pick, pick, plan->picks)
        if (is_torch_family(pick->name))
            PUSH(pins, format("%s==%s", pick->name, pick->version->text));
    if (!plan->picks.count) {
        bool labelled = !starts_with(plan->target.python->abi.platform, "macos");
        PUSH(pins, format("torch==%s", labelled ? build_text(choice) : choice->version->public));
        EACH(const Requirement, spec, plan->wants.specs)
            if (is_companion(spec->name) && recorded_companion(choice, spec))
                PUSH(pins, format("%s==%s", spec->name, recorded_companion(choice, spec)));
    }
    const char *index = build_index_url(choice, sources);
    print("With pip: pip install %s %s %s", join(pins, " "), index ? "--index-url" : "--find-links",
          shell_quote(index ? index : choice->link->page));
}

static const char *verdict_of(const Plan *plan)
{
    const Target *target = &plan->target;
    bool pinned = target->backend && target->gpus.count, newer_fits = false;
    EACH(const Requirement, spec, plan->wants.specs)
        pinned |= spec->specifier.count > 0;
    const char *where = "";
    EACH(Build *, build, plan->builds) {
        if (version_compare((*build)->version, plan->choice->version) <= 0)
            continue;
        newer_fits |= !(*build)->reasons.count;
        if ((*build)->reasons.count == 1 && has_reason(*build, REASON_ABSENT))
            where = " on the index";
    }
    if (target->kind == TARGET_BACKEND)
        return format("the newest %s build%s%s", target->backend, where,
                      pinned ? " that matches" : "");
    return format("the %s build%s that %sruns here", newer_fits ? "best" : "newest", where,
                  pinned ? "matches and " : "");
}

static void print_explanation(const Plan *plan, const Sources *sources)
{
    print("%s\n", target_text(&plan->target));
    print_answer("torch %s is %s.", build_text(plan->choice), verdict_of(plan));
    print("%s", "");
    print_builds(plan);
    print("%s", "");
    EACH(const char *, warning, plan->warnings)
        print("%s.", *warning);
    EACH(const char *, note, plan->notes)
        if (!strings_have(plan->rival_notes, *note))
            print("%s.", *note);
    print_pip_command(plan, sources);
}

bool explain_command(Strings specs)
{
    Order order;
    Plan plan;
    const Sources *sources;
    if (!setup_order(specs, &order) || !(sources = setup_sources(order.target->python, NULL)))
        return false;
    bool has_records = same(sources->channel, "stable");
    order.sources = sources->offline && has_records && !flag(OPTION_FIND_LINKS) ? NULL : sources;
    bool ok = plan_make(&order, &plan);
    if (!ok && last_error()->status == STATUS_NETWORK && has_records && !sources->offline) {
        report(LEVEL_WARNING,
               "answering from the records of %s alone, and `install` would stop: %s", records_date,
               last_error()->message);
        order.sources = NULL;
        ok = plan_make(&order, &plan);
    }
    if (flag(OPTION_JSON))
        plan_to_result(&plan, sources);
    else if (ok)
        print_explanation(&plan, sources);
    else if (flag(OPTION_VERBOSE))
        print_builds(&plan);
    return ok;
}
