#include "cli/options.h"

#include "base/process.h"

#include <ctype.h>
#include <getopt.h>

#define FIRST_LONG_CODE 256

static Strings values[OPTION_COUNT];
static bool typed[OPTION_COUNT];

bool flag(Option which)
{
    return values[which].count;
}

const char *option(Option which)
{
    return values[which].count ? LAST(values[which]) : NULL;
}

Strings option_values(Option which)
{
    return values[which];
}

static bool add_value(Option which, const char *value, const char *spelling)
{
    const char *choices = option_specs[which].value;
    if (choices && (strchr(choices, '|') || which == OPTION_BACKEND || which == OPTION_DRIVER))
        value = lower_case(str_copy(str_trim(str(value))));
    if (choices && strchr(choices, '|') && !strings_have(split(choices, "|"), value))
        return fail(STATUS_USAGE, "%s takes %s, not '%s'", spelling,
                    join(split(choices, "|"), ", "), value);
    if (choices && !*value)
        return fail(STATUS_USAGE, "%s needs a value", spelling);
    Strings parts = which == OPTION_GPU ? split(value, ",;\n") : (Strings){&value, 1, 1};
    EACH(const char *, part, parts)
        PUSH(values[which], which == OPTION_GPU ? str_copy(str_trim(str(*part))) : *part);
    return true;
}

static bool names_hardware(Option which)
{
    return which == OPTION_GPU || which == OPTION_MACHINE || which == OPTION_BACKEND;
}

// What is typed outranks a variable that would contradict it.
static bool is_overruled(Option which)
{
    return typed[which] || (names_hardware(which) && typed[OPTION_CPU]) ||
           (which == OPTION_CPU &&
            (typed[OPTION_GPU] || typed[OPTION_MACHINE] || typed[OPTION_BACKEND]));
}

static bool read_variable(Option which)
{
    char *name = (char *)format("TORCHPICK_%s", option_specs[which].name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    const char *value = str_copy(str_trim(str(variable(name) ? variable(name) : "")));
    if (!*value || is_overruled(which))
        return true;
    if (option_specs[which].value || is_truthy(value))
        return add_value(which, value, name);
    return has_word("0 false no off n f", lower_case(value)) ||
           fail(STATUS_USAGE, "%s takes 1 or 0, not '%s'", name, value);
}

static Option option_for(int code)
{
    Option which = 0;
    while (which < OPTION_COUNT && code != option_specs[which].letter &&
           code != FIRST_LONG_CODE + (int)which)
        which++;
    return which;
}

static bool read_arguments(const CommandSpec *command, int count, char **arguments)
{
    struct option *longs = NEW_ARRAY(struct option, OPTION_COUNT + 1), *next = longs;
    // Under `run`, the first operand ends torchpick's own options.
    const char *letters = same(command->name, "run") ? "+:" : ":";
    for (const OptionSpec *spec = option_specs; spec < option_specs + OPTION_COUNT; spec++) {
        if (!command_takes(command, spec))
            continue;
        *next++ = (struct option){spec->name, spec->value != NULL, NULL,
                                  FIRST_LONG_CODE + (int)(spec - option_specs)};
        if (spec->letter)
            letters = format("%s%c%s", letters, spec->letter, spec->value ? ":" : "");
    }
    // Reading on after an error lets a later --json shape the error.
    bool ok = true;
    for (int code; (code = getopt_long(count, arguments, letters, longs, NULL)) != -1;) {
        Option which = option_for(code);
        const char *word =
            optopt > 0 && optopt < FIRST_LONG_CODE ? format("-%c", optopt) : arguments[optind - 1];
        if (which < OPTION_COUNT && (ok || !optarg)) {
            typed[which] = true;
            ok &= add_value(which, optarg ? optarg : "", format("--%s", option_specs[which].name));
        } else if (ok && code == ':') {
            ok = fail(STATUS_USAGE, "%s needs a value", word);
        } else if (ok) {
            ok = fail(STATUS_USAGE, "%s has no option %s. See `torchpick %s --help`", command->name,
                      word, command->name);
        }
    }
    return ok;
}

bool options_parse(const CommandSpec *command, int count, char **arguments, Strings *operands)
{
    if (!read_arguments(command, count, arguments))
        return false;
    for (Option which = 0; which < OPTION_HELP; which++)
        if (command_takes(command, &option_specs[which]) && !read_variable(which))
            return false;
    for (int i = optind; i < count; i++)
        PUSH(*operands, arguments[i]);
    if (flag(OPTION_CPU) && (flag(OPTION_GPU) || flag(OPTION_MACHINE) ||
                             (flag(OPTION_BACKEND) && !same(option(OPTION_BACKEND), "cpu"))))
        return fail(STATUS_USAGE,
                    "--cpu cannot go with --gpu, --machine or --backend. Did you mean --or-cpu?");
    return flag(OPTION_HELP) ||
           (operands->count >= command->least && operands->count <= command->most) ||
           fail(STATUS_USAGE, "usage: torchpick %s [OPTION...] %s", command->name,
                command->operands);
}

const char *typed_target_options(void)
{
    Buffer text = {0};
    for (Option which = 0; which <= OPTION_CHANNEL; which++)
        EACH(const char *, value, values[which])
            if (typed[which] && which != OPTION_PYTHON)
                append(&text, " --%s%s%s", option_specs[which].name, **value ? " " : "",
                       **value ? shell_quote(*value) : "");
    return buffer_text(&text);
}
