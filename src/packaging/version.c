#include "packaging/version.h"

#include <inttypes.h>

#define MAX_VERSION_LENGTH 256

static void skip_separator(Str *rest)
{
    (void)(take(rest, ".") || take(rest, "-") || take(rest, "_"));
}

// A label such as ".post2" or "-rc". Returns the spelling that matched, or NULL.
static const char *take_label(Str *rest, const char *const *spellings, uint64_t *number)
{
    Str after = *rest;
    skip_separator(&after);
    for (; *spellings; spellings++)
        if (take_any_case(&after, *spellings)) {
            skip_separator(&after);
            take_number(&after, number);
            *rest = after;
            return *spellings;
        }
    return NULL;
}

static bool take_number_after(Str *rest, const char *prefix, uint64_t *number)
{
    Str after = *rest;
    if (!take(&after, prefix) || !take_number(&after, number))
        return false;
    *rest = after;
    return true;
}

static const char *parse_local(Str rest)
{
    Buffer local = {0};
    for (;;) {
        Str part = take_while(&rest, LETTERS DIGITS);
        if (!part.size)
            return NULL;
        if (consists_of(str_copy(part), DIGITS))
            while (part.size > 1 && take(&part, "0"))
                continue;
        append_slice(&local, part);
        if (!rest.size)
            return lower_case(buffer_text(&local));
        skip_separator(&rest);
        PUSH(local, '.');
    }
}

static const char *spell_public(const Version *version)
{
    Buffer text = {0};
    if (version->epoch)
        append(&text, "%" PRIu64 "!", version->epoch);
    for (size_t i = 0; i < version->release.count; i++)
        append(&text, "%s%" PRIu64, i ? "." : "", version->release.items[i]);
    if (version->phase)
        append(&text, "%c%s%" PRIu64, version->phase, version->phase == 'r' ? "c" : "",
               version->pre);
    if (version->has_post)
        append(&text, ".post%" PRIu64, version->post);
    if (version->has_dev)
        append(&text, ".dev%" PRIu64, version->dev);
    return buffer_text(&text);
}

const Version *version_parse(Str text)
{
    static const char *const pre[] = {"alpha", "a", "beta", "b", "preview", "pre", "c", "rc", NULL};
    static const char *const post[] = {"post", "rev", "r", NULL};
    static const char *const dev[] = {"dev", NULL};
    Str rest = str_trim(text);
    Version version = {.local = ""};
    uint64_t number;
    take_any_case(&rest, "v");
    if (rest.size > MAX_VERSION_LENGTH || !take_number(&rest, &number))
        return NULL;
    uint64_t first = number;
    if (take_number_after(&rest, "!", &number))
        version.epoch = first;
    do
        PUSH(version.release, number);
    while (take_number_after(&rest, ".", &number));
    const char *phase = take_label(&rest, pre, &version.pre);
    version.phase = (char)(!phase ? 0 : *phase == 'a' || *phase == 'b' ? *phase : 'r');
    version.has_post =
        take_number_after(&rest, "-", &version.post) || take_label(&rest, post, &version.post);
    version.has_dev = take_label(&rest, dev, &version.dev);
    if (rest.size && (!take(&rest, "+") || !(version.local = parse_local(rest))))
        return NULL;
    version.public = spell_public(&version);
    version.text = *version.local ? format("%s+%s", version.public, version.local) : version.public;
    return allocate_copy(&version, sizeof version);
}

static uint64_t release_part(const Version *version, size_t index)
{
    return index < version->release.count ? version->release.items[index] : 0;
}

static int compare_release(const Version *left, const Version *right, size_t parts)
{
    int order = ORDER(left->epoch, right->epoch);
    for (size_t i = 0; i < parts && !order; i++)
        order = ORDER(release_part(left, i), release_part(right, i));
    return order;
}

static int compare_base(const Version *left, const Version *right)
{
    return compare_release(left, right, LARGER(left->release.count, right->release.count));
}

static int phase_rank(const Version *version)
{
    return version->phase ? version->phase : version->has_dev && !version->has_post ? 0 : 'z';
}

int version_compare_public(const Version *left, const Version *right)
{
    const int orders[] = {
        compare_base(left, right),      ORDER(phase_rank(left), phase_rank(right)),
        ORDER(left->pre, right->pre),   ORDER(left->has_post, right->has_post),
        ORDER(left->post, right->post), ORDER(right->has_dev, left->has_dev),
        ORDER(left->dev, right->dev),
    };
    for (size_t i = 0; i < COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static bool is_number(Str part)
{
    take_while(&part, DIGITS);
    return !part.size;
}

static int compare_local(Str left, Str right)
{
    while (left.size && right.size) {
        Str a = take_field(&left, '.'), b = take_field(&right, '.');
        int order = ORDER(is_number(a), is_number(b));
        if (!order && is_number(a))
            order = ORDER(a.size, b.size);
        if (!order)
            order = memcmp(a.data, b.data, SMALLER(a.size, b.size));
        if (order || a.size != b.size)
            return order ? ORDER(order, 0) : ORDER(a.size, b.size);
    }
    return ORDER(left.size, right.size);
}

int version_compare(const Version *left, const Version *right)
{
    int order = version_compare_public(left, right);
    return order ? order : compare_local(str(left->local), str(right->local));
}

bool version_is_prerelease(const Version *version)
{
    return version->phase || version->has_dev;
}

static bool parse_operand(Str operand, bool lenient, Clause *clause)
{
    bool equality = has_word("== !=", clause->relation);
    bool wildcard = ends_with(clause->operand, ".*");
    operand.size -= wildcard ? 2 : 0;
    const Version *version = clause->version = version_parse(operand);
    clause->wildcard = wildcard && equality;
    if (!version || (wildcard && !equality && !lenient))
        return false;
    if (wildcard && (version_is_prerelease(version) || version->has_post || *version->local))
        return false;
    clause->operand = clause->wildcard ? format("%s.*", version->text) : version->text;
    return (equality || !*version->local || lenient) &&
           (!same(clause->relation, "~=") || version->release.count > 1);
}

static bool take_clause(Str *rest, bool lenient, Clause *clause)
{
    static const char *const relations[] = {"===", "==", "!=", "<=", ">=", "~=", "<", ">"};
    *clause = (Clause){0};
    for (size_t i = 0; i < COUNT(relations) && !clause->relation; i++)
        if (take(rest, relations[i]))
            clause->relation = relations[i];
    if (!clause->relation)
        return false;
    take_while(rest, lenient ? SPACES "'\"" : SPACES);
    Str operand = take_until(rest, lenient ? SPACES ",;)<>='\"" : SPACES ",;)");
    // With a comma missing, the next operator may have begun.
    if (lenient && operand.size && strchr("!~", operand.data[operand.size - 1]))
        *rest = (Str){operand.data + --operand.size, rest->size + 1};
    clause->operand = str_copy(operand);
    return same(clause->relation, "===") || parse_operand(operand, lenient, clause);
}

bool specifier_parse(Str text, bool lenient, Specifier *specifier)
{
    // Mending slips must not spoil a valid text, such as "===a=b".
    if (lenient && specifier_parse(text, false, specifier))
        return true;
    *specifier = (Specifier){0};
    for (take_while(&text, SPACES ","); text.size; take_while(&text, SPACES ",")) {
        Clause clause;
        if (!take_clause(&text, lenient, &clause))
            return false;
        PUSH(*specifier, clause);
        take_while(&text, lenient ? SPACES "'\"" : SPACES);
        if (!lenient && text.size && *text.data != ',')
            return false;
    }
    return true;
}

static bool is_equal(const Clause *clause, const Version *version)
{
    const Version *wanted = clause->version;
    if (clause->wildcard)
        return !compare_release(version, wanted, wanted->release.count);
    return !(*wanted->local ? version_compare : version_compare_public)(version, wanted);
}

// "<2" shuts out 2.0rc1 too.
static bool is_below(const Version *version, const Version *bound)
{
    Version earliest = *bound;
    earliest.has_dev |= !version_is_prerelease(bound);
    return version_compare_public(version, &earliest) < 0;
}

// ">2" shuts out 2.0.post1 too.
static bool is_above(const Version *version, const Version *bound)
{
    bool post_of_bound = version->has_post && !bound->has_post && !bound->has_dev &&
                         !compare_base(version, bound) && version->phase == bound->phase &&
                         version->pre == bound->pre;
    return version_compare_public(version, bound) > 0 && !post_of_bound;
}

static bool clause_allows(const Clause *clause, const Version *version)
{
    const char *relation = clause->relation;
    const Version *bound = clause->version;
    if (!bound)
        return str_is_any_case(str(version->text), clause->operand);
    if (*relation == '=' || *relation == '!')
        return is_equal(clause, version) == (*relation == '=');
    if (!relation[1])
        return *relation == '<' ? is_below(version, bound) : is_above(version, bound);
    int order = version_compare_public(version, bound);
    if (*relation == '~')
        return order >= 0 && !compare_release(version, bound, bound->release.count - 1);
    return *relation == '<' ? order <= 0 : order >= 0;
}

bool specifier_allows(Specifier specifier, const Version *version)
{
    EACH(const Clause, clause, specifier)
        if (!clause_allows(clause, version))
            return false;
    return true;
}

bool specifier_names_prerelease(Specifier specifier)
{
    EACH(const Clause, clause, specifier)
        if (clause->version && version_is_prerelease(clause->version) && *clause->relation != '!')
            return true;
    return false;
}

const Version *specifier_pin(Specifier specifier)
{
    EACH(const Clause, clause, specifier)
        if (*clause->relation == '=' && !clause->wildcard)
            return version_parse(str(clause->operand));
    return NULL;
}

const char *specifier_text(Specifier specifier)
{
    Buffer text = {0};
    EACH(const Clause, clause, specifier)
        append(&text, "%s%s%s", text.count ? "," : "", clause->relation, clause->operand);
    return buffer_text(&text);
}
