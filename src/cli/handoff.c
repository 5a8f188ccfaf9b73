#include "cli/handoff.h"

#include "cli/options.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/access.h"
#include "probe/audit.h"
#include "resolver/installed.h"

// An installed torch that fits and is wanted must stay allowed, whatever its origin.
static const Build *fitting_torch(const Order *order)
{
    Build *build = installed_build(order->environment);
    if (!build)
        return NULL;
    EACH(const Requirement, spec, order->specs)
        if (same(spec->name, "torch") && !build_satisfies(build, spec->specifier))
            return NULL;
    judge(build, order->target, &(Wants){0});
    return build->reasons.count ? NULL : build;
}

bool handoff_steer(const Order *order, bool with_notes, Steering *steering)
{
    const Build *kept = fitting_torch(order);
    Target target = *order->target;
    // Not on the stack: background fetches read it, and may outlive this call.
    Environment *empty = NEW(Environment);
    empty->python = target.python;
    *steering = (Steering){0};
    // With no GPU to go by, the installed build's backend stands for the target.
    if (kept && *kept->backend && !target.gpus.count && target.kind != TARGET_CPU) {
        target.backend = kept->backend;
        target.kind = same(kept->backend, "cpu") ? TARGET_CPU : TARGET_BACKEND;
    }
    Order anew = {.target = &target,
                  .environment = empty,
                  .sources = order->sources,
                  .specs = order->specs,
                  .constraints = order->constraints};
    Plan plan;
    if (!plan_make(&anew, &plan) && (!kept || !keep_going()))
        return false;
    if (with_notes && !kept)
        report_plan_notes(&plan);
    return steering_make(&plan, order->sources, named_general_index(),
                         kept ? order->environment : empty, steering);
}

void handoff_end(const Steering *steering)
{
    Error error = *last_error();
    if (steering->folder)
        remove_tree(steering->folder);
    *last_error() = error;
}

void handoff_explain_failure(const Steering *steering, const Target *target)
{
    if (steering->shut_out.count)
        report(LEVEL_WARNING,
               "if that failed over torch, these were shut out because they do not fit %s:\n  %s",
               target_text(target), join(steering->shut_out, "\n  "));
}

// Changes whenever torch, a companion or a GPU library does; or also any of their dependencies.
static const char *fingerprint(const Environment *environment, bool with_dependencies)
{
    Map closure = with_dependencies ? torch_closure(environment) : (Map){0};
    Buffer text = {0};
    EACH(const Package *, each, environment->packages) {
        const Package *package = *each;
        if (is_torch_family(package->name) || is_gpu_runtime(package->name) ||
            map_get(&closure, package->name))
            append(&text, "%s %lld\n", package->dist_info,
                   (long long)file_info(package->dist_info).modified);
    }
    return buffer_text(&text);
}

static bool check_afterwards(const Environment *environment, const Target *target, bool probes)
{
    ProbeOptions options;
    if (!setup_probe_options(target->python, &options))
        return false;
    report(LEVEL_NOTE, "Checking %s", package_text(environment_find(environment, "torch")));
    if (!refuse_findings(
            audit_environment(environment, target, false, options.install_command).findings))
        return false;
    if (!probes || flag(OPTION_NO_PROBE))
        return true;
    const Probe *probe = probe_run(environment, target, options);
    if (!probe || !refuse_findings(probe->findings))
        return false;
    report(LEVEL_NOTE, "%s", verdict_text(probe));
    return true;
}

bool handoff_run(Command command, const Order *order, int *status)
{
    const char *core = fingerprint(order->environment, false),
               *whole = fingerprint(order->environment, true);
    Outcome outcome;
    // uv takes the same lock.
    environment_unlock();
    if (!run_command(command, &outcome))
        return false;
    *status = outcome.status;
    const Environment *after = environment_read(order->target->python);
    Build *build = outcome.status ? NULL : installed_build(after);
    if (!build)
        return true;
    judge(build, order->target, &(Wants){0});
    // pip keeps an installed torch that satisfies it, even a build that cannot run here.
    bool unfit = has_reason(build, REASON_KERNELS) || has_reason(build, REASON_DRIVER);
    return (!unfit && same(whole, fingerprint(after, true))) ||
           check_afterwards(after, order->target, !same(core, fingerprint(after, false)));
}
