#include "probe/audit.h"

#include "base/path.h"
#include "base/process.h"
#include "probe/diagnosis.h"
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

static void audit_fit(const Auditor *auditor)
{
    Build *build = auditor->build;
    Target target = *auditor->target;
    // No GPU is expected under --cpu, but a GPU build does no harm.
    target.kind = target.kind == TARGET_CPU ? TARGET_NO_GPU : target.kind;
    judge(build, &target, &(Wants){0});
    EACH(const Reason, reason, build->reasons) {
        const char *code = reason->code == REASON_DRIVER ? "driver-too-old"
                           : reason->code == REASON_KERNELS && same(build->backend, "cpu")
                               ? "cpu-build"
                               : reason_code_name(reason->code);
        fault(auditor, code,
              format("torch %s does not fit %s: %s%s", build_text(build), target_text(&target),
                     reason->text, better_build_text(build, &target)),
              auditor->repair);
    }
    EACH(const char *, defect, build->defects)
        if (!build->reasons.count)
            findings_add(&auditor->audit->findings,
                         (Finding){"defect", false, "build",
                                   format("torch %s runs, but %s%s", build_text(build), *defect,
                                          better_build_text(build, &target)),
                                   auditor->repair});
}

static void audit_companion(const Auditor *auditor, const Package *package)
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
}

static void audit_requirements(const Auditor *auditor, const Package *package, const char *extra,
                               bool in_closure)
{
    Pick pick = {package->name, package->version, NULL, package, package->metadata};
    Requirements needs = requirements_of(&pick, auditor->environment->python, extra);
    EACH(const Requirement, need, needs) {
        const Package *present = environment_find(auditor->environment, need->name);
        bool is_torch = same(need->name, "torch"),
             is_numpy = same(need->name, "numpy") && package == auditor->torch;
        if (is_torch ? build_satisfies(auditor->build, need->specifier)
                     : !in_closure || (present ? specifier_allows(need->specifier, present->version)
                                               : is_numpy))
            continue;
        const char *evidence = format(
            "%s requires %s, but %s", package_text(package), requirement_text(need),
            present ? format("%s is installed", present->version->text) : "it is not installed");
        if (is_torch && !in_closure)
            fault(auditor, "extension-mismatch", evidence,
                  format("%s %s", auditor->install, shell_quote(requirement_text(need))));
        else
            fault(auditor,
                  is_numpy   ? "numpy-too-new"
                  : is_torch ? "companion-mismatch"
                             : "dependency",
                  evidence, auditor->repair);
    }
}

static void audit_packages(const Auditor *auditor)
{
    Map closure = torch_closure(auditor->environment);
    EACH(const Package *, each, auditor->environment->packages) {
        const Package *package = *each;
        if (environment_find(auditor->environment, package->name) != package)
            continue;
        if (is_companion(package->name))
            audit_companion(auditor, package);
        audit_requirements(auditor, package, "", map_get(&closure, package->name));
    }
    EACH(const Requirement, need, auditor->torch->metadata->requires) {
        const Package *package = environment_find(auditor->environment, need->name);
        EACH(const char *, extra, need->extras)
            if (package && map_get(&closure, format("%s[%s]", need->name, *extra)))
                audit_requirements(auditor, package, *extra, true);
    }
}

static void audit_extensions(const Auditor *auditor)
{
    Extensions extensions = torch_extensions(auditor->environment);
    EACH(const Extension, extension, extensions) {
        const char *name = package_text(extension->package);
        const char *fix =
            format("%s -m pip uninstall -y %s",
                   shell_quote(auditor->environment->python->executable), extension->package->name);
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
    if (others.count < entries.count)
        return others.count ? format("export PYTHONPATH=%s", shell_quote(join(others, ":")))
                            : "unset PYTHONPATH";
    return format("%s -m pip uninstall -y torch", shell_quote(python->executable));
}

static void audit_other_torches(const Auditor *auditor)
{
    const Python *python = auditor->environment->python;
    Strings sites = {0};
    EACH(const char *, site, python->sys_path)
        if (file_exists(path_join(*site, "torch/__init__.py")) ||
            file_exists(path_join(*site, "torch.py")))
            PUSH(sites, *site);
    if (sites.count > 1) {
        bool own_is_hidden =
            !same(sites.items[0], python->purelib) && !same(sites.items[0], python->platlib);
        findings_add(
            &auditor->audit->findings,
            (Finding){"second-torch", own_is_hidden, "shell",
                      format("the torch in %s hides the one in %s", sites.items[0], sites.items[1]),
                      own_is_hidden
                          ? fix_for_stray_site(python, sites.items[0])
                          : format("remove the hidden torch from %s, if nothing else uses it",
                                   sites.items[1])});
    }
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
    if (!auditor.torch) {
        fault(&auditor, "no-torch",
              format("torch is not installed for %s", environment->python->executable),
              install_command);
        return audit;
    }
    audit_other_torches(&auditor);
    audit_fit(&auditor);
    audit_packages(&auditor);
    audit_extensions(&auditor);
    audit_files(environment, hash_files, auditor.repair, &audit);
    if (auditor.build->cuda)
        audit_compile(environment, target, &audit.findings);
    return audit;
}
