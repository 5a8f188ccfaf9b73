#include "cli/options.h"

#include "base/process.h"
#include "net/url.h"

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

static bool add_gpus(const char *list, const char *spelling)
{
    size_t before = values[OPTION_GPU].count;
    for (Str rest = str(list); take_while(&rest, ",;" SPACES), rest.size;)
        PUSH(values[OPTION_GPU], str_copy(str_trim(take_until(&rest, ",;\n"))));
    return values[OPTION_GPU].count > before || fail(STATUS_USAGE, "%s needs a value", spelling);
}

static bool add_value(Option which, const char *value, const char *spelling)
{
    const char *placeholder = option_specs[which].value;
    Strings choices = choices_in(placeholder);
    if (choices.count || which == OPTION_BACKEND || which == OPTION_DRIVER)
        value = lower_case(str_copy(str_trim(str(value))));
    // `--gpu $GPU --driver 580`, with GPU unset, must not take "--driver" for a GPU.
    if (placeholder && (!*value || starts_with(value, "--")))
        return fail(STATUS_USAGE, "%s needs a value", spelling);
    if (choices.count && !strings_have(choices, value))
        return fail(STATUS_USAGE, "%s takes %s, not '%s'", spelling, join(choices, ", "), value);
    if (which == OPTION_GPU)
        return add_gpus(value, spelling);
    PUSH(values[which], value);
    return true;
}

// What is typed outranks a variable that would contradict it.
static bool is_overruled(Option which)
{
    static const Option rivals[][2] = {{OPTION_CPU, OPTION_GPU},
                                       {OPTION_CPU, OPTION_MACHINE},
                                       {OPTION_CPU, OPTION_BACKEND},
                                       {OPTION_QUIET, OPTION_VERBOSE}};
    for (size_t i = 0; i < COUNT(rivals); i++)
        if ((which == rivals[i][0] && typed[rivals[i][1]]) ||
            (which == rivals[i][1] && typed[rivals[i][0]]))
            return true;
    return typed[which];
}

static const char *variable_for(Option which)
{
    char *name = (char *)format("TORCHPICK_%s", option_specs[which].name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return name;
}

static bool read_variable(Option which)
{
    const char *name = variable_for(which);
    const char *value = str_copy(str_trim(str(variable(name) ? variable(name) : "")));
    if (!*value || is_overruled(which))
        return true;
    if (option_specs[which].value)
        return add_value(which, value, name);
    if (is_truthy(value))
        return add_value(which, "", name);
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

// Explains what getopt_long stopped at. `word` is the last argument that it passed.
static bool refuse_option(const CommandSpec *command, int code, const char *word)
{
    if (optopt > 0 && optopt < FIRST_LONG_CODE)
        word = format("-%c", optopt);
    Str rest = str(word);
    // What follows "=" may be a URL with a login.
    const char *name = str_copy(take_field(&rest, '='));
    if (code == ':')
        return fail(STATUS_USAGE, "%s needs a value", name);
    if (optopt >= FIRST_LONG_CODE)
        return fail(STATUS_USAGE, "%s takes no value", name);
    return fail(STATUS_USAGE, "%s has no option %s. See `torchpick %s --help`", command->name, name,
                command->name);
}

static bool read_arguments(const CommandSpec *command, int count, char **arguments)
{
    struct option *longs = NEW_ARRAY(struct option, OPTION_COUNT + 1), *next = longs;
    // Under `run`, the first operand ends torchpick's own options.
    const char *letters = same(command->name, "run") ? "+:" : ":";
    EACH_OPTION(spec, command) {
        *next++ = (struct option){spec->name, spec->value != NULL, NULL,
                                  FIRST_LONG_CODE + (int)(spec - option_specs)};
        if (spec->letter)
            letters = format("%s%c%s", letters, spec->letter, spec->value ? ":" : "");
    }
    // Reading on after an error lets a later --json shape the error.
    bool ok = true;
    for (int code; (code = getopt_long(count, arguments, letters, longs, NULL)) != -1;) {
        Option which = option_for(code);
        if (which == OPTION_COUNT) {
            ok = ok && refuse_option(command, code, arguments[optind - 1]);
        } else if (ok || !optarg) {
            typed[which] = true;
            ok &= add_value(which, optarg ? optarg : "", format("--%s", option_specs[which].name));
        }
    }
    return ok;
}

static bool read_variables(const CommandSpec *command)
{
    for (Option which = 0; which < OPTION_HELP; which++)
        if (which != OPTION_JSON && command_takes(command, &option_specs[which]) &&
            !read_variable(which))
            return false;
    // Only now is it known whether to be verbose.
    for (Option which = 0; which < OPTION_HELP; which++)
        if (flag(which) && !typed[which])
            report(LEVEL_DETAIL, "%s = %s (from %s)", option_specs[which].name,
                   mask_login(variable(variable_for(which))), variable_for(which));
    return true;
}

static bool check_usage(const CommandSpec *command, Strings operands)
{
    if (flag(OPTION_CPU) && (flag(OPTION_GPU) || flag(OPTION_MACHINE) ||
                             (flag(OPTION_BACKEND) && !same(option(OPTION_BACKEND), "cpu"))))
        return fail(STATUS_USAGE,
                    "--cpu cannot go with --gpu, --machine or --backend. Did you mean --or-cpu?");
    return (operands.count >= command->least && operands.count <= command->most) ||
           fail(STATUS_USAGE, "usage: %s", usage_of(command));
}

bool options_parse(const CommandSpec *command, int count, char **arguments, Strings *operands)
{
    bool ok = read_arguments(command, count, arguments);
    for (int i = optind; i < count; i++)
        PUSH(*operands, arguments[i]);
    // Help and completion scripts have no JSON form, and no variable may stand in their way.
    if (ok && (flag(OPTION_HELP) || same(command->name, "completion"))) {
        values[OPTION_JSON].count = 0;
        return flag(OPTION_HELP) || check_usage(command, *operands);
    }
    // This variable comes first, since it shapes every error.
    return read_variable(OPTION_JSON) && ok && read_variables(command) &&
           check_usage(command, *operands);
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
