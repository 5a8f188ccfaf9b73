#include "packaging/requirement.h"

#include <ctype.h>
#include <stdlib.h>

#define NAME_CHARACTERS LETTERS DIGITS "-_."
#define MAX_REQUIREMENT_LENGTH 8192

const char *normal_name(Str name)
{
    char *normal = allocate(name.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < name.size; i++) {
        char character = name.data[i];
        if (character != '-' && character != '_' && character != '.')
            normal[size++] = (char)tolower((unsigned char)character);
        else if (!size || normal[size - 1] != '-')
            normal[size++] = '-';
    }
    return normal;
}

bool is_valid_name(Str name)
{
    Str rest = name;
    take_while(&rest, NAME_CHARACTERS);
    return name.size && !rest.size && isalnum((unsigned char)name.data[0]) &&
           isalnum((unsigned char)name.data[name.size - 1]);
}

static const char *take_name(Str *rest)
{
    take_while(rest, SPACES);
    Str name = take_while(rest, NAME_CHARACTERS);
    take_while(rest, SPACES);
    return is_valid_name(name) ? normal_name(name) : NULL;
}

static bool take_extras(Str *rest, Strings *extras)
{
    take_while(rest, SPACES);
    if (take(rest, "]"))
        return true;
    do {
        const char *extra = take_name(rest);
        if (!extra)
            return false;
        strings_add(extras, extra);
    } while (take(rest, ","));
    return take(rest, "]");
}

// Returns what is wrong, or NULL.
static const char *parse_parts(Str rest, bool lenient, Requirement *requirement)
{
    if (rest.size > MAX_REQUIREMENT_LENGTH)
        return "it is too long";
    if (!(requirement->name = take_name(&rest)))
        return "it does not start with a package name";
    if (take(&rest, "[") && !take_extras(&rest, &requirement->extras))
        return "its extras are malformed";
    take_while(&rest, SPACES);
    if (take(&rest, "@")) {
        take_while(&rest, SPACES);
        if (!*(requirement->url = str_copy(take_until(&rest, SPACES))))
            return "no URL follows the @";
    } else {
        bool parenthesised = take(&rest, "(");
        if (!specifier_parse(take_until(&rest, ";)"), lenient, &requirement->specifier) ||
            parenthesised != take(&rest, ")"))
            return "its version specifier is malformed (one that works: ==2.14.1)";
    }
    take_while(&rest, SPACES);
    if (rest.size && (!take(&rest, ";") || !(requirement->marker = marker_parse(rest))))
        return "its environment marker is malformed";
    return NULL;
}

bool requirement_parse(Str text, bool lenient, Requirement *requirement)
{
    *requirement = (Requirement){.text = str_copy(str_trim(text))};
    const char *fault = parse_parts(text, lenient, requirement);
    return !fault || fail(STATUS_USAGE, "'%.200s' is no requirement: %s", requirement->text, fault);
}

Requirement requirement_from(const char *text)
{
    Requirement requirement;
    if (!requirement_parse(str(text), false, &requirement))
        abort();
    return requirement;
}

const char *requirement_text(const Requirement *requirement)
{
    const char *extras = join(requirement->extras, ",");
    return format("%s%s%s", requirement->name, *extras ? format("[%s]", extras) : "",
                  specifier_text(requirement->specifier));
}
