// Answers one tab-separated question a line about src/packaging, for tests/test_packaging.py.
#include "base/files.h"
#include "machine/python.h"

#include <stdio.h>
#include <stdlib.h>

static const char *next_field(Str *line)
{
    return str_copy(take_field(line, '\t'));
}

static const char *yes_or_no(bool answer)
{
    return answer ? "True" : "False";
}

static const char *answer_version(Str line)
{
    const Version *version = version_parse(line);
    return version ? format("%s %s", version->text, yes_or_no(version_is_prerelease(version)))
                   : NULL;
}

static const char *answer_order(Str line)
{
    const Version *left = version_parse(take_field(&line, '\t')), *right = version_parse(line);
    return left && right ? format("%d", version_compare(left, right)) : NULL;
}

static const char *answer_allows(Str line)
{
    const Version *version = version_parse(take_field(&line, '\t'));
    Specifier specifier;
    return version && specifier_parse(line, false, &specifier)
               ? yes_or_no(specifier_allows(specifier, version))
               : NULL;
}

// Takes a Python version, a platform and a glibc minor version; 0 stands for musl 1.2.
static const Python *take_python(Str *line)
{
    const char *version = next_field(line);
    const char *platform = next_field(line);
    int glibc = (int)strtol(next_field(line), NULL, 10);
    Python *python = python_described(version, platform, glibc);
    python->abi.musl = glibc ? 0 : MUSL_MINOR;
    return python;
}

static const char *answer_requirement(Str line)
{
    const Python *python = take_python(&line);
    const char *extra = next_field(&line);
    Requirement requirement;
    if (!requirement_parse(line, false, &requirement))
        return NULL;
    SORT(requirement.extras, compare_strings);
    return format("%s [%s] %s %s", requirement.name, join(requirement.extras, ","),
                  requirement.url ? requirement.url : "None",
                  yes_or_no(marker_holds(requirement.marker, &python->markers, extra)));
}

static const char *answer_wheel(Str line)
{
    const Python *python = take_python(&line);
    WheelName wheel;
    return wheel_name_parse(str_copy(line), &wheel)
               ? format("%s %s %d", wheel.name, wheel.version->text,
                        wheel_rank(&wheel, &python->abi))
               : NULL;
}

int main(void)
{
    static const struct {
        const char *name;
        const char *(*answer)(Str);
    } questions[] = {{"version\t", answer_version},
                     {"order\t", answer_order},
                     {"allows\t", answer_allows},
                     {"requirement\t", answer_requirement},
                     {"wheel\t", answer_wheel}};
    Str input;
    if (!read_file("/dev/stdin", 64 * MIB, &input))
        return 1;
    while (input.size) {
        Str line = take_field(&input, '\n');
        const char *answer = "unknown question";
        for (size_t i = 0; i < COUNT(questions); i++)
            if (take(&line, questions[i].name))
                answer = questions[i].answer(line);
        puts(answer ? answer : "invalid");
    }
    return 0;
}
