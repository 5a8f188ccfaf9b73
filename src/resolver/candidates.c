#include "resolver/candidates.h"

#include "base/threads.h"
#include "resolver/companions.h"
#include "wheel/cudnn.h"

// The general index has only stale or foreign packages under these names.
static bool is_folder_only(const char *name, Specifier specifier)
{
    const Version *pin = specifier_pin(specifier);
    return is_torch_family(name) || (pin && *pin->local) ||
           has_word("triton-rocm triton-xpu", name) || starts_with(name, "pytorch-triton") ||
           starts_with(name, "rocm");
}

static bool gather_links(const Problem *problem, const char *name, Specifier specifier, Stage stage,
                         Links *links)
{
    const Sources *sources = problem->sources;
    const Build *build = problem->build;
    if (stage == STAGE_PREFERRED) {
        bool from_general =
            is_companion(name) ? build->origin == FROM_GENERAL : !is_folder_only(name, specifier);
        return found_links(sources, name, links) &&
               (!from_general || general_links(sources, name, links));
    }
    Links listed = {0};
    bool reached = folder_links(sources, build->folder, name, &listed);
    EACH(const Link *, link, listed)
        if (!is_companion(name) || belongs_to_folder(sources, *link, build->folder))
            PUSH(*links, *link);
    // Where the folder lacks the companion of an installed torch, the general index may stand in.
    if (is_companion(name) && !links->count && build->origin == FROM_ENVIRONMENT)
        return general_links(sources, name, links) && (links->count || reached);
    return reached;
}

// The label of a companion's file may be missing, though its build has one.
static bool is_allowed(const Problem *problem, const char *name, const Version *version,
                       Specifier specifier)
{
    if (!is_companion(name))
        return specifier_allows(specifier, version);
    Build as_build = {.version = version,
                      .backend = *version->local ? version->local : problem->build->backend};
    return build_satisfies(&as_build, specifier) &&
           companion_version_suits(problem->build, name, version);
}

static void add_links(const Problem *problem, const char *name, Specifier specifier, Links links,
                      Candidates *found)
{
    Links allowed = {0};
    EACH(const Link *, link, links)
        if ((!(*link)->yanked || specifier_pin(specifier)) &&
            is_allowed(problem, name, (*link)->name.version, specifier))
            PUSH(allowed, *link);
    found->any_listed |= allowed.count > 0;
    allowed = best_links(allowed, problem->environment->python);
    bool any_final = false;
    EACH(const Link *, link, allowed)
        any_final |= !version_is_prerelease((*link)->name.version);
    bool prereleases = !any_final || specifier_names_prerelease(specifier) ||
                       (is_companion(name) && version_is_prerelease(problem->build->version));
    const Package *damaged = strings_have(problem->reinstalled, name)
                                 ? environment_find(problem->environment, name)
                                 : NULL;
    for (int first = 1; first >= 0; first--)
        EACH(const Link *, link, allowed) {
            const Version *version = (*link)->name.version;
            if (first ? damaged && !version_compare(version, damaged->version)
                      : prereleases || !version_is_prerelease(version))
                PUSH(found->picks, (Pick){name, version, *link, NULL, NULL});
        }
}

bool find_candidates(const Problem *problem, const char *name, Specifier specifier, Stage stage,
                     Candidates *found)
{
    const Package *installed = environment_find(problem->environment, name);
    Pick stays = {name, installed ? installed->version : NULL, NULL, installed,
                  installed ? installed->metadata : NULL};
    bool can_stay = installed && !strings_have(problem->reinstalled, name) &&
                    is_allowed(problem, name, installed->version, specifier);
    found->picks = (Picks){0};
    if (stage == STAGE_INSTALLED) {
        if (can_stay && !strings_have(problem->upgraded, name))
            PUSH(found->picks, stays);
        return true;
    }
    Links links = {0};
    bool reached = gather_links(problem, name, specifier, stage, &links);
    add_links(problem, name, specifier, links, found);
    EACH(Pick, pick, found->picks)
        if (can_stay && !version_compare(pick->version, installed->version) && !is_companion(name))
            *pick = stays;
    return reached;
}

static bool examine_companion(const Problem *problem, const Pick *pick, const char **unusable)
{
    const char *backend = pick->version->local;
    const Build *build = problem->build;
    if (!*backend || pick->installed) {
        const Evidence *evidence = pick->installed
                                       ? package_evidence(pick->installed)
                                       : problem->sources->provider->evidence(pick->link);
        if (!evidence)
            return false;
        backend = evidence->backend;
    }
    *unusable = companion_mismatch(build, pick->name, pick->version, backend);
    // A labelled companion changes with torch, unless torch stays.
    if (!*unusable && *pick->version->local && !same(pick->version->local, build->backend) &&
        build->origin != FROM_ENVIRONMENT)
        *unusable =
            format("%s %s is not of the %s build", pick->name, pick->version->text, build->backend);
    return true;
}

bool examine_candidate(const Problem *problem, Pick *pick, const char **unusable)
{
    const Python *python = problem->environment->python;
    *unusable = NULL;
    if (!pick->metadata && !(pick->metadata = problem->sources->provider->metadata(pick->link)))
        return false;
    if (pick->link && !specifier_allows(pick->metadata->requires_python, python->version)) {
        *unusable = format("%s %s needs Python %s", pick->name, pick->version->text,
                           specifier_text(pick->metadata->requires_python));
        return true;
    }
    Requirements needs = requirements_of(pick, python, "");
    EACH(const Requirement, need, needs)
        if (same(need->name, "torch") && !build_satisfies(problem->build, need->specifier)) {
            *unusable = format("%s %s requires %s", pick->name, pick->version->text,
                               requirement_text(need));
            return true;
        }
    return !is_companion(pick->name) || examine_companion(problem, pick, unusable);
}

Requirements requirements_of(const Pick *pick, const Python *python, const char *extra)
{
    Requirements needs = {0};
    EACH(const Requirement, need, pick->metadata->requires)
        if (marker_holds(need->marker, &python->markers, extra) &&
            (!*extra || !marker_holds(need->marker, &python->markers, "")))
            PUSH(needs, *need);
    EACH(const ForgottenRecord, record, forgotten_records)
        if (!*extra && same(record->name, pick->name) &&
            specifier_allows(
                requirement_from(format("%s%s", record->name, record->versions)).specifier,
                pick->version))
            PUSH(needs, requirement_from(record->requirement));
    return needs;
}

typedef struct {
    const Problem *problem;
    Requirement requirement;
} Guess;

static bool follow_guess(void *context)
{
    const Problem *problem = ((Guess *)context)->problem;
    const Requirement *requirement = &((Guess *)context)->requirement;
    Candidates found = {0};
    for (Stage stage = STAGE_INSTALLED; stage < STAGES && !found.picks.count; stage++)
        find_candidates(problem, requirement->name, requirement->specifier, stage, &found);
    if (!found.picks.count)
        return true;
    Pick *pick = found.picks.items;
    if (pick->link &&
        (is_cudnn_package(pick->name) || (is_companion(pick->name) && !*pick->version->local)))
        speculate_evidence(problem->sources, pick->link);
    if (!pick->metadata && !(pick->metadata = problem->sources->provider->metadata(pick->link)))
        return true;
    for (size_t i = 0; i <= requirement->extras.count; i++) {
        Requirements needs = requirements_of(pick, problem->environment->python,
                                             i ? requirement->extras.items[i - 1] : "");
        speculate_requirements(problem, needs);
    }
    return true;
}

// NVIDIA's packages name each other loosely, and torch then pins most of them.
static bool will_be_pinned(const Requirement *requirement)
{
    EACH(const UsualRecord, usual, usual_records)
        if (same(usual->name, requirement->name) && same(usual->needed_by, "torch"))
            return is_gpu_runtime(requirement->name) && !requirement->specifier.count;
    return false;
}

static void speculate_requirement(const Problem *problem, const Requirement *requirement)
{
    static Monitor lock = MONITOR_INIT;
    static Map started;
    Candidates installed = {0};
    find_candidates(problem, requirement->name, requirement->specifier, STAGE_INSTALLED,
                    &installed);
    if (installed.picks.count || will_be_pinned(requirement) || same(requirement->name, "torch"))
        return;
    monitor_enter(&lock);
    bool is_new = map_add(
        &started, format("%s %s", is_companion(requirement->name) ? build_text(problem->build) : "",
                         requirement_text(requirement)));
    monitor_leave(&lock);
    if (!is_new)
        return;
    problem->sources->provider->speculate(
        follow_guess, allocate_copy(&(Guess){problem, *requirement}, sizeof(Guess)));
    speculate_usual(problem->sources, problem->environment, problem->build->cuda,
                    requirement->name);
}

void speculate_requirements(const Problem *problem, Requirements requirements)
{
    EACH(const Requirement, requirement, requirements)
        speculate_requirement(problem, requirement);
}
