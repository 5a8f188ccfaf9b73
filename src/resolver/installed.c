#include "resolver/installed.h"

#include "base/path.h"
#include "wheel/cudnn.h"
#include "wheel/fatbin.h"

Build *installed_build(const Environment *environment)
{
    const Package *torch = environment_find(environment, "torch");
    if (!torch)
        return NULL;
    const char *platform = environment->python->abi.platform, *label = torch->version->local;
    Build *build = build_new(torch->version, is_backend_name(label) ? label : "", platform);
    build_apply_evidence(build, package_evidence(torch), platform);
    build->origin = FROM_ENVIRONMENT;
    build->folder = build->backend;
    if (build->cuda && !build->kernels_from) {
        Kernels held = library_kernels_at(path_join(torch->site, "torch/lib/libtorch_cuda.so"));
        build->kernels = held.count ? kernels_without_strays(held) : build->kernels;
    }
    Requirements needs = requirements_of(
        &(Pick){"torch", torch->version, NULL, torch, torch->metadata}, environment->python, "");
    EACH(const Requirement, need, needs) {
        const Package *cudnn =
            is_cudnn_package(need->name) ? environment_find(environment, need->name) : NULL;
        if (cudnn) {
            build->cudnn = cudnn->version->public;
            build->cudnn_max = package_evidence(cudnn)->cudnn_max;
        }
    }
    return build;
}

const char *foreign_kind(const Environment *environment, const Build *build)
{
    const Package *torch = environment_find(environment, "torch");
    if (package_is_conda(torch))
        return "conda's";
    if (starts_with(build->backend, "rocm") || same(build->backend, "xpu"))
        return same(build->backend, "xpu") ? "an XPU build" : "a ROCm build";
    const Version *stated = version_parse(str(package_evidence(torch)->version));
    const char *label = stated ? stated->local : "", *listed = torch->version->local;
    bool official = (!*listed || is_backend_name(listed)) && !torch->version->phase &&
                    (*label ? is_backend_name(label) : !build->cuda || !stated || *listed) &&
                    ends_with(torch->dist_info, ".dist-info");
    return official ? NULL : "no official build";
}

static const Pick *find_pick(const Plan *plan, const char *name)
{
    EACH(const Pick, pick, plan->picks)
        if (same(pick->name, name))
            return pick;
    return NULL;
}

static bool has_rival_pick(const Plan *plan, const char *name)
{
    // CUDA 13 dropped the suffix, and with it moved the files out of the way.
    const char *stem = runtime_stem(name);
    EACH(const Pick, pick, plan->picks)
        if (same(runtime_stem(pick->name), stem) &&
            (same(stem, "triton") || (!same(stem, name) && !same(stem, pick->name))))
            return true;
    return false;
}

static size_t path_position(const Python *python, const char *site)
{
    size_t position = 0;
    while (position < python->sys_path.count && !same(python->sys_path.items[position], site))
        position++;
    return position;
}

static bool check_not_shadowed(const Python *python, const Package *package, Plan *plan)
{
    if (path_position(python, package->site) > path_position(python, python->purelib))
        return true;
    const char *text = format("%s in %s comes before this environment on sys.path, and would hide "
                              "the new one. Uninstall it, or take that folder out of PYTHONPATH",
                              package_text(package), package->site);
    PUSH(plan->warnings, text);
    return !is_torch_family(package->name) || fail(STATUS_OTHER, "%s", text);
}

bool find_leaving(const Order *order, Plan *plan)
{
    const Environment *environment = order->environment;
    bool tidy = order->repair || (plan->picks.count && plan->picks.items[0].link);
    Map old = tidy ? torch_closure(environment) : (Map){0},
        needed = tidy ? runtime_needed_elsewhere(environment) : (Map){0};
    EACH(const Package *, each, environment->packages) {
        const Package *package = *each;
        const Pick *pick = find_pick(plan, package->name);
        bool replaced = pick && pick->link;
        if (!package->is_own) {
            if (replaced && !check_not_shadowed(environment->python, package, plan))
                return false;
            continue;
        }
        bool spare = tidy && !pick && is_gpu_runtime(package->name),
             rival = spare && has_rival_pick(plan, package->name);
        bool unneeded = spare && (rival || map_get(&old, package->name)) &&
                        (!map_get(&needed, package->name) || (rival && order->replace));
        if (replaced && package_is_conda(package))
            return fail(STATUS_OTHER,
                        "conda owns the files of %s, and torchpick never deletes those. First run: "
                        "conda remove --force %s",
                        package_text(package),
                        same(package->name, "torch") ? "pytorch" : package->name);
        if (replaced || (unneeded && !package_is_conda(package)))
            PUSH(plan->leaving, package);
    }
    return true;
}
