#include "install/peer.h"

#include "base/path.h"

static const char *interpreter_of_script(const char *program)
{
    Str text = {0}, line = {0};
    if (read_file(program, 64 * KIB, &text) && take(&text, "#!") && take_line(&text, &line)) {
        Strings words = split(str_copy(line), SPACES);
        EACH(const char *, word, words)
            if (is_interpreter_name(path_name(*word)))
                return *word;
    }
    // A shell launcher or a shim lies beside the Python that it starts: pip3.12 beside python3.12.
    const char *name = path_name(program);
    return find_program(format("%s/python%s", path_parent(program),
                               starts_with(name, "pip") ? name + strlen("pip") : ""));
}

const char *peer_interpreter(Strings command)
{
    const char *program = find_program(command.items[0]), *name = path_name(command.items[0]);
    bool is_uv = same(name, "uv");
    for (size_t i = 1;
         i < command.count && (is_uv || strings_have(command, "pip") || starts_with(name, "pip"));
         i++) {
        Str word = str(command.items[i]);
        if (take(&word, "--python="))
            return word.data;
        if (i + 1 < command.count && (str_is(word, "--python") || (is_uv && str_is(word, "-p"))))
            return command.items[i + 1];
    }
    if (is_uv)
        return variable("UV_PYTHON")               ? variable("UV_PYTHON")
               : strings_have(command, "--system") ? "python3"
                                                   : NULL;
    if (!program || is_interpreter_name(name))
        return program;
    return starts_with(name, "pip") ? interpreter_of_script(program) : NULL;
}

static bool add_file(Command *command, const char *option, const char *path, Strings lines)
{
    PUSH(command->arguments, option);
    PUSH(command->arguments, path);
    return replace_file(path, str(format("%s\n", join(lines, "\n"))), false);
}

bool peer_command(const Python *python, const RequirementsFiles *files, const Steering *steering,
                  Command *command)
{
    const char *uv = find_program("uv");
    const char *by_uv[] = {uv, "pip", "install", "--python", python->executable};
    const char *by_pip[] = {python->executable, "-m", "pip", "install",
                            "--disable-pip-version-check"};
    *command = (Command){.variables = steering->variables, .output = OUTPUT_TO_STDERR};
    for (size_t i = 0; i < COUNT(by_uv); i++)
        PUSH(command->arguments, (uv ? by_uv : by_pip)[i]);
    return add_file(command, "-r", path_join(steering->folder, "requirements.txt"), files->lines) &&
           (!files->constraint_lines.count ||
            add_file(command, "-c", path_join(steering->folder, "own-constraints.txt"),
                     files->constraint_lines));
}

static void add_pin(Requirements *pins, Str name, Str version_text)
{
    const Version *version = version_parse(version_text);
    if (version && is_torch_family(normal_name(name)))
        PUSH(*pins, requirement_from(format("%s==%s", normal_name(name), version->public)));
}

bool peer_rehearse(Command command, const Steering *steering, Requirements *pins)
{
    bool is_uv = same(command.arguments.items[1], "pip");
    const char *report_path = path_join(steering->folder, "report.json");
    command.output = CAPTURE_OUTPUT;
    command.arguments.capacity = command.arguments.count;
    PUSH(command.arguments, "--dry-run");
    PUSH(command.arguments, is_uv ? "--color=never" : format("--report=%s", report_path));
    Outcome outcome;
    if (!run_command(command, &outcome))
        return false;
    if (outcome.status) {
        const char *said = describe_outcome(&outcome);
        bool about_torch = strstr(said, "torch") && steering->shut_out.count;
        return fail(about_torch ? STATUS_NO_FIT : STATUS_OTHER,
                    "%s cannot resolve the requirements, so nothing was changed:\n%s%s%s",
                    is_uv ? "uv" : "pip", said, about_torch ? "\nThese do not fit here:\n  " : "",
                    about_torch ? join(steering->shut_out, "\n  ") : "");
    }
    Str text = outcome.err;
    for (Str line; is_uv && take_line(&text, &line);)
        if (take(&line, " + ")) {
            Str name = take_field(&line, '=');
            add_pin(pins, name, str_from(line, 1));
        }
    if (!is_uv && !read_file(report_path, 256 * MIB, &text))
        return false;
    const Json *installs = is_uv ? NULL : json_get(json_parse(text), "install");
    EACH_JSON(item, installs)
        add_pin(pins, str(json_text(json_get(item, "metadata"), "name")),
                str(json_text(json_get(item, "metadata"), "version")));
    return true;
}
