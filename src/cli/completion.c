#include "cli/commands.h"
#include "cli/output.h"

#define EACH_OPTION(option, command)                                                              \
    for (const OptionSpec *option = option_specs; option < option_specs + OPTION_COUNT; option++) \
        if (command_takes(command, option))

// "a b c" for "a|b|c"; "" for a placeholder.
static const char *choices_of(const char *text)
{
    return text && strchr(text, '|') ? join(split(text, "|"), " ") : "";
}

static const char *command_names(void)
{
    Strings names = {0};
    EACH(const CommandSpec, command, command_specs)
        PUSH(names, command->name);
    return join(names, " ");
}

static void print_bash(void)
{
    print("_torchpick() {\n  local words=\n  case $COMP_CWORD:${COMP_WORDS[1]} in\n    1:*) "
          "words='%s --help --version' ;;",
          command_names());
    EACH(const CommandSpec, command, command_specs) {
        Strings words = {0};
        EACH_OPTION(option, command)
            PUSH(words, format("--%s", option->name));
        print("    *:%s) [[ $2 == -* ]] && words='%s' || words='%s' ;;", command->name,
              join(words, " "), choices_of(command->operands));
    }
    print("  esac\n  case $3 in");
    for (const OptionSpec *option = option_specs; option < option_specs + OPTION_COUNT; option++)
        if (option->value)
            print("    --%s) words='%s' ;;", option->name, choices_of(option->value));
    print("  esac\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\ncomplete -o "
          "default -F _torchpick torchpick");
}

static void print_zsh(void)
{
    print("#compdef torchpick\nif (( CURRENT == 2 )); then\n  compadd -- %s --help --version\n  "
          "return\nfi\nshift words\n(( CURRENT-- ))\ncase $words[1] in",
          command_names());
    EACH(const CommandSpec, command, command_specs) {
        print("  %s) _arguments \\", command->name);
        EACH_OPTION(option, command) {
            const char *choices = choices_of(option->value),
                       *value = *choices ? format(":value:(%s)", choices) : ":value:_files";
            print("    %s \\",
                  shell_quote(format("*--%s%s[%s]%s", option->name, option->value ? "=" : "",
                                     option->help, option->value ? value : "")));
        }
        print("    '*:operand:%s' ;;", *choices_of(command->operands)
                                           ? format("(%s)", choices_of(command->operands))
                                           : "_files");
    }
    print("esac");
}

static void print_fish(void)
{
    EACH(const CommandSpec, command, command_specs) {
        const char *within =
            format("complete -c torchpick -n '__fish_seen_subcommand_from %s'", command->name);
        print("complete -c torchpick -f -n __fish_use_subcommand -a %s -d \"%s\"", command->name,
              command->help);
        if (*choices_of(command->operands))
            print("%s -f -a '%s'", within, choices_of(command->operands));
        EACH_OPTION(option, command)
            print("%s -l %s%s -d \"%s\"", within, option->name,
                  *choices_of(option->value) ? format(" -x -a '%s'", choices_of(option->value))
                  : option->value            ? " -r"
                                             : "",
                  option->help);
    }
}

bool completion_command(Strings shell)
{
    const char *name = shell.items[0];
    if (!has_word("bash zsh fish", name))
        return fail(STATUS_USAGE, "completion takes bash, zsh or fish, not '%s'", name);
    (same(name, "bash") ? print_bash : same(name, "zsh") ? print_zsh : print_fish)();
    return true;
}
