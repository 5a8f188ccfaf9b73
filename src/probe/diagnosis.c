#include "probe/diagnosis.h"

#include "base/path.h"
#include "base/process.h"
#include "probe/remedy.h"
#include "resolver/installed.h"

static const SignatureRecord *match_signature(const char *text)
{
    text = join(split(text, SPACES), " ");
    EACH(const SignatureRecord, record, signature_records)
        if (strstr(text, record->signature))
            return record;
    return NULL;
}

// Whether the loaded library is a stranger's copy of one that the wheels bring.
static bool stands_in_for_wheel(const Package *torch, const char *path)
{
    Strings folders = list_folder(path_join(torch->site, "nvidia"));
    EACH(const char *, folder, folders)
        *folder = format("%s/nvidia/%s/lib", torch->site, *folder);
    PUSH(folders, path_join(torch->site, "torch/lib"));
    // The system's copy often has a longer version in its name, and cuDNN takes from the system
    // even the parts that its wheel lacks.
    const char *library = path_name(path);
    size_t stem = starts_with(library, "libcudnn") ? strlen("libcudnn")
                                                   : strcspn(library, ".") + strlen(".so");
    bool provided = false;
    EACH(const char *, folder, folders) {
        Strings names = list_folder(*folder);
        EACH(const char *, name, names) {
            if (strncmp(*name, library, stem) != 0)
                continue;
            // uv can install symbolic links into its cache.
            if (same(path_real(path_join(*folder, *name)), path))
                return false;
            provided = true;
        }
    }
    return provided;
}

// An entry is the library itself, or a folder that holds it or a link to it.
static bool brings(const char *entry, const char *path)
{
    return same(path_real(entry), path) || same(path_real(entry), path_parent(path)) ||
           same(path_real(path_join(entry, path_name(path))), path);
}

static Finding shadow_finding(const char *path)
{
    static const char *const variables[][2] = {{"LD_PRELOAD", ": "}, {"LD_LIBRARY_PATH", ":"}};
    Finding finding = {
        "shadowed-library", false, "shell",
        format("torch loaded %s in place of the wheel's own", path),
        format("take %s out of /etc/ld.so.conf.d, then run ldconfig", path_parent(path))};
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *name = variables[i][0];
        Strings entries = split(variable(name), variables[i][1]), culprits = {0}, others = {0};
        EACH(const char *, entry, entries)
            strings_add(brings(*entry, path) ? &culprits : &others, *entry);
        if (!culprits.count)
            continue;
        finding.evidence =
            format("%s, through %s in %s", finding.evidence, join(culprits, " and "), name);
        finding.fix = export_command_for(name, others);
        break;
    }
    return finding;
}

static bool find_shadow(const Probe *probe, const Package *torch, Finding *finding)
{
    EACH(const char *, path, probe->libraries)
        if (torch && !path_is_inside(*path, torch->site) && stands_in_for_wheel(torch, *path)) {
            *finding = shadow_finding(*path);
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
    const char *install;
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

static const SignatureRecord *recognise(const Probe *probe, const Cell *cell)
{
    const SignatureRecord *record = match_signature(cell->detail);
    // What hangs or runs out of memory on a CPU is no GPU's doing.
    if (record && same(cell->device, "cpu") && has_word("busy driver", record->blame))
        return NULL;
    if (record || !same(cell->name, "compile"))
        return record;
    // A compiler's own complaint reaches only stderr.
    record = match_signature(probe->stderr_text);
    return record && same(record->blame, "compile") ? record : NULL;
}

static Finding read_failure(const Case *facts, const Cell *cell)
{
    const SignatureRecord *record = recognise(facts->probe, cell);
    const char *step = cell->device ? format("%s on %s", cell->name, cell->device) : cell->name;
    Finding finding = {.code = record ? record->code : "failed",
                       .blame = record         ? record->blame
                                : cell->device ? "build"
                                               : "install",
                       .evidence = format("%s failed: %s%s", step, first_line(cell->detail),
                                          record ? format(" (%s)", record->cause) : ""),
                       .fix = record ? record->fix : ""};
    // torch.compile and the other allocators matter only to those who choose them.
    finding.is_fault = !same(finding.blame, "compile") &&
                       !has_word("compile allocator-expandable allocator-async", cell->name);
    if (!finding.is_fault && has_word("build install", finding.blame))
        finding.fix = "do without this feature; the rest of torch does not need it";
    else if (same(finding.blame, "install"))
        finding.fix = repair_command(facts->environment, facts->install);
    else if (same(finding.blame, "build"))
        finding.fix = replace_command(facts->environment, facts->target, facts->install);
    if (same(cell->name, "compile"))
        finding.blame = "compile";
    return finding;
}

static bool a_library_could_cause(const Finding *finding)
{
    return finding->is_fault && !has_word("busy driver", finding->blame) &&
           !has_word("no-kernels old-driver cpu-build companion-mismatch numpy-mismatch",
                     finding->code);
}

static Finding explain_failure(const Case *facts, const Cell *cell, const Gpu *gpu)
{
    Finding finding = read_failure(facts, cell);
    if (same(finding.code, "no-kernels") && gpu)
        explain_missing_kernels(facts, gpu, &finding);
    if (!facts->shadow || !a_library_could_cause(&finding))
        return finding;
    Finding shadow = *facts->shadow;
    shadow.is_fault = true;
    shadow.evidence = format("%s. %s", shadow.evidence, finding.evidence);
    return shadow;
}

// One cause usually fails many cells on every GPU, and the first speaks for the rest.
static void add_if_new(Findings *findings, Finding finding)
{
    EACH(const Finding, known, *findings)
        if (known->is_fault >= finding.is_fault &&
            (same(known->code, finding.code) || (known->is_fault && same(known->fix, finding.fix))))
            return;
    PUSH(*findings, finding);
}

void diagnose(Probe *probe, const Environment *environment, const Target *target,
              const char *install_command)
{
    const Package *torch = environment_find(environment, "torch");
    Finding shadow;
    Case facts = {probe, environment, target, install_command,
                  find_shadow(probe, torch, &shadow) ? &shadow : NULL};
    Cell import = {.name = "import torch", .detail = probe->import_error};
    if (probe->import_error)
        add_if_new(&probe->findings, torch ? explain_failure(&facts, &import, NULL)
                                           : no_torch_finding(environment, install_command));
    EACH(const Device, device, probe->devices)
        EACH(const Cell, cell, probe->cells)
            if (cell->failures && same(cell->device, device->name) && !same(cell->name, "driver"))
                add_if_new(&probe->findings, explain_failure(&facts, cell, device->gpu));
    if (facts.shadow)
        add_if_new(&probe->findings, shadow);
}
