#include "probe/remedy.h"

#include "base/path.h"
#include "base/process.h"
#include "resolver/installed.h"

const char *better_build_text(const Build *installed, const Target *target)
{
    const Build *best =
        best_if(recorded_builds(target), target,
                &(Wants){.installed = installed->version, .prefer_installed = true});
    if (!best)
        return ", and no build that torchpick knows of would fit";
    if (same(build_text(best), build_text(installed)))
        return "";
    return version_compare(best->version, installed->version)
               ? format(", take torch %s", build_text(best))
               : format(", take %s", best->backend);
}

const char *repair_command(const Environment *environment, const char *install_command)
{
    const Build *build = installed_build(environment);
    const char *kind = build ? foreign_kind(environment, build) : NULL;
    const char *removal = same(kind, "conda's")
                              ? format("conda remove -p %s --force -y pytorch && ",
                                       shell_quote(environment->python->prefix))
                              : "";
    bool replaces = kind && (build->cuda || same(build->backend, "cpu"));
    return format("%s%s --repair%s", removal, install_command, replaces ? " --replace" : "");
}

void rule_out_repair(Findings findings, const Python *python)
{
    EACH(Finding, finding, findings)
        if (finding->is_fault && same(finding->blame, "install")) {
            finding->evidence = format("%s. The installed files match their RECORDs, so look for "
                                       "the cause outside them",
                                       finding->evidence);
            finding->fix = format("read the traceback of %s -c 'import torch'",
                                  shell_quote(python->executable));
        }
}

const char *build_arguments(const Build *build)
{
    return format("torch==%s --backend %s", build->version->public, build->backend);
}

const char *replace_command(const Environment *environment, const Target *target,
                            const char *install_command)
{
    Build *installed = installed_build(environment);
    if (!installed || foreign_kind(environment, installed))
        return repair_command(environment, install_command);
    judge(installed, target, &(Wants){0});
    if (installed->reasons.count || installed->defects.count || !target->gpus.count)
        return repair_command(environment, install_command);
    Builds builds = recorded_builds(target);
    judge_all(builds, target, &(Wants){.installed = installed->version, .prefer_installed = true});
    EACH(Build *, build, builds)
        if (!(*build)->reasons.count && !same(build_text(*build), build_text(installed)))
            return format("%s %s", install_command, build_arguments(*build));
    return repair_command(environment, install_command);
}

const char *uninstall_command(const Python *python, const char *name)
{
    const char *executable = shell_quote(python->executable);
    EACH(const char *, site, python->sys_path)
        if (file_exists(path_join(*site, "pip/__main__.py")))
            return format("%s -m pip uninstall -y %s", executable, name);
    return find_program("uv") ? format("uv pip uninstall --python %s %s", executable, name)
                              : format("pip --python %s uninstall -y %s", executable, name);
}

const char *export_command_for(const char *name, Strings entries)
{
    return entries.count ? format("export %s=%s", name, shell_quote(join(entries, ":")))
                         : format("unset %s", name);
}

Finding no_torch_finding(const Environment *environment, const char *install_command)
{
    return (Finding){"no-torch", true, "install",
                     format("torch is not installed for %s", environment->python->executable),
                     install_command};
}
