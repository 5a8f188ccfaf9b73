#include "base/path.h"
#include "cli/handoff.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/access.h"
#include "install/apply.h"
#include "install/journal.h"
#include "machine/settings.h"
#include "net/url.h"
#include "probe/audit.h"
#include "resolver/companions.h"
#include "resolver/installed.h"

typedef struct {
    const Python *python;
    Target target;
    RequirementsFiles files;
    Order order;
    bool is_fresh; // --dry-run into a --venv that does not exist yet
    bool changed;
    Map picked; // the names in torchpick's own plan
} Install;

static void warn_of_lock_files(const char *beside)
{
    static const char *const tools[][3] = {
        {"uv.lock", "uv sync", "torchpick export --format uv"},
        {"poetry.lock", "poetry install", "torchpick export --format index-url"}};
    for (size_t i = 0; i < COUNT(tools); i++) {
        const char *path = path_join(path_parent(beside), tools[i][0]);
        Str text;
        if (read_file(path, 64 * MIB, &text) && take_past(&text, "\nname = \"torch\""))
            report(LEVEL_WARNING, "%s locks torch, so `%s` may put another build back. See `%s`",
                   path, tools[i][1], tools[i][2]);
    }
}

static bool read_requests(Install *install, Strings specs)
{
    Strings paths = option_values(OPTION_REQUIREMENT);
    EACH(const char *, spec, specs)
        if (!requirements_add(*spec, "the command line", install->python, &install->files))
            return false;
    EACH(const char *, path, paths) {
        if (!requirements_read(*path, false, install->python, &install->files))
            return false;
        warn_of_lock_files(*path);
    }
    if (!(install->order.sources = setup_sources(install->python, &install->files)))
        return false;
    paths = split(setting("PIP_CONSTRAINT UV_CONSTRAINT", "constraint"), SPACES);
    EACH(const char *, path, paths)
        if ((!strstr(*path, "://") || url_is_local(*path)) &&
            !requirements_read(*path, true, install->python, &install->files))
            return false;
    if (!install->files.has_others)
        settings_warn_of_ignored();
    return true;
}

static bool recover(const Python *python)
{
    if (flag(OPTION_DRY_RUN))
        return !journal_exists(python) ||
               fail(STATUS_UNHEALTHY,
                    "an install was cut short in this environment; run it again without --dry-run");
    if (!environment_lock(python))
        return false;
    if (journal_exists(python))
        report(LEVEL_NOTE, "Undoing an install that was cut short");
    return journal_roll_back(python);
}

static void print_changes(const Plan *plan)
{
    Strings removed = {0};
    EACH(const Package *, package, plan->leaving)
        PUSH(removed, format("%s==%s", (*package)->name, (*package)->version->text));
    json_set_strings(result(), "removed", removed);
    Strings lines = {0};
    EACH(const char *, name, removed)
        PUSH(lines, format("  - %s", *name));
    EACH(const Pick, pick, plan->picks)
        if (pick->link)
            PUSH(lines, format("  + %s==%s", pick->name, pick->version->text));
    if (lines.count && flag(OPTION_DRY_RUN))
        print("%s", join(lines, "\n"));
    else if (lines.count)
        report(LEVEL_DETAIL, "%s", join(lines, "\n"));
}

static void print_outcome(const Plan *plan, bool done)
{
    size_t added = 0;
    EACH(const Pick, pick, plan->picks)
        added += pick->link && pick != plan->picks.items;
    const char *torch = build_text(plan->choice),
               *others = format("%zu other package%s", added, added == 1 ? "" : "s");
    if (plan->picks.items[0].link)
        print_answer("%s torch %s%s%s.", done ? "Installed" : "Would install", torch,
                     added ? " and " : "", added ? others : "");
    else if (plan_changes_anything(plan))
        print_answer("%s torch %s, %s %s and %s %zu.", done ? "Kept" : "Would keep", torch,
                     done ? "installed" : "install", others, done ? "removed" : "remove",
                     plan->leaving.count);
    else
        print_answer("torch %s is already installed.", torch);
}

static bool carry_out(Install *install, const Plan *plan)
{
    ProbeOptions probe_options;
    ApplyOptions options = {.hashes = install->files.hashes,
                            .break_system_packages = flag(OPTION_BREAK_SYSTEM_PACKAGES),
                            .rehash = flag(OPTION_REPAIR),
                            .compile = flag(OPTION_COMPILE),
                            .probe = flag(OPTION_NO_PROBE) ? NULL : &probe_options,
                            .progress = show_progress};
    EACH(const Requirement, spec, install->files.specs)
        PUSH(options.requested, spec->name);
    if (!install->files.lines.count)
        PUSH(options.requested, "torch");
    Applied applied = {0};
    bool ok = setup_probe_options(install->python, &probe_options) &&
              plan_apply(plan, install->order.environment, options, &applied);
    install->changed = applied.changed;
    json_set_flag(result(), "changed", applied.changed);
    if (ok || applied.changed)
        print_outcome(plan, true);
    if (!applied.probe)
        return ok;
    cJSON_AddItemToObject(result(), "probe", probe_json(applied.probe));
    if (!ok || flag(OPTION_VERBOSE))
        print_matrix(applied.probe);
    EACH(const Finding, finding, applied.probe->findings)
        if (!finding->is_fault)
            report(LEVEL_WARNING, "%s\n  Fix: %s", finding->evidence, finding->fix);
    if (ok)
        print_answer("%s", verdict_text(applied.probe));
    return ok;
}

static bool install_torch(Install *install)
{
    Order *order = &install->order;
    Plan plan;
    if (order->repair) {
        ArenaMark mark = arena_mark();
        Audit audit = audit_environment(order->environment, order->target, true, "");
        order->damaged = split(keep_only(join(audit.damaged, " "), mark), " ");
    }
    bool ok = plan_make(order, &plan);
    if (flag(OPTION_JSON))
        plan_to_result(&plan, order->sources);
    if (!ok)
        return false;
    if (plan.installed && plan.installed != plan.choice)
        report(LEVEL_NOTE, "Installed: torch %s%s%s", build_text(plan.installed),
               plan.installed->reasons.count || plan.installed->defects.count ? "; " : "",
               plan.installed->reasons.count   ? plan.installed->reasons.items[0].text
               : plan.installed->defects.count ? plan.installed->defects.items[0]
                                               : "");
    if (plan.installed != plan.choice)
        report(LEVEL_NOTE, "Chosen: torch %s", build_text(plan.choice));
    report_plan_notes(&plan);
    print_changes(&plan);
    install->target = plan.target;
    EACH(const Pick, pick, plan.picks)
        if (pick->link)
            map_add(&install->picked, pick->name);
    if (!flag(OPTION_DRY_RUN))
        return carry_out(install, &plan);
    print_outcome(&plan, false);
    return true;
}

static bool find_peer(const Install *install, Peer *peer)
{
    bool forced = flag(OPTION_BREAK_SYSTEM_PACKAGES);
    if (!peer_find(install->python, peer))
        return false;
    if (forced)
        PUSH(peer->arguments, "--break-system-packages");
    if (flag(OPTION_UPGRADE))
        PUSH(peer->arguments, "--upgrade");
    if (flag(OPTION_COMPILE) && same(peer->name, "uv"))
        PUSH(peer->arguments, "--compile-bytecode");
    return flag(OPTION_DRY_RUN) || environment_check_writable(install->python, forced);
}

static const Build *pinned_build(const Order *order, Requirements pins)
{
    EACH(const Requirement, pin, pins)
        if (same(pin->name, "torch") && specifier_pin(pin->specifier))
            return build_new(specifier_pin(pin->specifier), "",
                             order->target->python->abi.platform);
    return installed_build(order->environment);
}

// Narrows the order to the versions that the peer would take. The backend stays torchpick's choice.
static void adopt_pins(Order *order, Strings texts)
{
    Requirements pins = {0};
    bool moves_torch = false;
    EACH(const char *, text, texts)
        PUSH(pins, requirement_from(split(*text, "+").items[0]));
    const Build *torch = pinned_build(order, pins);
    order->specs.capacity = order->specs.count;
    EACH(const Requirement, pin, pins) {
        const Version *version = specifier_pin(pin->specifier);
        // A companion that pins no torch looks right to pip and uv beside any.
        bool misled = is_companion(pin->name) && torch && version &&
                      !companion_version_suits(torch, pin->name, version);
        if (is_torch_family(pin->name))
            PUSH(order->specs, misled ? requirement_from(pin->name) : *pin);
        moves_torch |= same(pin->name, "torch");
    }
    // If the peer would not upgrade torch, something may hold it back.
    order->upgrade &= moves_torch;
}

static bool rehearse(Install *install, const Peer *peer, Strings *pins)
{
    Order *order = &install->order;
    Steering steering;
    Command command;
    report(LEVEL_NOTE, "Asking %s what the other requirements need of torch", peer->name);
    // uv takes the same lock even for a dry run, so the environment is read again afterwards.
    environment_unlock();
    bool ok = handoff_steer(order, false, &steering) &&
              peer_command(peer, &install->files, &steering, &command) &&
              peer_rehearse(command, &steering, pins);
    handoff_end(&steering);
    if (!ok || (!install->is_fresh && !recover(install->python)))
        return false;
    if (!install->is_fresh)
        order->environment = environment_read(install->target.python);
    adopt_pins(order, *pins);
    return true;
}

static bool fail_after_peer(const Install *install, const Peer *peer, bool torch_changed)
{
    const Package *torch = environment_find(environment_read(install->python), "torch");
    return fail(STATUS_OTHER,
                "%s could not install the other requirements, though it may have installed some\n"
                "  %s. Mend the cause above, and run the same command again",
                peer->name,
                !torch          ? "torch is not installed"
                : torch_changed ? format("%s was installed, and stays", package_text(torch))
                                : format("%s is still installed", package_text(torch)));
}

// The steering is made anew, so that it allows exactly the torch that is now installed.
static bool hand_over(Install *install, const Peer *peer)
{
    Order order = {.target = &install->target,
                   .environment = environment_read(install->target.python),
                   .sources = install->order.sources,
                   .specs = install->order.specs};
    Steering steering;
    Command command;
    int status = 0;
    bool torch_changed = install->changed;
    bool ok = handoff_steer(&order, false, &steering) &&
              peer_command(peer, &install->files, &steering, &command);
    if (ok && flag(OPTION_QUIET))
        PUSH(command.arguments, "--quiet");
    install->changed |= ok;
    ok = ok && handoff_run(command, &order, &status);
    handoff_end(&steering);
    return ok && (!status || fail_after_peer(install, peer, torch_changed));
}

static bool install_with_others(Install *install)
{
    const Order *order = &install->order;
    Peer peer;
    Strings pins = {0}, others = {0};
    if (!find_peer(install, &peer) || !rehearse(install, &peer, &pins))
        return false;
    if ((order->specs.count || environment_find(order->environment, "torch")) &&
        !install_torch(install))
        return false;
    EACH(const char *, pin, pins)
        if (!map_get(&install->picked, requirement_from(*pin).name))
            PUSH(others, *pin);
    json_set_text(result(), "handed_to", peer.name);
    json_set_strings(result(), "others", others);
    if (flag(OPTION_DRY_RUN)) {
        print("%s would install %s.", peer.name,
              others.count ? join(others, ", ") : "nothing more");
        return true;
    }
    if (!hand_over(install, &peer))
        return false;
    print_answer("The other requirements are installed, by %s.", peer.name);
    return true;
}

// What a repair cannot reach, such as the shell's settings, must not pass for repaired.
static bool check_repaired(const Install *install)
{
    return !flag(OPTION_REPAIR) || flag(OPTION_DRY_RUN) ||
           refuse_findings(audit_environment(environment_read(install->python), &install->target,
                                             false, install_command_text(install->python))
                               .findings);
}

static bool run_install(Install *install, Strings specs)
{
    report(LEVEL_NOTE, "Python: %s (%s)", install->python->executable,
           install->python->version->text);
    json_set_text(result(), "python", install->python->executable);
    if (!(install->is_fresh || recover(install->python)) || !read_requests(install, specs) ||
        !setup_target(install->python, &install->target))
        return false;
    report(LEVEL_NOTE, "Target: %s", target_text(&install->target));
    Environment *environment =
        install->is_fresh ? NEW(Environment) : environment_read(install->target.python);
    environment->python = install->target.python;
    install->order = (Order){.target = allocate_copy(&install->target, sizeof(Target)),
                             .environment = environment,
                             .sources = install->order.sources,
                             .specs = install->files.specs,
                             .constraints = install->files.constraints,
                             .upgrade = flag(OPTION_UPGRADE),
                             .replace = flag(OPTION_REPLACE),
                             .repair = flag(OPTION_REPAIR)};
    if (flag(OPTION_REQUIREMENT) && !install->files.specs.count && !install->files.has_others) {
        print("The requirements ask for nothing here.");
        return true;
    }
    return (install->files.has_others ? install_with_others(install) : install_torch(install)) &&
           check_repaired(install);
}

bool install_command(Strings specs)
{
    Install install = {0};
    const char *venv = flag(OPTION_VENV) ? path_absolute(option(OPTION_VENV)) : NULL, *base = NULL;
    bool made = false, existed = venv && file_exists(venv);
    defer_interruptions();
    if (venv && !venv_is_ready(venv) &&
        !(base = python_locate(flag(OPTION_PYTHON) ? option(OPTION_PYTHON) : "python3")))
        return false;
    install.is_fresh = base && flag(OPTION_DRY_RUN);
    bool ok = (!base || install.is_fresh || venv_ensure(venv, base, &made)) &&
              (install.python = setup_interpreter(install.is_fresh ? base : NULL)) &&
              run_install(&install, specs);
    if (!ok && made && !install.changed) {
        venv_discard(venv, false);
        if (existed)
            make_folders(venv);
    }
    return ok;
}
