#include "cli/handoff.h"

#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/access.h"
#include "probe/audit.h"
#include "resolver/installed.h"

// An installed torch that fits must stay allowed, whatever its origin.
static const Package *fitting_torch(const Order *order)
{
    Build *build = installed_build(order->environment);
    if (build)
        judge(build, order->target, &(Wants){0});
    return build && !build->reasons.count ? environment_find(order->environment, "torch") : NULL;
}

bool handoff_steer(const Order *order, Handoff *handoff)
{
    const Package *kept = fitting_torch(order);
    const Build *installed = kept ? installed_build(order->environment) : NULL;
    Target target = *order->target;
    Environment empty = {.python = target.python};
    *handoff = (Handoff){0};
    // With no GPU to go by, the installed build's backend stands for the target.
    if (installed && *installed->backend && !target.gpus.count && target.kind != TARGET_CPU) {
        target.backend = installed->backend;
        target.kind = same(installed->backend, "cpu") ? TARGET_CPU : TARGET_BACKEND;
    }
    Order anew = {.target = &target, .environment = &empty, .sources = order->sources};
    Plan plan;
    if (!plan_make(&anew, &plan) && (!kept || !keep_going()))
        return false;
    if (!kept)
        report_plan_notes(&plan);
    return steering_make(&plan, order->sources, named_general_index(),
                         kept ? order->environment : &empty, &handoff->steering);
}

bool handoff_begin(Order *order, const RequirementsFiles *files, Handoff *handoff)
{
    const Python *python = order->target->python;
    if (!handoff_steer(order, handoff) ||
        !peer_command(python, files, &handoff->steering, &handoff->command) ||
        (!flag(OPTION_DRY_RUN) &&
         !environment_check_writable(python, flag(OPTION_BREAK_SYSTEM_PACKAGES))))
        return false;
    handoff->installer = same(handoff->command.arguments.items[1], "pip") ? "uv" : "pip";
    if (flag(OPTION_BREAK_SYSTEM_PACKAGES))
        PUSH(handoff->command.arguments, "--break-system-packages");
    if (flag(OPTION_UPGRADE))
        PUSH(handoff->command.arguments, "--upgrade");
    if (flag(OPTION_QUIET))
        PUSH(handoff->command.variables, "PIP_QUIET=1");
    report(LEVEL_NOTE, "Asking %s what the other requirements need of torch", handoff->installer);
    Requirements pins = {0};
    EACH(const Requirement, spec, order->specs)
        PUSH(pins, *spec);
    bool ok = peer_rehearse(handoff->command, &handoff->steering, &pins);
    order->specs = pins;
    return ok;
}

static const char *torch_fingerprint(const Environment *environment)
{
    Map closure = torch_closure(environment);
    Buffer text = {0};
    EACH(const Package *, package, environment->packages)
        if (map_get(&closure, (*package)->name) || is_gpu_runtime((*package)->name))
            append(&text, "%s %lld\n", (*package)->dist_info,
                   (long long)file_info((*package)->dist_info).modified);
    return buffer_text(&text);
}

static bool check_afterwards(const Environment *environment, const Target *target)
{
    ProbeOptions options;
    if (!setup_probe_options(target->python, &options))
        return false;
    report(LEVEL_NOTE, "Checking %s", package_text(environment_find(environment, "torch")));
    if (!refuse_findings(
            audit_environment(environment, target, false, options.install_command).findings))
        return false;
    if (flag(OPTION_NO_PROBE))
        return true;
    const Probe *probe = probe_run(environment, target, options);
    if (!probe || !refuse_findings(probe->findings))
        return false;
    report(LEVEL_NOTE, "%s", verdict_text(probe));
    return true;
}

bool handoff_run(const Handoff *handoff, const Target *target, bool *ran)
{
    const char *before = torch_fingerprint(environment_read(target->python));
    Outcome outcome;
    // uv takes the same lock.
    environment_unlock();
    if (!(*ran = run_command(handoff->command, &outcome)))
        return false;
    if (outcome.status) {
        if (handoff->steering.shut_out.count)
            report(
                LEVEL_WARNING,
                "if that failed over torch, these were shut out because they do not fit %s:\n  %s",
                target_text(target), join(handoff->steering.shut_out, "\n  "));
        return handoff->installer
                   ? fail(STATUS_OTHER, "%s could not install the other requirements",
                          handoff->installer)
                   : fail((Status)outcome.status, "%s", "");
    }
    const Environment *after = environment_read(target->python);
    Build *build = installed_build(after);
    if (build)
        judge(build, target, &(Wants){0});
    // pip keeps an installed torch that satisfies it, even a build that cannot run here.
    return !build ||
           (same(before, torch_fingerprint(after)) && !has_reason(build, REASON_KERNELS) &&
            !has_reason(build, REASON_DRIVER)) ||
           check_afterwards(after, target);
}

void handoff_end(const Handoff *handoff)
{
    Error error = *last_error();
    if (handoff->steering.folder)
        remove_tree(handoff->steering.folder);
    *last_error() = error;
}
