#include "resolver/choose.h"

#include "resolver/catalog.h"
#include "wheel/cudnn.h"

// Each costs about a megabyte.
#define MAX_EXAMINED 40
#define MAX_SECOND_LOOKS 3

static Problem *new_problem(const Order *order, const Plan *plan, const Build *build, Pick torch)
{
    // Background guesses may outlive this search, so they get a build that no longer changes.
    Problem problem = {order->sources,
                       order->environment,
                       allocate_copy(build, sizeof *build),
                       torch,
                       plan->wants.specs,
                       plan->wants.limits,
                       {0},
                       order->damaged};
    EACH(const Requirement, spec, plan->wants.specs)
        if (order->upgrade)
            PUSH(problem.upgraded, spec->name);
    return allocate_copy(&problem, sizeof problem);
}

static bool apply_cudnn(const Order *order, Build *build, const Pick *pick)
{
    const Evidence *evidence = pick->link ? order->sources->provider->evidence(pick->link)
                                          : package_evidence(pick->installed);
    if (!evidence)
        return false;
    build->cudnn = pick->version->public;
    build->cudnn_max = evidence->cudnn_max;
    if (pick->link && *evidence->cudnn &&
        !starts_with(format("%s.", build->cudnn), format("%s.", evidence->cudnn)))
        return fail(STATUS_REFUSED,
                    "%s: its cudnn_version.h says %s, but the wheel is pinned as %s",
                    pick->link->name.file, evidence->cudnn, build->cudnn);
    return true;
}

bool complete_build(const Order *order, Plan *plan, Build *build, Pick torch)
{
    Solution solution;
    if (!solve(new_problem(order, plan, build, torch), &solution))
        return false;
    plan->picks = solution.picks;
    if (solution.blocker)
        add_finding(build,
                    is_companion(solution.blocker) ? REASON_COMPANION
                    : solution.blocker_is_missing  ? REASON_UNREACHABLE
                                                   : REASON_DEPENDENCIES,
                    solution.explanation);
    // The installed package of the same version is the same file, whichever index it came from.
    EACH(Pick, pick, plan->picks) {
        const Package *present = environment_find(order->environment, pick->name);
        if (pick->link && present && !version_compare(present->version, pick->version) &&
            *pick->version->local && !strings_have(order->damaged, pick->name))
            *pick = (Pick){pick->name, pick->version, NULL, present, present->metadata};
        if (!solution.blocker && is_cudnn_package(pick->name) && !apply_cudnn(order, build, pick))
            return false;
    }
    judge(build, &plan->target, &plan->wants);
    return true;
}

// Nightlies of one release in one folder share their kernels, and there are sixty of them.
static void share_with_nightlies(const Plan *plan, const Build *examined)
{
    EACH(Build *, other, plan->builds)
        if (examined->version->has_dev && (*other)->version->has_dev && !(*other)->examined &&
            same((*other)->backend, examined->backend) && (*other)->version->release.count > 1 &&
            examined->version->release.count > 1 &&
            (*other)->version->release.items[1] == examined->version->release.items[1])
            (*other)->kernels = examined->kernels;
}

// For a release that the records lack, the general index's wheel tells which backend is the
// default.
static void find_default(const Order *order, const Plan *plan, const Build *build)
{
    size_t rivals = 0;
    EACH(Build *, other, plan->builds)
        rivals += !(*other)->reasons.count && !version_compare((*other)->version, build->version);
    Links listed = {0};
    if (build->record || !build->cuda || rivals < 2 ||
        !general_links(order->sources, "torch", &listed))
        return;
    listed = best_links(listed, plan->target.python);
    EACH(const Link *, link, listed) {
        const Evidence *evidence = version_compare((*link)->name.version, build->version)
                                       ? NULL
                                       : order->sources->provider->evidence(*link);
        EACH(Build *, other, plan->builds)
            if (evidence && !version_compare((*other)->version, build->version))
                (*other)->is_default = same((*other)->backend, evidence->backend);
    }
}

static bool read_wheel(const Order *order, Plan *plan, Build *build, Pick *torch)
{
    const Provider *provider = order->sources->provider;
    const Python *python = plan->target.python;
    speculate_evidence(order->sources, build->link);
    *torch = (Pick){"torch", build->link->name.version, build->link, NULL, NULL};
    // Where the records vouch for the build, its dependencies are fetched while its wheel is read.
    const Problem *likely =
        build->record && !build->examined ? new_problem(order, plan, build, *torch) : NULL;
    if (likely)
        speculate_requirements(likely, plan->wants.specs);
    if (!(torch->metadata = provider->metadata(build->link)))
        return false;
    if (likely)
        speculate_requirements(likely, requirements_of(torch, python, ""));
    const Evidence *evidence = provider->evidence(build->link);
    if (!evidence)
        return false;
    build_apply_evidence(build, evidence, python->abi.platform);
    if (!*build->folder && build->origin == FROM_LINKS)
        build->folder = build->backend;
    if (!specifier_allows(torch->metadata->requires_python, python->version))
        add_finding(build, REASON_PYTHON,
                    format("needs Python %s", specifier_text(torch->metadata->requires_python)));
    share_with_nightlies(plan, build);
    judge(build, &plan->target, &plan->wants);
    return true;
}

static bool examine(const Order *order, Plan *plan, Build *build)
{
    Pick torch;
    if (!read_wheel(order, plan, build, &torch))
        return false;
    if (!build->reasons.count)
        find_default(order, plan, build);
    return build->reasons.count || complete_build(order, plan, build, torch);
}

// Before giving up, let the likeliest wheels contradict the records.
static Build *deserving_second_look(Builds builds)
{
    EACH(Build *, build, builds)
        if ((*build)->link && !(*build)->examined && (*build)->reasons.count == 1 &&
            has_reason(*build, REASON_KERNELS) && (*build)->cuda)
            return *build;
    return NULL;
}

static bool search(const Order *order, Plan *plan)
{
    const Build *solved = NULL;
    for (int examined = 0, second_looks = 0;; examined++) {
        Build *best = first_fitting(plan->builds);
        if (best == solved && best) {
            plan->choice = best;
            return true;
        }
        if (!best &&
            (second_looks++ == MAX_SECOND_LOOKS || !(best = deserving_second_look(plan->builds))))
            return true;
        if (examined == MAX_EXAMINED)
            return fail(STATUS_NO_FIT,
                        "none of the first %d builds stood up to its own wheels; name a version or "
                        "a --backend",
                        MAX_EXAMINED);
        if (!examine(order, plan, best)) {
            if (last_error()->status != STATUS_NETWORK || !order->sources->offline)
                return false;
            add_finding(best, REASON_ABSENT, last_error()->message);
        }
        solved = best->reasons.count ? NULL : best;
        judge_all(plan->builds, &plan->target, &plan->wants);
    }
}

// The best build that would fit, if only its wheels could be had.
static const Build *best_missed(const Plan *plan, ReasonCode code)
{
    EACH(Build *, build, plan->builds) {
        if (plan->choice && *build == plan->choice)
            break;
        if ((*build)->reasons.count == 1 && (*build)->reasons.items[0].code >= code)
            return *build;
    }
    return NULL;
}

static bool refuse_missed(const Plan *plan, const Catalog *catalog, const Build *missed,
                          const Sources *sources)
{
    const char *cause = missed->examined                            ? missed->reasons.items[0].text
                        : catalog->unreachable && !sources->offline ? catalog->unreachable->message
                        : sources->offline
                            ? "neither --find-links nor the cache has it, and --offline is set"
                        : sources->torch_index ? format("%s/%s/ lacks it, or refuses this client",
                                                        sources->torch_index, missed->backend)
                                               : "--find-links lacks it";
    const char *offer =
        !plan->choice
            ? ""
            : format("\n  An older build, %s, can be had%s: ask for torch==%s",
                     build_text(plan->choice),
                     plan->choice->origin == FROM_GENERAL ? " from the general index" : "",
                     plan->choice->version->public);
    return fail(STATUS_NETWORK, "cannot get torch %s: %s%s", build_text(missed), cause, offer);
}

static void add_rival_note(Plan *plan, const char *note)
{
    PUSH(plan->notes, note);
    PUSH(plan->rival_notes, note);
}

// The user cannot foresee what only the wheels told against a newer torch.
static void note_passed_over(Plan *plan)
{
    EACH(Build *, each, plan->builds) {
        const Build *build = *each;
        if (build == plan->choice)
            return;
        if (build->examined && build->reasons.count &&
            version_compare(build->version, plan->choice->version) > 0) {
            add_rival_note(plan, format("Passing over torch %s: %s", build_text(build),
                                        build->reasons.items[0].text));
            return;
        }
    }
}

// Fails if it is the index's doing, and not the target's, that nothing was chosen.
static bool check_refusal(const Sources *sources, const Plan *plan, const Catalog *catalog)
{
    const Build *missed = best_missed(plan, REASON_UNREACHABLE);
    if (!missed && catalog->any_listed && !catalog->unreachable)
        EACH(Build *, build, plan->builds)
            if ((*build)->examined && !has_reason(*build, REASON_PIN))
                return true;
    if (missed || (missed = best_missed(plan, REASON_ABSENT)))
        return refuse_missed(plan, catalog, missed, sources);
    if (plan->builds.count)
        return true;
    if (catalog->unreachable)
        return fail_with(*catalog->unreachable);
    return same(sources->channel, "stable") ||
           fail(STATUS_NETWORK,
                "the index's %s channel lists no torch for this target, or refuses this client",
                sources->channel);
}

// An outage must never turn into an older torch without a word.
static bool check_choice(const Sources *sources, Plan *plan, const Catalog *catalog)
{
    const Build *choice = plan->choice, *absent = best_missed(plan, REASON_ABSENT);
    const Build *missed = choice->origin == FROM_GENERAL && !sources->offline
                              ? absent
                              : best_missed(plan, REASON_UNREACHABLE);
    if (missed && version_compare(choice->version, missed->version) < 0) {
        refuse_missed(plan, catalog, missed, sources);
        plan->choice = NULL;
        return false;
    }
    if (choice->origin == FROM_GENERAL)
        PUSH(plan->notes, format("PyTorch's index %s, so the general index's torch %s stands in",
                                 catalog->unreachable ? "cannot be read" : "lacks the build",
                                 build_text(choice)));
    else if (absent && choice->origin == FROM_FOLDER)
        add_rival_note(plan,
                       format("torch %s would fit, but the index lacks it", build_text(absent)));
    note_passed_over(plan);
    return true;
}

bool choose_build(const Order *order, Plan *plan)
{
    Catalog catalog;
    plan->choice = NULL;
    if (!order->sources) {
        plan->builds = recorded_builds(&plan->target);
        judge_all(plan->builds, &plan->target, &plan->wants);
        plan->choice = first_fitting(plan->builds);
        return true;
    }
    if (!catalog_gather(order->sources, order->environment, &plan->target, &plan->wants, &catalog))
        return false;
    plan->builds = catalog.builds;
    return search(order, plan) && (plan->choice ? check_choice(order->sources, plan, &catalog)
                                                : check_refusal(order->sources, plan, &catalog));
}
