#include "resolver/companions.h"

static bool is_allowed(const CompanionRecord *record, const Build *build, const Requirement *spec)
{
    const char *labelled =
        *build->backend ? format("%s+%s", record->version, build->backend) : record->version;
    return specifier_allows(spec->specifier, version_parse(str(labelled)));
}

static const CompanionRecord *find_record(const Build *build, const Requirement *spec,
                                          bool in_any_folder)
{
    EACH(const CompanionRecord, record, companion_records)
        if (same(record->torch, build->version->public) && same(record->name, spec->name) &&
            (in_any_folder || !has_word(record->absent_from, build->backend)) &&
            is_allowed(record, build, spec))
            return record;
    return NULL;
}

const char *recorded_companion(const Build *build, const Requirement *spec)
{
    const CompanionRecord *record = find_record(build, spec, false);
    return record ? record->version : NULL;
}

static const CompanionRecord *record_of_version(const char *name, const Version *version)
{
    EACH(const CompanionRecord, record, companion_records)
        if (same(record->name, name) && same(record->version, version->public))
            return record;
    return NULL;
}

bool companion_may_exist(const Build *build, const Requirement *spec, bool trust_index)
{
    if (!build->record || find_record(build, spec, trust_index))
        return true;
    // The index may hold a version that is newer than the records.
    const Version *pin = specifier_pin(spec->specifier);
    return trust_index && (!pin || (!record_of_version(spec->name, pin) &&
                                    companion_version_suits(build, spec->name, pin)));
}

bool companion_version_suits(const Build *build, const char *name, const Version *version)
{
    const char *nearest = NULL, *oldest = NULL;
    EACH(const CompanionRecord, record, companion_records)
        if (same(record->name, name) &&
            compare_dotted(record->torch, build->version->public) <= 0 &&
            (!nearest || compare_dotted(record->torch, nearest) > 0))
            nearest = record->torch;
    EACH(const CompanionRecord, record, companion_records)
        if (same(record->name, name) && same(record->torch, nearest)) {
            if (same(record->version, version->public))
                return true;
            oldest = record->version;
        }
    // Very old companions name no torch version, so their metadata would allow any.
    return !oldest ||
           (compare_dotted(version->public, oldest) >= 0 &&
            !(same(nearest, build->version->public) && record_of_version(name, version)));
}

const char *companion_mismatch(const Build *build, const char *name, const Version *version,
                               const char *backend)
{
    if (!*backend || !*build->backend || same(backend, build->backend))
        return NULL;
    const CompanionRecord *record = record_of_version(name, version);
    int cuda = backend_cuda(backend);
    if (cuda && cuda / 100 == build->cuda / 100 && !(record && record->same_cuda_minor))
        return NULL;
    return format("%s %s is built for %s, and torch for %s", name, version->public, backend,
                  build->backend);
}
