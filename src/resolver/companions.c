#include "resolver/companions.h"

static bool is_allowed(const char *version, const Build *build, const Requirement *spec)
{
    const Version *labelled =
        version_parse(str(*build->backend ? format("%s+%s", version, build->backend) : version));
    return labelled && specifier_allows(spec->specifier, labelled);
}

static const CompanionRecord *find_record(const Build *build, const Requirement *spec,
                                          bool in_any_folder)
{
    EACH(const CompanionRecord, record, companion_records)
        if (same(record->torch, build->version->public) && same(record->name, spec->name) &&
            (in_any_folder || !has_word(record->absent_from, build->backend)) &&
            is_allowed(record->version, build, spec))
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

// A version that the records lack is taken to serve no torch that its predecessor does not.
static bool may_be_unrecorded(const Build *build, const Requirement *spec, const char *version)
{
    const char *predecessor = "";
    bool serves = false;
    EACH(const CompanionRecord, record, companion_records)
        if (same(record->name, spec->name) && compare_dotted(record->version, version) <= 0 &&
            compare_dotted(record->version, predecessor) > 0)
            predecessor = record->version;
    EACH(const CompanionRecord, record, companion_records)
        serves |= same(record->name, spec->name) && same(record->version, predecessor) &&
                  same(record->torch, build->version->public);
    return serves && compare_dotted(predecessor, version) && is_allowed(version, build, spec);
}

bool companion_may_exist(const Build *build, const Requirement *spec, bool trust_index)
{
    if (!build->record || find_record(build, spec, trust_index))
        return true;
    if (!trust_index)
        return false;
    // If the specifier allows an unrecorded version, it allows one at, or just above, a bound.
    EACH(const Clause, clause, spec->specifier)
        if (clause->version &&
            (may_be_unrecorded(build, spec, clause->version->public) ||
             may_be_unrecorded(build, spec, format("%s.0.0.1", clause->version->public))))
            return true;
    return !find_record(build, &(Requirement){.name = spec->name}, true);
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
