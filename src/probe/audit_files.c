// Installed files against their RECORDs, as declared in audit.h.
#include "base/digest.h"
#include "base/path.h"
#include "environment/dependents.h"
#include "environment/owners.h"
#include "probe/audit.h"

typedef struct {
    const OwnedFile *file;
    const char *state; // "missing" or "changed"; NULL if it is sound
} Check;
typedef LIST(Check) Checks;

typedef struct {
    Checks checks;
    bool hash_files;
} Inspection;

static bool check_file(void *context, size_t index)
{
    const Inspection *inspection = context;
    Check *check = &inspection->checks.items[index];
    const OwnedFile *file = check->file;
    FileInfo info = file_info(file->path);
    ArenaMark mark = arena_mark();
    Sha256 digest;
    if (!info.is_file)
        check->state = "missing";
    else if ((file->size >= 0 && (uint64_t)file->size != info.size) ||
             (inspection->hash_files && starts_with(file->hash, "sha256=") &&
              (!sha256_of_file(file->path, &digest) || !same(sha256_record(digest), file->hash))))
        check->state = "changed";
    arena_rewind(mark);
    return true;
}

// Bytecode comes and goes, and installers rewrite their bookkeeping.
static bool is_checkable(const OwnedFile *file)
{
    return *file->hash && !ends_with(file->path, ".pyc") &&
           !path_is_inside(file->path, file->owner->dist_info);
}

static int compare_sizes(const void *left, const void *right)
{
    return ORDER(((const Check *)right)->file->size, ((const Check *)left)->file->size);
}

typedef struct {
    const Environment *environment;
    Map closure, claims;
    Checks checks;
    const char *repair;
    Audit *audit;
} Survey;

static void fault(const Survey *survey, const char *code, const char *evidence, const char *fix)
{
    findings_add(&survey->audit->findings, (Finding){code, true, "install", evidence, fix});
}

static bool is_rival(const OwnedFile *file, const OwnedFile *other)
{
    return is_gpu_runtime(other->owner->name) && !same(other->owner->name, file->owner->name) &&
           !same(other->hash, file->hash);
}

static void report_collisions(const Survey *survey)
{
    Map reported = {0}, needed = runtime_needed_elsewhere(survey->environment);
    EACH(const Check, check, survey->checks) {
        const OwnedFile *file = check->file;
        if (!map_get(&survey->closure, file->owner->name))
            continue;
        for (const OwnedFile *other = map_get(&survey->claims, file->path); other;
             other = other->next_claim) {
            if (!is_rival(file, other) || !map_add(&reported, other->owner->name))
                continue;
            // The rival's leaving may take shared files with it, even if these are the right ones.
            strings_add(&survey->audit->damaged, file->owner->name);
            bool is_needed = map_get(&needed, other->owner->name);
            fault(survey, "collision",
                  format("%s and %s have overwritten each other, at %s%s",
                         package_text(file->owner), package_text(other->owner), file->path,
                         is_needed ? "; another package needs the second, and will lose it" : ""),
                  is_needed ? format("%s --replace", survey->repair) : survey->repair);
        }
    }
}

// Damage that torch does not depend on today is no fault, but a repair must not build on it.
static void report_damage(const Survey *survey, const Package *package)
{
    const Check *first = NULL;
    size_t count = 0;
    EACH(const Check, check, survey->checks)
        if (check->state && check->file->owner == package && !count++)
            first = check;
    if (!first || strings_have(survey->audit->damaged, package->name))
        return;
    PUSH(survey->audit->damaged, package->name);
    if (map_get(&survey->closure, package->name))
        fault(survey, format("files-%s", first->state),
              format("%s of %s is %s%s", first->file->path, package_text(package), first->state,
                     count > 1 ? format(" (1 of %zu files that differ from RECORD)", count) : ""),
              survey->repair);
}

// Nothing may remove a package whose files are unknown, so the user must disown it first.
static void report_no_record(const Survey *survey, const Package *package)
{
    const char *pin = is_torch_family(package->name)
                          ? format(" %s==%s", package->name, package->version->public)
                          : "";
    fault(survey, "no-record",
          format("%s has no RECORD: its installer was cut short", package_text(package)),
          format("rm -r %s && %s%s", shell_quote(package->dist_info), survey->repair, pin));
}

static void add_checks(Survey *survey, const Package *package, PathResolver *resolver)
{
    OwnedFiles files = {0};
    // Outside a venv, a package with no RECORD is the distribution's.
    if (!package_files(package, resolver, &files) && package->is_own &&
        survey->environment->python->is_venv && ends_with(package->dist_info, ".dist-info") &&
        map_get(&survey->closure, package->name))
        report_no_record(survey, package);
    claims_add(&survey->claims, files);
    const char *metadata = path_join(package->dist_info, "METADATA");
    EACH(OwnedFile, file, files) {
        // Some official wheels misstate their own METADATA, so it need only be there.
        if (same(file->path, metadata))
            *file = (OwnedFile){file->path, "", -1, package, file->next_claim};
        else if (!is_checkable(file))
            continue;
        PUSH(survey->checks, (Check){file, NULL});
    }
}

void audit_files(const Environment *environment, bool hash_files, const char *repair, Audit *audit)
{
    Survey survey = {environment, torch_closure(environment), .repair = repair, .audit = audit};
    PathResolver resolver = {0};
    EACH(const Package *, package, environment->packages)
        if ((map_get(&survey.closure, (*package)->name) || is_gpu_runtime((*package)->name)) &&
            environment_find(environment, (*package)->name) == *package &&
            !package_is_conda(*package))
            add_checks(&survey, *package, &resolver);
    // With the largest first, no thread is left alone with one at the end.
    SORT(survey.checks, compare_sizes);
    run_parallel(survey.checks.count, processor_count(), check_file,
                 &(Inspection){survey.checks, hash_files});
    report_collisions(&survey);
    EACH(const Package *, package, environment->packages)
        report_damage(&survey, *package);
}
