#include "cli/commands.h"
#include "cli/output.h"

static const char *choice_words(const char *value)
{
    return join(choices_in(value), " ");
}

static const char *command_names(void)
{
    Strings names = {0};
    EACH(const CommandSpec, command, command_specs)
        PUSH(names, command->name);
    return join(names, " ");
}

static void print_bash_command(const CommandSpec *command)
{
    Strings names = {0};
    EACH_OPTION(option, command)
        PUSH(names, format("--%s", option->name));
    print("    *:%s) [[ $word == -* ]] && words='%s' || words='%s' ;;", command->name,
          join(names, " "), choice_words(command->operands));
}

// Where `words` stays empty, `-o default` completes file names.
static void print_bash(void)
{
    print("_torchpick() {\n"
          "  local word=$2 previous=$3 words=\n"
          "  COMPREPLY=()\n"
          "  [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]] && return\n"
          "  # bash splits --name=value at the sign.\n"
          "  [[ $word == = ]] && word=\n"
          "  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "  case $COMP_CWORD:${COMP_WORDS[1]} in\n"
          "    1:*) words='%s --help --version' ;;",
          command_names());
    EACH(const CommandSpec, command, command_specs)
        print_bash_command(command);
    print("  esac\n  case $previous in");
    for (const OptionSpec *option = option_specs; option < option_specs + OPTION_COUNT; option++)
        if (option->value)
            print("    --%s) words='%s' ;;", option->name, choice_words(option->value));
    print("  esac\n"
          "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
          "}\n"
          "complete -o default -F _torchpick torchpick");
}

static const char *zsh_action(const char *value)
{
    return choices_in(value).count ? format("(%s)", choice_words(value)) : "_files";
}

static void print_zsh_command(const CommandSpec *command)
{
    print("    %s) _arguments -S \\", command->name);
    EACH_OPTION(option, command) {
        const char *value = option->value ? format(":value:%s", zsh_action(option->value)) : "";
        print("      %s \\", shell_quote(format("*--%s%s[%s]%s", option->name, *value ? "=" : "",
                                                option->help, value)));
    }
    print("      '*:operand:%s' ;;", zsh_action(command->operands));
}

static void print_zsh(void)
{
    print("#compdef torchpick\n"
          "_torchpick() {\n"
          "  if (( CURRENT == 2 )); then\n"
          "    compadd -- %s --help --version\n"
          "    return\n"
          "  fi\n"
          "  shift words\n"
          "  (( CURRENT-- ))\n"
          "  case $words[1] in",
          command_names());
    EACH(const CommandSpec, command, command_specs)
        print_zsh_command(command);
    print("  esac\n"
          "}\n"
          "# This file works from fpath, and when it is sourced.\n"
          "if [[ $funcstack[1] == _torchpick ]]; then\n"
          "  _torchpick \"$@\"\n"
          "else\n"
          "  compdef _torchpick torchpick\n"
          "fi");
}

static void print_fish_command(const CommandSpec *command)
{
    const char *within = format("complete -c torchpick -n '__torchpick_in %s'", command->name);
    print("complete -c torchpick -f -n __fish_use_subcommand -a %s -d \"%s\"", command->name,
          command->help);
    if (choices_in(command->operands).count)
        print("%s -f -a '%s'", within, choice_words(command->operands));
    EACH_OPTION(option, command) {
        const char *choices = choice_words(option->value),
                   *value = *choices ? format(" -x -a '%s'", choices) : " -r";
        print("%s -l %s%s -d \"%s\"", within, option->name, option->value ? value : "",
              option->help);
    }
}

static void print_fish(void)
{
    // fish's own test would take the "install" of `run -- pip install` for the command.
    print("function __torchpick_in\n"
          "  set -l words (commandline -opc)\n"
          "  test \"$words[2]\" = $argv[1]; and not contains -- -- $words\n"
          "end\n"
          "complete -c torchpick -n __fish_use_subcommand -l help -l version");
    EACH(const CommandSpec, command, command_specs)
        print_fish_command(command);
}

bool completion_command(Strings shell)
{
    const char *name = shell.items[0];
    if (same(name, "bash"))
        print_bash();
    else if (same(name, "zsh"))
        print_zsh();
    else if (same(name, "fish"))
        print_fish();
    else
        return fail(STATUS_USAGE, "completion takes bash, zsh or fish, not '%s'", name);
    return true;
}
