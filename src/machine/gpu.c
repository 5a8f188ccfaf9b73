#include "machine/gpu.h"

#include "machine/kernels.h"

#define MAX_NAME 120
#define LOWER_LETTERS "abcdefghijklmnopqrstuvwxyz"
// Words that tell variants of one chip apart, or nothing at all.
#define IDLE_WORDS                                                                              \
    "nvidia geforce tesla generation edition gpu laptop mobile with max q design pcie oem lhr " \
    "dgx dgxs fhhl ls ac d grid nvgpu"
#define SERIES "rtx gtx gt"
#define NUMBERED_IDLE_WORDS "sxm hbm nvl"

Gpu gpu_described(const char *name, int capability)
{
    return (Gpu){.name = name, .capability = capability, .uuid = "", .pci_address = ""};
}

static bool is_number(Strings words, size_t index)
{
    return index < words.count && consists_of(words.items[index], DIGITS);
}

// "A100-SXM4-80GB" gives "a" and "100".
static Strings telling_words(const char *name)
{
    Strings words = {0}, kept = {0};
    Str rest = str(lower_case(name));
    for (take_until(&rest, LOWER_LETTERS DIGITS); rest.size;
         take_until(&rest, LOWER_LETTERS DIGITS)) {
        Str word = take_while(&rest, DIGITS);
        word = word.size ? word : take_while(&rest, LOWER_LETTERS);
        if (word.size > 3 && (take(&word, "rtx") || take(&word, "gtx")))
            PUSH(words, str_copy((Str){word.data - 3, 3}));
        PUSH(words, str_copy(word));
    }
    PUSH(words, "mig");
    for (size_t i = 0; !same(words.items[i], "mig"); i++) {
        const char *word = words.items[i], *next = words.items[i + 1];
        bool has_model = is_number(kept, 0) || kept.count > 1;
        // Memory, also as a virtual GPU's profile gives it: "A40-24Q".
        if (is_number(words, i) && (same(next, "gb") || (has_model && has_word("g q c", next))))
            i++;
        else if (has_word(NUMBERED_IDLE_WORDS, word))
            i += is_number(words, i + 1) && !same(words.items[i + 2], "gb");
        else if (!has_word(IDLE_WORDS, word) && !(same(word, "e") && i > 1) &&
                 !(has_word(SERIES, word) && is_number(words, i + 1)))
            PUSH(kept, word);
    }
    return kept;
}

static bool abbreviates(Strings typed, Strings known)
{
    size_t matched = 0;
    bool numbered = false;
    EACH(const char *, word, known)
        if (matched < typed.count && same(*word, typed.items[matched]))
            numbered |= is_number(typed, matched++);
    return typed.count && matched == typed.count &&
           (numbered || same(known.items[0], "jetson") || strings_have(typed, "titan") ||
            same(LAST(typed), LAST(known)));
}

static size_t edit_distance(const char *left, const char *right)
{
    size_t size = strlen(right), *row = NEW_ARRAY(size_t, size + 1);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *left; left++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t swapped = diagonal + (*left != right[j - 1]);
            diagonal = row[j];
            row[j] = SMALLER(swapped, SMALLER(row[j], row[j - 1]) + 1);
        }
    }
    return row[size];
}

static bool refuse_unknown(const char *text)
{
    const char *typed = join(telling_words(text), ""), *nearest = NULL;
    const char *typed_in_full = join(split(lower_case(text), " -_"), "");
    size_t least = consists_of(text, DIGITS ".+") && strchr(text, '.') ? 0 : SIZE_MAX;
    EACH(const GpuRecord, record, gpu_records) {
        Str full = str(join(split(lower_case(record->name), " -"), ""));
        (void)(take(&full, "geforce") || take(&full, "tesla"));
        size_t brief = edit_distance(typed, join(telling_words(record->name), ""));
        size_t whole = edit_distance(typed_in_full, full.data);
        if (SMALLER(brief, whole) <= SMALLER(strlen(typed_in_full) / 3, 2) &&
            brief + whole < least) {
            least = brief + whole;
            nearest = record->name;
        }
    }
    return fail(STATUS_USAGE,
                "unknown GPU '%s'.%s Any GPU can be given by its compute capability, such as 8.9",
                text, nearest ? format(" Did you mean '%s'?", nearest) : "");
}

// A GTX 450 is no MX450, and an RTX 4000 no Quadro P4000.
static bool series_agrees(const char *typed, const char *known)
{
    const char *series = strstr(typed, "rtx") ? "RTX" : strstr(typed, "gt") ? "GT" : "";
    return strstr(known, series);
}

static Gpus matching_gpus(const char *text, Strings typed)
{
    Gpus exact = {0}, partial = {0};
    EACH(const GpuRecord, record, gpu_records) {
        Strings known = telling_words(record->name);
        Gpus *matches = typed.count == known.count ? &exact : &partial;
        if (abbreviates(typed, known) && series_agrees(lower_case(text), record->name))
            PUSH(*matches, gpu_described(record->name, record->capability));
    }
    return exact.count ? exact : partial;
}

static bool add_named(const char *text, Gpus *gpus)
{
    Strings typed = telling_words(text);
    Gpus matches = matching_gpus(text, typed);
    // A Ti or SUPER that the records lack has the capability of the plain card.
    bool is_variant = false;
    while (!matches.count && typed.count > 1 && has_word("ti super", LAST(typed))) {
        typed.count--;
        matches = matching_gpus(text, typed);
        is_variant = true;
    }
    if (!matches.count)
        return refuse_unknown(text);
    EACH(const Gpu, match, matches)
        if (match->capability != matches.items[0].capability)
            return fail(STATUS_USAGE, "the GPU '%s' is ambiguous: it could be %s", text,
                        gpus_text(matches));
    PUSH(*gpus, gpu_described(matches.count > 1 || is_variant ? text : matches.items[0].name,
                              matches.items[0].capability));
    return true;
}

static int take_capability(Str *rest)
{
    uint64_t number, minor;
    bool labelled = take_any_case(rest, "sm") || take_any_case(rest, "compute");
    take_while(rest, "_- ");
    if (!take_number(rest, &number) || number > 999)
        return 0;
    if (take(rest, "."))
        return take_number(rest, &minor) && minor < 10 && number < 100 ? (int)(number * 10 + minor)
                                                                       : 0;
    (void)(labelled && (take(rest, "a") || take(rest, "f")));
    return labelled || capability_record((int)number) ? (int)number : 0;
}

bool gpus_parse(const char *text, const char *platform, Gpus *gpus)
{
    if (strlen(text) > MAX_NAME)
        return fail(STATUS_USAGE, "unknown GPU '%.40s...'", text);
    Str name = str_trim(str(text));
    bool and_newer = name.size && name.data[name.size - 1] == '+';
    Str rest = name = str_trim((Str){name.data, name.size - and_newer});
    int capability = take_capability(&rest);
    if (capability >= 10 && !rest.size)
        PUSH(*gpus, gpu_described("", capability));
    else if (!add_named(str_copy(name), gpus))
        return false;
    capability = LAST(*gpus).capability;
    EACH(const CapabilityRecord, record, capability_records)
        if (and_newer && record->capability > capability && has_word(record->platforms, platform)) {
            PUSH(*gpus, gpu_described("", record->capability));
            LAST(*gpus).is_implied = true;
        }
    return true;
}

Gpu gpu_by_pci_id(int device)
{
    const char *id = format("%04x", device);
    EACH(const GpuRecord, record, gpu_records)
        if (has_word(record->pci_ids, id))
            return gpu_described(record->name, record->capability);
    Gpu gpu = gpu_described(format("NVIDIA device %s", id), 0);
    EACH(const PciRangeRecord, range, pci_range_records)
        if (device >= range->first && device <= range->last)
            gpu.capability = range->capability;
    return gpu;
}

const char *gpu_text(const Gpu *gpu)
{
    if (!gpu->capability)
        return gpu->name;
    const char *capability = capability_text(gpu->capability);
    return *gpu->name ? format("%s (%s)", gpu->name, capability) : format("GPU %s", capability);
}

const char *gpus_text(Gpus gpus)
{
    Strings names = {0};
    bool and_newer = false;
    EACH(const Gpu, gpu, gpus) {
        and_newer |= gpu->is_implied;
        if (!gpu->is_implied)
            strings_add(&names, gpu_text(gpu));
    }
    return format("%s%s", join(names, ", "), and_newer ? " and newer" : "");
}

bool gpus_have(Gpus gpus, int capability)
{
    EACH(const Gpu, gpu, gpus)
        if (gpu->capability == capability)
            return true;
    return false;
}
