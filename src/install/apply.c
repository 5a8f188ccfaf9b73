#include "install/apply.h"

#include "base/path.h"
#include "base/process.h"
#include "cache/cache.h"
#include "install/access.h"
#include "install/checks.h"
#include "install/journal.h"
#include "install/transaction.h"
#include "net/http.h"
#include "probe/remedy.h"

static bool fetch_anywhere(const Plan *plan, const Python *python, ApplyOptions options,
                           FetchedWheels *wheels)
{
    FetchOptions fetch = {
        .store = cache_folder(), .rehash = options.rehash, .progress = options.progress};
    if (cache_is_writable()) {
        if (fetch_wheels(plan->picks, fetch, wheels))
            return true;
        if (last_error()->status != STATUS_OTHER || !keep_going())
            return false;
        report(LEVEL_WARNING, "installing without the cache: %s", last_error()->message);
        cache_stop_writing();
    }
    net_settings.scratch_folder = fetch.store = path_join(work_folder(python), "store");
    return make_folders(fetch.store) && fetch_wheels(plan->picks, fetch, wheels);
}

static bool check_hash(const Map *hashes, const Pick *pick, const char *sha256)
{
    const char *allowed = map_get(hashes, pick->name);
    return !allowed || !sha256 || has_word(allowed, sha256) ||
           fail(STATUS_REFUSED, "%s has SHA-256 %s, but the requirements allow only %s",
                pick->link->name.file, sha256, allowed);
}

static bool name_next_build(const Plan *plan)
{
    const Build *next = plan_runner_up(plan);
    const char *advice =
        next ? format("The next build to try: add %s to this command", build_arguments(next))
             : "No other build fits";
    return fail(last_error()->status, "%s\n  The environment is as it was. %s",
                last_error()->message, advice);
}

static bool compile_modules(const Python *python, Strings modules)
{
    // Some packages ship files for other Pythons, so a file that does not compile is no failure.
    Strings arguments = split("-I -m compileall -qq -j0", " ");
    Command command = {0};
    PUSH(command.arguments, python->executable);
    EACH(const char *, argument, arguments)
        PUSH(command.arguments, *argument);
    EACH(const char *, module, modules)
        if (ends_with(*module, ".py") || file_info(*module).is_folder)
            PUSH(command.arguments, *module);
    return command.arguments.count == arguments.count + 1 || run_command(command, &(Outcome){0});
}

static bool swap_in(const Plan *plan, const Environment *environment, ApplyOptions options)
{
    FetchedWheels wheels;
    EACH(const Pick, pick, plan->picks)
        if (pick->link && !check_hash(&options.hashes, pick, pick->link->sha256))
            return false;
    if (!fetch_anywhere(plan, environment->python, options, &wheels))
        return false;
    EACH(const Fetched, wheel, wheels)
        if (!check_hash(&options.hashes, wheel->pick, wheel->unpacked.sha256))
            return false;
    EACH(const Package *, package, plan->leaving)
        if (file_exists(path_join((*package)->dist_info, "REQUESTED")))
            PUSH(options.requested, (*package)->name);
    if (!(prove_kernels(plan, wheels) || name_next_build(plan)) || !environment_claim(environment))
        return false;
    // The swap holds every path several times over, and a rollback or an audit may follow.
    ArenaMark mark = arena_mark();
    Strings modules = {0};
    bool ok = transaction_swap(environment, plan->leaving, wheels, options.requested, &modules) &&
              (!options.compile || compile_modules(environment->python, modules));
    arena_rewind(mark);
    return ok;
}

static bool roll_back(const Python *python)
{
    Error cause = *last_error();
    if (journal_roll_back(python))
        return fail_with(cause);
    return fail(STATUS_OTHER, "%s\n  Then: %s\n  Run the command again to finish", cause.message,
                last_error()->message);
}

// False if the probe's findings are a reason to go back.
static bool accept_probed(const Plan *plan, Findings findings, bool is_repair)
{
    const Finding *fault = fault_blaming(findings, "build install");
    if (!fault)
        return true;
    set_error(STATUS_UNHEALTHY, "torch %s fails here: %s", build_text(plan->choice),
              fault->evidence);
    if (plan->choice->link && same(fault->blame, "build"))
        return name_next_build(plan);
    return fail(STATUS_UNHEALTHY, "%s\n  The environment is as it was. %s", last_error()->message,
                plan->choice->link && !is_repair
                    ? "A package that was there already may be damaged: add "
                      "--repair to this command"
                    : format("Fix: %s", fault->fix));
}

bool plan_apply(const Plan *plan, const Environment *environment, ApplyOptions options,
                Applied *applied)
{
    const Python *python = environment->python;
    bool changes = plan_changes_anything(plan);
    *applied = (Applied){0};
    if (changes && !environment_check_writable(python, options.break_system_packages))
        return false;
    if (changes && !swap_in(plan, environment, options))
        return roll_back(python);
    if (options.probe &&
        !(applied->probe = probe_run(environment_read(python), &plan->target, *options.probe)))
        return roll_back(python);
    Findings findings = applied->probe ? applied->probe->findings : (Findings){0};
    if (options.rehash)
        rule_out_repair(findings, python);
    if (changes && (!accept_probed(plan, findings, options.rehash) || !keep_going() ||
                    !journal_commit(python)))
        return roll_back(python);
    applied->changed = changes;
    return refuse_findings(findings);
}
