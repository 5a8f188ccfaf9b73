// A depth-first search over demands, which jumps back past decisions that had no part in a
// conflict.
#include "resolver/solver.h"

#define MAX_PACKAGES 512
#define MAX_DEMANDS 3000
#define MAX_STEPS 10000

// A set of decisions, by their positions.
typedef struct {
    uint64_t bits[MAX_PACKAGES / 64];
} Blame;

typedef struct {
    Requirement requirement;
    const char *from;
    Blame blame; // the decisions that brought it
} Demand;

typedef struct {
    const Problem *problem;
    Solution *solution;
    LIST(Demand) demands;
    Strings extras; // "name[extra]" for each that is active
    size_t steps;
    bool broken; // an error, as opposed to a dead end
} Solver;

static void blame_add(Blame *blame, size_t decision)
{
    blame->bits[decision / 64] |= UINT64_C(1) << decision % 64;
}

static bool blame_has(const Blame *blame, size_t decision)
{
    return blame->bits[decision / 64] >> decision % 64 & 1;
}

static void blame_merge(Blame *blame, const Blame *more)
{
    for (size_t i = 0; i < COUNT(blame->bits); i++)
        blame->bits[i] |= more->bits[i];
}

static void add_demands(Solver *solver, size_t decision, const char *extra, Blame blame)
{
    const Pick *pick = &solver->solution->picks.items[decision];
    Requirements needs = requirements_of(pick, solver->problem->environment->python, extra);
    const char *from = format("%s %s", pick->name, pick->version->text);
    blame_add(&blame, decision);
    EACH(const Requirement, need, needs)
        PUSH(solver->demands, (Demand){*need, from, blame});
    speculate_requirements(solver->problem, needs);
}

// Every clause on the package so far; `blame` and `sentences` get where they came from.
static Specifier known_clauses(const Solver *solver, const char *name, Blame *blame,
                               Strings *sentences)
{
    Specifier all = {0};
    Limits sources = {0};
    EACH(const Demand, demand, solver->demands)
        if (same(demand->requirement.name, name)) {
            PUSH(sources, (Limit){demand->requirement, demand->from});
            blame_merge(blame, &demand->blame);
        }
    EACH(const Limit, limit, solver->problem->limits)
        if (same(limit->requirement.name, name))
            PUSH(sources, *limit);
    EACH(const Limit, source, sources) {
        EACH(const Clause, clause, source->requirement.specifier)
            PUSH(all, *clause);
        if (sentences && (source->requirement.specifier.count || !sentences->count))
            strings_add(sentences, format("%s requires %s", source->from,
                                          requirement_text(&source->requirement)));
    }
    return all;
}

// The first dead end is the one met with the newest versions, and so the one to report.
static void note_dead_end(Solver *solver, const char *name, const char *cause, bool is_missing)
{
    Solution *solution = solver->solution;
    Strings sentences = {0};
    if (solution->blocker)
        return;
    known_clauses(solver, name, &(Blame){0}, &sentences);
    solution->blocker = name;
    solution->blocker_is_missing = is_missing && sentences.count == 1;
    solution->explanation = format("%s, but %s", join(sentences, " and "), cause);
}

static bool stop(Solver *solver)
{
    solver->broken = true;
    return false;
}

static bool satisfy_from(Solver *solver, size_t next, Blame *conflict);

static bool check_decided(Solver *solver, size_t next, size_t decision, Blame *conflict)
{
    Demand demand = solver->demands.items[next];
    const Pick *pick = &solver->solution->picks.items[decision];
    bool allowed = is_torch_family(pick->name)
                       ? build_satisfies(&(Build){.version = pick->version,
                                                  .backend = solver->problem->build->backend},
                                         demand.requirement.specifier)
                       : specifier_allows(demand.requirement.specifier, pick->version);
    if (!allowed) {
        *conflict = demand.blame;
        blame_add(conflict, decision);
        if (!decision)
            note_dead_end(solver, pick->name, format("this is torch %s", pick->version->text),
                          false);
        return false;
    }
    EACH(const char *, extra, demand.requirement.extras) {
        const char *key = format("%s[%s]", pick->name, *extra);
        if (!strings_have(solver->extras, key)) {
            PUSH(solver->extras, key);
            add_demands(solver, decision, *extra, demand.blame);
        }
    }
    return satisfy_from(solver, next + 1, conflict);
}

static bool try_pick(Solver *solver, size_t next, Pick pick, Blame *conflict)
{
    Picks *picks = &solver->solution->picks;
    size_t decision = picks->count, demands = solver->demands.count, extras = solver->extras.count;
    PUSH(*picks, pick);
    add_demands(solver, decision, "", (Blame){0});
    if (satisfy_from(solver, next, conflict))
        return true;
    picks->count = decision;
    solver->demands.count = demands;
    solver->extras.count = extras;
    return false;
}

typedef struct {
    Candidates found;
    const char *unusable;
    Error *unreachable;
} Search;

static void note_exhausted(Solver *solver, const char *name, const Search *search)
{
    if (search->unreachable && !solver->problem->sources->offline) {
        solver->broken = !fail_with(*search->unreachable);
        return;
    }
    const char *cause = search->unusable ? search->unusable
                        : search->found.any_listed
                            ? "no such version has a wheel for this Python and platform"
                        : search->unreachable ? "neither --find-links nor the cache has it"
                                              : "no index has such a wheel";
    note_dead_end(solver, name, cause, !search->unusable && !search->found.any_listed);
}

static bool decide(Solver *solver, size_t next, Blame *conflict)
{
    const char *name = solver->demands.items[next].requirement.name, *unusable;
    size_t decision = solver->solution->picks.count;
    Blame blame = {0};
    Specifier specifier = known_clauses(solver, name, &blame, NULL);
    Search search = {0};
    bool tried = false;
    for (Stage stage = STAGE_INSTALLED; stage < STAGES; stage++) {
        if (!find_candidates(solver->problem, name, specifier, stage, &search.found) &&
            !search.unreachable)
            search.unreachable = allocate_copy(last_error(), sizeof(Error));
        EACH(Pick, pick, search.found.picks) {
            if (++solver->steps > MAX_STEPS)
                return fail(STATUS_OTHER, "gave up on %s after the limit of %d resolver steps",
                            name, MAX_STEPS) ||
                       stop(solver);
            if (!examine_candidate(solver->problem, pick, &unusable))
                return stop(solver);
            if (!search.unusable && !pick->installed)
                search.unusable = unusable;
            if (unusable)
                continue;
            tried = true;
            if (try_pick(solver, next, *pick, conflict))
                return true;
            if (solver->broken || !blame_has(conflict, decision))
                return false;
            blame_merge(&blame, conflict);
        }
    }
    if (!tried)
        note_exhausted(solver, name, &search);
    *conflict = blame;
    return false;
}

static bool satisfy_from(Solver *solver, size_t next, Blame *conflict)
{
    const Picks *picks = &solver->solution->picks;
    if (next == solver->demands.count)
        return true;
    if (solver->demands.count > MAX_DEMANDS || picks->count == MAX_PACKAGES)
        return fail(STATUS_OTHER,
                    "torch's dependencies are past the limit of %d packages or %d requirements",
                    MAX_PACKAGES, MAX_DEMANDS) ||
               stop(solver);
    const Demand *demand = &solver->demands.items[next];
    if (demand->requirement.url)
        return fail(STATUS_REFUSED,
                    "%s requires %s by URL, and torchpick installs only from indexes", demand->from,
                    demand->requirement.name) ||
               stop(solver);
    for (size_t decision = 0; decision < picks->count; decision++)
        if (same(picks->items[decision].name, demand->requirement.name))
            return check_decided(solver, next, decision, conflict);
    return decide(solver, next, conflict);
}

bool solve(const Problem *problem, Solution *solution)
{
    Solver solver = {.problem = problem, .solution = solution};
    *solution = (Solution){0};
    EACH(const Requirement, spec, problem->specs)
        PUSH(solver.demands, (Demand){*spec, "the request", {{0}}});
    speculate_requirements(problem, problem->specs);
    if (try_pick(&solver, 0, problem->torch, &(Blame){0}))
        solution->blocker = NULL;
    else if (!solution->blocker)
        *solution = (Solution){.blocker = "torch",
                               .explanation = "its dependencies conflict with each other"};
    return !solver.broken;
}
