#include "probe/audit.h"

#include "base/path.h"
#include "base/process.h"
#include "probe/remedy.h"
#include "resolver/companions.h"
#include "resolver/installed.h"

typedef struct {
    const Environment *environment;
    const Target *target;
    const Package *torch;
    Build *build;
    const char *install, *repair;
    Audit *audit;
} Auditor;

static void fault(const Auditor *auditor, const char *code, const char *evidence, const char *fix)
{
    findings_add(&auditor->audit->findings, (Finding){code, true, "install", evidence, fix});
}

static const char *misfit_code(const Build *build, ReasonCode reason)
{
    if (reason == REASON_KERNELS && same(build->backend, "cpu"))
        return "cpu-build";
    return reason == REASON_DRIVER ? "old-driver" : reason_code_name(reason);
}

// However many reasons there are, the fault is one: this is the wrong build.
static bool audit_fit(const Auditor *auditor)
{
    Build *build = auditor->build;
    Target target = *auditor->target;
    // No GPU is expected under --cpu, but a GPU build does no harm.
    target.kind = target.kind == TARGET_CPU ? TARGET_NO_GPU : target.kind;
    judge(build, &target, &(Wants){0});
    if (!build->reasons.count && !build->defects.count)
        return true;
    const Reason *reason = build->reasons.count ? build->reasons.items : NULL;
    const char *better = better_build_text(build, &target);
    const char *evidence =
        reason ? format("torch %s does not fit: %s%s", build_text(build), reason->text, better)
               : format("torch %s runs, but %s%s", build_text(build),
                        join(build->defects, ", and "), better);
    findings_add(&auditor->audit->findings,
                 (Finding){reason ? misfit_code(build, reason->code) : "defect", reason, "build",
                           evidence, auditor->repair});
    return !reason;
}

static bool audit_companion(const Auditor *auditor, const Package *package)
{
    const char *mismatch = companion_mismatch(auditor->build, package->name, package->version,
                                              package_evidence(package)->backend);
    if (!mismatch && auditor->build->record &&
        (!*package->version->local || is_backend_name(package->version->local)) &&
        !package->version->phase &&
        !companion_version_suits(auditor->build, package->name, package->version))
        mismatch = format("%s is not made for torch %s", package_text(package),
                          auditor->build->version->public);
    if (mismatch)
        fault(auditor, "companion-mismatch", mismatch, auditor->repair);
    return !mismatch;
}

static const char *unmet_text(const Auditor *auditor, const Package *package,
                              const Requirement *need)
{
    const Package *present = environment_find(auditor->environment, need->name);
    return format("%s requires %s, but %s is installed", package_text(package),
                  requirement_text(need), present ? present->version->text : "none");
}

static Requirements needs_of(const Auditor *auditor, const Package *package, const char *extra)
{
    Pick pick = {package->name, package->version, NULL, package, package->metadata};
    return requirements_of(&pick, auditor->environment->python, extra);
}

static void audit_pin_on_torch(const Auditor *auditor, const Package *package, bool in_closure)
{
    Requirements needs = needs_of(auditor, package, "");
    EACH(const Requirement, need, needs)
        if (same(need->name, "torch") && !build_satisfies(auditor->build, need->specifier))
            fault(auditor, in_closure ? "companion-mismatch" : "extension-mismatch",
                  unmet_text(auditor, package, need),
                  in_closure
                      ? auditor->repair
                      : format("%s %s", auditor->install, shell_quote(requirement_text(need))));
}

static void find_unmet(const Auditor *auditor, const Package *package, const char *extra,
                       Strings *unmet)
{
    Requirements needs = needs_of(auditor, package, extra);
    EACH(const Requirement, need, needs) {
        const Package *present = environment_find(auditor->environment, need->name);
        // torch runs without NumPy, but not beside one that is too new.
        bool is_optional = package == auditor->torch && same(need->name, "numpy");
        if (same(need->name, "torch") ||
            (present ? specifier_allows(need->specifier, present->version) : is_optional))
            continue;
        if (is_optional)
            fault(auditor, "numpy-mismatch", unmet_text(auditor, package, need), auditor->repair);
        else
            PUSH(*unmet, unmet_text(auditor, package, need));
    }
}

static void audit_packages(const Auditor *auditor)
{
    Map closure = torch_closure(auditor->environment);
    Strings unmet = {0};
    EACH(const Package *, each, auditor->environment->packages) {
        const Package *package = *each;
        bool in_closure = map_get(&closure, package->name);
        if (environment_find(auditor->environment, package->name) != package)
            continue;
        if (!is_companion(package->name) || audit_companion(auditor, package))
            audit_pin_on_torch(auditor, package, in_closure);
        if (in_closure)
            find_unmet(auditor, package, "", &unmet);
    }
    Requirements needs = needs_of(auditor, auditor->torch, "");
    EACH(const Requirement, need, needs) {
        const Package *package = environment_find(auditor->environment, need->name);
        EACH(const char *, extra, need->extras)
            if (package)
                find_unmet(auditor, package, *extra, &unmet);
    }
    if (unmet.count)
        fault(auditor, "dependency",
              format("%s%s", unmet.items[0],
                     unmet.count > 1 ? format(" (1 of %zu unmet requirements)", unmet.count) : ""),
              auditor->repair);
}

static void audit_extensions(const Auditor *auditor)
{
    Extensions extensions = torch_extensions(auditor->environment);
    EACH(const Extension, extension, extensions) {
        const char *name = package_text(extension->package);
        const char *fix = uninstall_command(auditor->environment->python, extension->package->name);
        if (extension->cuda_major && extension->cuda_major != auditor->build->cuda / 100)
            fault(
                auditor, "extension-mismatch",
                format("%s is built for CUDA %d, and torch for %s; it needs a build for this torch",
                       name, extension->cuda_major, auditor->build->backend),
                fix);
        // A package may ship one library for each generation of GPU, so this is only a forecast.
        EACH(const Gpu, gpu, auditor->target->gpus) {
            bool served = !extension->kernels.count;
            EACH(const Extension, sibling, extensions)
                served |= sibling->package == extension->package &&
                          kernel_for(sibling->kernels, gpu->capability, auditor->build->cuda);
            if (!served)
                findings_add(&auditor->audit->findings,
                             (Finding){"extension-no-kernels", false, "build",
                                       format("%s has no machine code for %s", name, gpu_text(gpu)),
                                       fix});
        }
    }
}

static const char *fix_for_stray_site(const Python *python, const char *site)
{
    Strings entries = split(variable("PYTHONPATH"), ":"), others = {0};
    EACH(const char *, entry, entries)
        if (!same(path_real(*entry), site))
            PUSH(others, *entry);
    return others.count < entries.count ? export_command_for("PYTHONPATH", others)
                                        : uninstall_command(python, "torch");
}

// False if Python would import another torch than the environment's own.
static bool audit_sys_path(const Auditor *auditor)
{
    const Python *python = auditor->environment->python;
    Strings sites = {0};
    bool own_is_hidden = false;
    EACH(const char *, site, python->sys_path)
        if (file_exists(path_join(*site, "torch/__init__.py")) ||
            file_exists(path_join(*site, "torch.py"))) {
            own_is_hidden |=
                sites.count && (same(*site, python->purelib) || same(*site, python->platlib));
            PUSH(sites, *site);
        }
    if (sites.count > 1)
        findings_add(
            &auditor->audit->findings,
            (Finding){"second-torch", own_is_hidden, "shell",
                      format("the torch in %s hides the one in %s", sites.items[0], sites.items[1]),
                      own_is_hidden
                          ? fix_for_stray_site(python, sites.items[0])
                          : format("remove the hidden torch from %s, if nothing else uses it",
                                   sites.items[1])});
    return !own_is_hidden;
}

// False if one site-packages holds two versions of torch or of a companion.
static bool audit_overlays(const Auditor *auditor)
{
    EACH(const Package *, package, auditor->environment->packages) {
        const Package *first = environment_find(auditor->environment, (*package)->name);
        if (is_torch_family(first->name) && first != *package &&
            same(first->site, (*package)->site)) {
            fault(auditor, "second-torch",
                  format("%s and %s are installed over each other", package_text(first),
                         package_text(*package)),
                  auditor->repair);
            strings_add(&auditor->audit->damaged, first->name);
        }
    }
    return !auditor->audit->damaged.count;
}

Audit audit_environment(const Environment *environment, const Target *target, bool hash_files,
                        const char *install_command)
{
    Audit audit = {0};
    Auditor auditor = {environment,
                       target,
                       environment_find(environment, "torch"),
                       installed_build(environment),
                       install_command,
                       repair_command(environment, install_command),
                       &audit};
    // While it is unclear which torch is meant, whatever else is said of it would mislead.
    if (!auditor.torch) {
        findings_add(&audit.findings, no_torch_finding(environment, install_command));
    } else if (audit_sys_path(&auditor) && audit_overlays(&auditor)) {
        bool fits = audit_fit(&auditor);
        audit_packages(&auditor);
        if (fits)
            audit_extensions(&auditor);
        if (fits && auditor.build->cuda)
            audit_compile(environment, target, install_command, &audit.findings);
    }
    audit_files(environment, hash_files, auditor.repair, &audit);
    return audit;
}
