#include "probe/diagnosis.h"

#include "base/path.h"
#include "base/process.h"
#include "resolver/installed.h"

static const SignatureRecord *match_signature(const char *text)
{
    text = join(split(text, SPACES), " ");
    EACH(const SignatureRecord, record, signature_records)
        if (strstr(text, record->signature))
            return record;
    return NULL;
}

const char *better_build_text(const Build *installed, const Target *target)
{
    const Build *best =
        best_if(recorded_builds(target), target,
                &(Wants){.installed = installed->version, .prefer_installed = true});
    if (!best || same(build_text(best), build_text(installed)))
        return "";
    return version_compare(best->version, installed->version)
               ? format(", take torch %s", build_text(best))
               : format(", take %s", best->backend);
}

const char *repair_command(const Environment *environment, const char *install_command)
{
    const Build *build = installed_build(environment);
    const char *kind = build ? foreign_kind(environment, build) : NULL;
    return format(
        "%s%s --repair%s", same(kind, "conda's") ? "conda remove --force -y pytorch && " : "",
        install_command, kind && (build->cuda || same(build->backend, "cpu")) ? " --replace" : "");
}

static bool wheel_provides(const Package *torch, const char *library)
{
    Strings folders = list_folder(path_join(torch->site, "nvidia"));
    EACH(const char *, folder, folders)
        *folder = format("nvidia/%s/lib", *folder);
    PUSH(folders, "torch/lib");
    // The system's copy is often a link to a file with a longer version in its name.
    size_t stem = strcspn(library, ".") + strlen(".so");
    EACH(const char *, folder, folders) {
        Strings names = list_folder(path_join(torch->site, *folder));
        EACH(const char *, name, names)
            if (!strncmp(*name, library, stem))
                return true;
    }
    return false;
}

static bool find_shadow(const Probe *probe, const Package *torch, Finding *finding)
{
    EACH(const char *, path, probe->libraries) {
        if (!torch || path_is_inside(*path, torch->site) ||
            !wheel_provides(torch, path_name(*path)))
            continue;
        Strings entries = split(variable("LD_LIBRARY_PATH"), ":"), others = {0};
        const char *culprit = NULL;
        EACH(const char *, entry, entries) {
            if (same(path_real(*entry), path_parent(*path)) ||
                same(path_real(path_join(*entry, path_name(*path))), *path))
                culprit = *entry;
            else
                PUSH(others, *entry);
        }
        *finding = (Finding){
            "shadowed-library", false, "shell",
            format("torch loaded %s in place of the wheel's own%s", *path,
                   culprit ? format(", through %s in LD_LIBRARY_PATH", culprit) : ""),
            !culprit       ? format("take %s off the loader's path (LD_PRELOAD or ld.so.conf)",
                                    path_parent(*path))
            : others.count ? format("export LD_LIBRARY_PATH=%s", shell_quote(join(others, ":")))
                           : "unset LD_LIBRARY_PATH"};
        return true;
    }
    return false;
}

static const char *first_line(const char *text)
{
    return format("%.*s", (int)SMALLER(strcspn(text, "\n"), 300), text);
}

typedef struct {
    const Probe *probe;
    const Environment *environment;
    const Target *target;
    const char *repair;
    const Finding *shadow;
} Case;

static void explain_missing_kernels(const Case *facts, const Gpu *gpu, Finding *finding)
{
    const Build *build = installed_build(facts->environment);
    if (build && build->kernels.count &&
        !kernel_for(build->kernels, gpu->capability, build->cuda)) {
        finding->evidence = format("torch %s has no kernels for %s%s. %s", build_text(build),
                                   capability_text(gpu->capability),
                                   better_build_text(build, facts->target), finding->evidence);
    } else if (is_truthy(variable("CUDA_FORCE_PTX_JIT"))) {
        finding->blame = "shell";
        finding->evidence = format("CUDA_FORCE_PTX_JIT makes the driver ignore torch's kernels. %s",
                                   finding->evidence);
        finding->fix = "unset CUDA_FORCE_PTX_JIT";
    }
}

static Finding explain_failure(const Case *facts, const char *step, const char *detail,
                               const Gpu *gpu)
{
    bool compiling = starts_with(step, "compile");
    const SignatureRecord *record = match_signature(detail);
    // A compiler's own complaint reaches only stderr.
    const SignatureRecord *printed =
        !record && compiling ? match_signature(facts->probe->stderr_text) : NULL;
    record = printed && same(printed->blame, "compile") ? printed : record;
    Finding finding = {record ? record->code : "failed", true, record ? record->blame : "build",
                       format("%s failed: %s%s", step, first_line(detail),
                              record ? format(" (%s)", record->cause) : ""),
                       record ? record->fix : ""};
    if (compiling && !same(finding.code, "no-kernels"))
        finding.blame = "compile";
    // Allocators that are not the default matter only to those who choose them.
    finding.is_fault =
        !same(finding.blame, "compile") &&
        !(starts_with(step, "allocator-") && !starts_with(step, "allocator-default"));
    if (!*finding.fix || has_word("build install", finding.blame))
        finding.fix =
            finding.is_fault ? facts->repair : "see the error; torch works without this feature";
    if (same(finding.code, "no-kernels") && gpu) {
        explain_missing_kernels(facts, gpu, &finding);
    } else if (facts->shadow && finding.is_fault && !has_word("busy driver", finding.blame)) {
        const char *evidence = format("%s. %s", facts->shadow->evidence, finding.evidence);
        finding = *facts->shadow;
        finding.is_fault = true;
        finding.evidence = evidence;
    }
    return finding;
}

static bool has_code(Findings findings, const char *code)
{
    EACH(const Finding, finding, findings)
        if (same(finding->code, code))
            return true;
    return false;
}

void diagnose(Probe *probe, const Environment *environment, const Target *target,
              const char *install_command)
{
    const Package *torch = environment_find(environment, "torch");
    Finding shadow;
    Case facts = {probe, environment, target, repair_command(environment, install_command),
                  find_shadow(probe, torch, &shadow) ? &shadow : NULL};
    if (probe->import_error && !torch)
        findings_add(&probe->findings, (Finding){"no-torch", true, "install",
                                                 format("torch is not installed for %s",
                                                        environment->python->executable),
                                                 install_command});
    else if (probe->import_error)
        findings_add(&probe->findings,
                     explain_failure(&facts, "import torch", probe->import_error, NULL));
    EACH(const Device, device, probe->devices) {
        // One cause usually fails many cells; the first of each kind speaks for the rest.
        Findings own = {0};
        EACH(const Cell, cell, probe->cells) {
            if (!cell->failures || !same(cell->device, device->name) || same(cell->name, "driver"))
                continue;
            Finding finding = explain_failure(&facts, format("%s on %s", cell->name, cell->device),
                                              cell->detail, device->gpu);
            if (has_code(own, finding.code))
                continue;
            PUSH(own, finding);
            findings_add(&probe->findings, finding);
        }
    }
    if (facts.shadow && !has_code(probe->findings, shadow.code))
        findings_add(&probe->findings, shadow);
}
