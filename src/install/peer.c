#include "install/peer.h"

#include "base/path.h"
#include "environment/dependents.h"
#include "net/http.h"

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

static bool is_uv(Strings command)
{
    return same(path_name(command.items[0]), "uv");
}

static bool is_pip(Strings command)
{
    const char *name = path_name(command.items[0]);
    return starts_with(name, "pip") || (is_interpreter_name(name) && strings_have(command, "pip"));
}

static const char *python_option(Strings command)
{
    for (size_t i = 1; i < command.count; i++) {
        Str word = str(command.items[i]);
        if (take(&word, "--python="))
            return word.data;
        if (str_is(word, "--python") || (is_uv(command) && str_is(word, "-p")))
            return i + 1 < command.count ? command.items[i + 1] : NULL;
        if (is_uv(command) && take(&word, "-p"))
            return word.data;
    }
    return NULL;
}

const char *peer_interpreter(Strings command)
{
    const char *program = find_program(command.items[0]), *name = path_name(command.items[0]);
    if ((is_uv(command) || is_pip(command)) && python_option(command))
        return python_option(command);
    if (is_uv(command)) {
        bool system = strings_have(command, "--system") || is_truthy(variable("UV_SYSTEM_PYTHON"));
        return system && !variable("UV_PYTHON") ? "python3" : variable("UV_PYTHON");
    }
    if (!program || is_interpreter_name(name))
        return program;
    return starts_with(name, "pip") ? interpreter_of_script(program) : NULL;
}

bool peer_can_be_steered(Strings command)
{
    const char *verb = NULL;
    for (size_t i = 1; i < command.count && !verb; i++)
        if (has_word("pip tool add sync lock run", command.items[i]))
            verb = command.items[i];
    if (is_uv(command) && verb && !has_word("pip tool", verb))
        return fail(STATUS_USAGE,
                    "`uv %s` would record a temporary index in the project. Put the output of "
                    "`torchpick export --format uv` in pyproject.toml instead",
                    verb);
    EACH(const char *, word, command)
        if (is_uv(command) ? starts_with(*word, "--torch-backend")
                           : is_pip(command) && same(*word, "--isolated"))
            return fail(STATUS_USAGE, "with %s, %s would ignore torchpick's choice; leave it out",
                        *word, is_uv(command) ? "uv" : "pip");
    return true;
}

// An option on uv's command line replaces its variable, so ours go there too, before the user's.
static Strings steered_arguments(Strings command, const Steering *steering)
{
    Strings steered = {0};
    bool has_index = false, has_constraints = false;
    EACH(const char *, word, command) {
        bool is_index = same(*word, "--index") || starts_with(*word, "--index="),
             constrains = starts_with(*word, "-c") || starts_with(*word, "--constraint");
        if (is_uv(command) && is_index && !has_index)
            PUSH(steered, format("--index=%s", steering->index));
        if (is_uv(command) && constrains && !has_constraints)
            PUSH(steered, format("--constraint=%s", steering->constraints));
        has_index |= is_index;
        has_constraints |= constrains;
        PUSH(steered, *word);
    }
    return steered;
}

static void pass_on(Command *command, const char *names, const char *value)
{
    Strings each = split(value ? names : "", " ");
    EACH(const char *, name, each)
        PUSH(command->variables, format("%s=%s", *name, value));
}

// A peer is sent to torchpick's indexes, and must reach them the same way. uv reads no pip.conf,
// and trusts only its own list of CAs.
static void share_network_settings(Command *command, bool by_uv)
{
    const NetSettings *net = &net_settings;
    pass_on(command, "PIP_CLIENT_CERT SSL_CLIENT_CERT", net->client_certificate);
    if (!by_uv)
        return;
    pass_on(command, "SSL_CERT_FILE", net->ca_file);
    pass_on(command, "SSL_CERT_DIR", net->ca_folder);
    pass_on(command, "http_proxy HTTP_PROXY", net->http_proxy);
    pass_on(command, "https_proxy HTTPS_PROXY", net->https_proxy);
    if (!variable("UV_HTTP_TIMEOUT"))
        pass_on(command, "UV_HTTP_TIMEOUT", format("%d", net->stall_seconds));
}

Command peer_steer(Strings command, const Steering *steering)
{
    // UV_DEFAULT_INDEX would outrank the command's own --index-url.
    bool names_index = false, by_uv = is_uv(command);
    EACH(const char *, word, command)
        names_index |= starts_with(*word, "-i") || starts_with(*word, "--index-url");
    Command steered = {.arguments = steered_arguments(command, steering), .output = SHARE_OUTPUT};
    EACH(const char *, assignment, steering->variables)
        if (!names_index || !starts_with(*assignment, "UV_DEFAULT_INDEX="))
            PUSH(steered.variables, *assignment);
    share_network_settings(&steered, by_uv);
    return steered;
}

static bool has_pip(const Python *python)
{
    EACH(const char *, folder, python->sys_path)
        if (file_exists(path_join(*folder, "pip/__main__.py")))
            return true;
    return false;
}

bool peer_find(const Python *python, Peer *peer)
{
    const char *uv = find_program("uv"), *pip = find_program("pip3"), *target = python->executable;
    const char *by_uv[] = {uv, "pip", "install", "--python", target};
    const char *by_own_pip[] = {target, "-m", "pip", "install", "--disable-pip-version-check"};
    const char *by_other_pip[] = {pip, "--python", target, "install",
                                  "--disable-pip-version-check"};
    const char **words = uv ? by_uv : has_pip(python) ? by_own_pip : by_other_pip;
    *peer = (Peer){.name = uv ? "uv" : "pip"};
    for (size_t i = 0; i < COUNT(by_uv); i++)
        PUSH(peer->arguments, words[i]);
    return words[0] || fail(STATUS_OTHER,
                            "packages other than torch's own need uv or pip, and neither is here\n"
                            "  Fix: %s -m ensurepip",
                            shell_quote(target));
}

static bool add_file(Strings *arguments, const char *option, const char *path, Strings lines)
{
    PUSH(*arguments, option);
    PUSH(*arguments, path);
    return replace_file(path, str(format("%s\n", join(lines, "\n"))), false);
}

bool peer_command(const Peer *peer, const RequirementsFiles *files, const Steering *steering,
                  Command *command)
{
    Strings arguments = peer->arguments;
    arguments.capacity = arguments.count;
    const char *folder = steering->folder;
    bool ok = add_file(&arguments, "-r", path_join(folder, "requirements.txt"), files->lines) &&
              (!files->constraint_lines.count ||
               add_file(&arguments, "-c", path_join(folder, "own-constraints.txt"),
                        files->constraint_lines));
    *command = peer_steer(arguments, steering);
    command->output = OUTPUT_TO_STDERR;
    return ok;
}

static void add_pin(Strings *pins, Str name, Str version_text)
{
    const Version *version = version_parse(version_text);
    PUSH(*pins, version ? format("%s==%s", normal_name(name), version->text) : normal_name(name));
}

// " + name==version", or " + name @ URL".
static void read_uv_pins(Str text, Strings *pins)
{
    for (Str line; take_line(&text, &line);)
        if (take(&line, " + ")) {
            Str name = take_until(&line, "= ");
            add_pin(pins, name, take(&line, "==") ? take_until(&line, " ") : str(""));
        }
}

static bool read_pip_pins(const char *report_path, Strings *pins)
{
    Str text;
    if (!read_file(report_path, 256 * MIB, &text))
        return false;
    const Json *installs = json_get(json_parse(text), "install");
    EACH_JSON(item, installs)
        add_pin(pins, str(json_text(json_get(item, "metadata"), "name")),
                str(json_text(json_get(item, "metadata"), "version")));
    return true;
}

// uv spells out our constraints, one line for each gap between two builds.
static Str without_ranges(Str text)
{
    Buffer kept = {0};
    bool in_list = false;
    for (Str line; take_line(&text, &line);) {
        const char *words = str_copy(str_trim(line));
        bool is_range = starts_with(words, "torch") && strpbrk(words, "<>") && !strchr(words, ' ');
        if (!is_range || !in_list)
            append(&kept, "%s\n", is_range ? "    (the builds that fit)" : str_copy(line));
        in_list = is_range;
    }
    return str(buffer_text(&kept));
}

static const char *complaint(Outcome outcome)
{
    // pip lists the requirements that conflict on stdout, and only its verdict on stderr.
    Str conflict = outcome.out;
    if (take_past(&conflict, "The conflict is caused by:\n")) {
        Str advice = conflict;
        conflict.size -= take_past(&advice, "\n\n") ? advice.size + 2 : 0;
        outcome.err = conflict;
    }
    outcome.err = without_ranges(outcome.err);
    return describe_outcome(&outcome);
}

static bool says_any(const Outcome *outcome, const char *phrases)
{
    Strings each = split(phrases, "|");
    EACH(const char *, phrase, each)
        if (strstr(outcome->err.data, *phrase) || strstr(outcome->out.data, *phrase))
            return true;
    return false;
}

// As a package, and not as a part of an address or of another name.
static bool names_torch(const char *text)
{
    Strings words = split(text, SPACES "<>=!~[](),:`'\"");
    EACH(const char *, word, words)
        if (is_torch_family(*word))
            return true;
    return false;
}

static bool refuse_unresolved(const char *name, const Outcome *outcome, const Steering *steering)
{
    const char *said = complaint(*outcome);
    bool is_network = !says_any(outcome, "No solution found|ResolutionImpossible") &&
                      says_any(outcome, "Failed to fetch|error sending request|Could not fetch URL|"
                                        "connection broken by|Max retries exceeded|HTTP error");
    bool about_torch = !is_network && names_torch(said) && steering->shut_out.count;
    return fail(is_network    ? STATUS_NETWORK
                : about_torch ? STATUS_NO_FIT
                              : STATUS_OTHER,
                "%s cannot resolve the requirements, so nothing was changed:\n%s%s%s", name, said,
                about_torch ? "\nThese do not fit here:\n  " : "",
                about_torch ? join(steering->shut_out, "\n  ") : "");
}

bool peer_rehearse(Command command, const Steering *steering, Strings *pins)
{
    bool by_uv = is_uv(command.arguments);
    const char *report_path = path_join(steering->folder, "report.json");
    command.output = CAPTURE_OUTPUT;
    command.arguments.capacity = command.arguments.count;
    PUSH(command.arguments, "--dry-run");
    PUSH(command.arguments, by_uv ? "--color=never" : format("--report=%s", report_path));
    Outcome outcome;
    if (!run_command(command, &outcome))
        return false;
    if (outcome.status)
        return refuse_unresolved(by_uv ? "uv" : "pip", &outcome, steering);
    if (by_uv)
        read_uv_pins(outcome.err, pins);
    return by_uv || read_pip_pins(report_path, pins);
}
