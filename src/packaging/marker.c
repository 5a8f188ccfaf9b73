// Environment markers, as declared in requirement.h.
#include "packaging/requirement.h"

#define MAX_MARKER_DEPTH 32
#define VERSION_VARIABLES \
    "python_version python_full_version implementation_version platform_release"
#define VARIABLES                                                                                \
    VERSION_VARIABLES " os_name sys_platform platform_system platform_version platform_machine " \
                      "platform_python_implementation implementation_name extra"

typedef struct {
    const char *text;
    bool is_variable;
} Operand;

struct Marker {
    const char *relation; // a comparison, or "and" or "or" over `parts`
    Operand left, right;
    LIST(const Marker *) parts;
};

static bool take_word(Str *rest, const char *word)
{
    Str after = *rest;
    take_while(&after, SPACES);
    if (!str_is(take_while(&after, LETTERS DIGITS "_"), word))
        return false;
    *rest = after;
    return true;
}

static bool take_operand(Str *rest, Operand *operand)
{
    take_while(rest, SPACES);
    const char *quote = take(rest, "'") ? "'" : take(rest, "\"") ? "\"" : NULL;
    if (quote) {
        *operand = (Operand){str_copy(take_until(rest, quote)), false};
        return take(rest, quote);
    }
    // Old metadata spells "os_name" as "os.name".
    const char *name = join(split(str_copy(take_while(rest, LETTERS DIGITS "_.")), "."), "_");
    name = same(name, "python_implementation") ? "platform_python_implementation" : name;
    *operand = (Operand){name, true};
    return has_word(VARIABLES, name);
}

static const char *take_relation(Str *rest)
{
    if (take_word(rest, "not"))
        return take_word(rest, "in") ? "not in" : NULL;
    if (take_word(rest, "in"))
        return "in";
    take_while(rest, SPACES);
    const char *relation = str_copy(take_while(rest, "<>=!~"));
    return has_word("< <= == != >= > ~= ===", relation) ? relation : NULL;
}

static const Marker *take_joined(Str *rest, const char *word, int depth);

static const Marker *take_atom(Str *rest, int depth)
{
    take_while(rest, SPACES);
    if (take(rest, "(")) {
        const Marker *inner = depth < MAX_MARKER_DEPTH ? take_joined(rest, "or", depth + 1) : NULL;
        take_while(rest, SPACES);
        return take(rest, ")") ? inner : NULL;
    }
    Marker *marker = NEW(Marker);
    bool ok = take_operand(rest, &marker->left) && (marker->relation = take_relation(rest)) &&
              take_operand(rest, &marker->right);
    return ok ? marker : NULL;
}

static const Marker *take_joined(Str *rest, const char *word, int depth)
{
    Marker *marker = NEW(Marker);
    marker->relation = word;
    do {
        const Marker *part =
            same(word, "or") ? take_joined(rest, "and", depth) : take_atom(rest, depth);
        if (!part)
            return NULL;
        PUSH(marker->parts, part);
    } while (take_word(rest, word));
    return marker;
}

const Marker *marker_parse(Str text)
{
    const Marker *marker = take_joined(&text, "or", 0);
    return str_trim(text).size ? NULL : marker;
}

static const char *value_of(Operand operand, const Map *values, const char *extra)
{
    if (!operand.is_variable)
        return operand.text;
    const char *value = same(operand.text, "extra") ? extra : map_get(values, operand.text);
    return value ? value : "";
}

static bool comparison_holds(const Marker *marker, const Map *values, const char *extra)
{
    const char *name = marker->left.is_variable ? marker->left.text : marker->right.text;
    const char *left = value_of(marker->left, values, extra), *relation = marker->relation;
    const char *right = value_of(marker->right, values, extra);
    if (same(name, "extra")) {
        left = normal_name(str(left));
        right = normal_name(str(right));
    }
    if (ends_with(relation, "in"))
        return (strstr(right, left) != NULL) == same(relation, "in");
    Specifier specifier;
    if (has_word(VERSION_VARIABLES, name) && !strchr(right, ',') &&
        specifier_parse(str(format("%s%s", relation, right)), false, &specifier)) {
        const Version *version = version_parse(str(left));
        return version && specifier_allows(specifier, version);
    }
    // Text has no order.
    return same(relation, "!=") ? !same(left, right) : relation[1] && same(left, right);
}

bool marker_holds(const Marker *marker, const Map *values, const char *extra)
{
    if (!marker)
        return true;
    if (!marker->parts.count)
        return comparison_holds(marker, values, extra);
    bool any = same(marker->relation, "or");
    for (size_t i = 0; i < marker->parts.count; i++)
        if (marker_holds(marker->parts.items[i], values, extra) == any)
            return any;
    return !any;
}
