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

// Bytecode comes and goes, and some official wheels misstate their own METADATA.
static bool is_checkable(const OwnedFile *file)
{
    return *file->hash && !ends_with(file->path, ".pyc") &&
           !path_is_inside(file->path, file->owner->dist_info);
}

static int compare_sizes(const void *left, const void *right)
{
    return ORDER(((const Check *)right)->file->size, ((const Check *)left)->file->size);
}

static void report_collisions(const Environment *environment, Checks checks, const Map *claims,
                              const char *repair, Audit *audit)
{
    Map reported = {0}, needed = runtime_needed_elsewhere(environment);
    EACH(const Check, check, checks) {
        const Package *wanted = check->file->owner;
        for (const OwnedFile *other = map_get(claims, check->file->path); other;
             other = other->next_claim)
            if (is_gpu_runtime(other->owner->name) && !same(other->owner->name, wanted->name) &&
                !same(other->hash, check->file->hash) && map_add(&reported, other->owner->name))
                findings_add(&audit->findings,
                             (Finding){"collision", true, "install",
                                       format("%s and %s have overwritten each other, at %s",
                                              package_text(wanted), package_text(other->owner),
                                              check->file->path),
                                       map_get(&needed, other->owner->name)
                                           ? format("%s --replace", repair)
                                           : repair});
    }
}

static void report_damage(const Package *package, Checks checks, const char *repair, Audit *audit)
{
    const Check *first = NULL;
    size_t count = 0;
    EACH(const Check, check, checks)
        if (check->state && check->file->owner == package && !count++)
            first = check;
    if (!first)
        return;
    strings_add(&audit->damaged, package->name);
    findings_add(
        &audit->findings,
        (Finding){format("files-%s", first->state), true, "install",
                  format("%s of %s is %s%s", first->file->path, package_text(package), first->state,
                         count > 1
                             ? format(", and %zu more of its files differ from RECORD", count - 1)
                             : ""),
                  repair});
}

void audit_files(const Environment *environment, bool hash_files, const char *repair, Audit *audit)
{
    Map closure = torch_closure(environment), claims = {0};
    PathResolver resolver = {0};
    Inspection inspection = {.hash_files = hash_files};
    Packages checked = {0};
    EACH(const Package *, package, environment->packages) {
        bool needed = map_get(&closure, (*package)->name) &&
                      environment_find(environment, (*package)->name) == *package;
        OwnedFiles files = {0};
        if ((!needed && !is_gpu_runtime((*package)->name)) || package_is_conda(*package) ||
            !package_files(*package, &resolver, &files))
            continue;
        claims_add(&claims, files);
        if (needed)
            PUSH(checked, *package);
        EACH(const OwnedFile, file, files)
            if (needed && is_checkable(file))
                PUSH(inspection.checks, (Check){file, NULL});
    }
    // With the largest first, no thread is left alone with one at the end.
    SORT(inspection.checks, compare_sizes);
    run_parallel(inspection.checks.count, processor_count(), check_file, &inspection);
    report_collisions(environment, inspection.checks, &claims, repair, audit);
    EACH(const Package *, package, checked)
        report_damage(*package, inspection.checks, repair, audit);
}
