#include "resolver/build.h"

const char *reason_code_name(ReasonCode code)
{
    static const char *const names[] = {
        [REASON_KERNELS] = "no-kernels",
        [REASON_CUDNN] = "cudnn",
        [REASON_DRIVER] = "driver",
        [REASON_MUSL] = "musl",
        [REASON_GLIBC] = "glibc",
        [REASON_PYTHON] = "python",
        [REASON_COMPANION] = "companion",
        [REASON_SDIST] = "needs-sdist",
        [REASON_DEPENDENT] = "installed-package",
        [REASON_DEPENDENCIES] = "dependencies",
        [REASON_YANKED] = "yanked",
        [REASON_BACKEND] = "backend",
        [REASON_PIN] = "pin",
        [REASON_ABSENT] = "not-on-index",
        [REASON_UNREACHABLE] = "unreachable",
        [REASON_OUTRANKED] = "outranked",
    };
    return names[code];
}

bool has_reason(const Build *build, ReasonCode code)
{
    EACH(const Reason, reason, build->reasons)
        if (reason->code == code)
            return true;
    return false;
}

void add_finding(Build *build, ReasonCode code, const char *text)
{
    PUSH(build->findings, (Reason){code, str_copy(str(text)), NULL});
}

const char *build_text(const Build *build)
{
    return *build->backend ? format("%s+%s", build->version->public, build->backend)
                           : build->version->public;
}

static void apply_record(Build *build, const BuildRecord *record)
{
    build->record = record;
    build->is_default = record && record->is_default;
    build->kernels = kernels_parse(record ? record->kernels : "");
    build->cudnn = record ? record->cudnn : "";
}

static void set_backend(Build *build, const char *backend, const char *platform)
{
    build->backend = backend;
    build->cuda = backend_cuda(backend);
    const BuildRecord *found = NULL;
    EACH(const BuildRecord, record, build_records)
        if (same(record->torch, build->version->public) && same(record->backend, backend) &&
            same(record->platform, platform))
            found = record;
    apply_record(build, found);
}

Build *build_new(const Version *version, const char *backend, const char *platform)
{
    Build *build = NEW(Build);
    build->version = version_parse(str(version->public));
    build->folder = "";
    set_backend(build, backend, platform);
    return build;
}

bool target_takes_backend(const Target *target, const char *backend)
{
    if (target->kind == TARGET_CPU || target->kind == TARGET_NO_GPU)
        return same(backend, "cpu");
    const char *named = target->backend;
    if (!named || backend_cuda(named))
        return backend_cuda(backend);
    return starts_with(named, "rocm") ? starts_with(backend, "rocm") : same(backend, named);
}

Builds recorded_builds(const Target *target)
{
    Builds builds = {0};
    EACH(const BuildRecord, record, build_records) {
        if (!same(record->platform, target->python->abi.platform) ||
            !target_takes_backend(target, record->backend))
            continue;
        Build build = {.version = version_parse(str(record->torch)),
                       .backend = record->backend,
                       .cuda = backend_cuda(record->backend),
                       .folder = record->backend};
        apply_record(&build, record);
        PUSH(builds, allocate_copy(&build, sizeof build));
    }
    return builds;
}

void build_apply_evidence(Build *build, const Evidence *evidence, const char *platform)
{
    // A ROCm folder's name may have more parts than the version that the wheel states.
    bool both_rocm = starts_with(evidence->backend, "rocm") && starts_with(build->backend, "rocm");
    if (*evidence->backend && !same(evidence->backend, build->backend) && !both_rocm)
        set_backend(build, evidence->backend, platform);
    if (*evidence->kernels) {
        build->kernels = kernels_parse(evidence->kernels);
        build->kernels_from = evidence->kernels_from;
    }
    if (*evidence->cudnn) {
        build->cudnn = evidence->cudnn;
        build->cudnn_max = evidence->cudnn_max;
    }
    build->examined = true;
}

enum { BY_DEFECT, BY_PREFERENCE, BY_VERSION, BY_ORIGIN, BY_DEFAULT, BY_TOOLKIT, BY_CUDA, CRITERIA };

// Negative if `a` is the better by that criterion.
static int compare_by(int criterion, const Build *a, const Build *b)
{
    switch (criterion) {
    case BY_DEFECT:
        return ORDER(a->defects.count > 0, b->defects.count > 0);
    case BY_PREFERENCE:
        return ORDER(b->is_preferred, a->is_preferred);
    case BY_VERSION:
        return version_compare(b->version, a->version);
    case BY_ORIGIN:
        return ORDER(a->origin == FROM_GENERAL, b->origin == FROM_GENERAL);
    case BY_DEFAULT:
        return ORDER(b->is_default, a->is_default);
    case BY_TOOLKIT:
        return ORDER(b->toolkit_is_met, a->toolkit_is_met);
    default:
        if (a->cuda == b->cuda)
            return compare_dotted(b->backend + strcspn(b->backend, DIGITS),
                                  a->backend + strcspn(a->backend, DIGITS));
        return a->toolkit_is_met ? ORDER(b->cuda, a->cuda) : ORDER(a->cuda, b->cuda);
    }
}

static int deciding_criterion(const Build *a, const Build *b)
{
    int criterion = 0;
    while (criterion < CRITERIA - 1 && !compare_by(criterion, a, b))
        criterion++;
    return criterion;
}

static int compare_rank(const void *left, const void *right)
{
    const Build *a = *(Build *const *)left, *b = *(Build *const *)right;
    int order = compare_by(deciding_criterion(a, b), a, b);
    return order ? order : ORDER(b->origin, a->origin);
}

const char *outranked_text(const Build *build, const Build *choice)
{
    switch (deciding_criterion(build, choice)) {
    case BY_DEFECT:
        return format("fits, but %s",
                      build->defects.count ? build->defects.items[0] : "ranks lower");
    case BY_PREFERENCE:
        return "fits, but is not the installed version";
    case BY_VERSION:
        return "fits, but is older";
    case BY_ORIGIN:
        return "fits, but is only on the general index";
    case BY_DEFAULT:
        return format("fits, but %s is this release's default", choice->backend);
    case BY_TOOLKIT:
        return format("fits, but the driver is older than CUDA %s's own", cuda_text(build->cuda));
    default:
        return format("fits, but %s is %s", choice->backend,
                      choice->toolkit_is_met ? "newer" : "nearer to the driver");
    }
}

void judge_all(Builds builds, const Target *target, const Wants *wants)
{
    EACH(Build *, build, builds)
        judge(*build, target, wants);
    SORT(builds, compare_rank);
}

Build *first_fitting(Builds builds)
{
    EACH(Build *, build, builds)
        if (!(*build)->reasons.count)
            return *build;
    return NULL;
}

Build *best_if(Builds builds, const Target *target, const Wants *wants)
{
    Builds copies = {0};
    EACH(Build *, build, builds)
        PUSH(copies, allocate_copy(*build, sizeof(Build)));
    judge_all(copies, target, wants);
    return first_fitting(copies);
}
