#include "install/scripts.h"

// Older kernels read no more of a #! line than this.
#define MAX_SHEBANG 127

// Inside the shell's double quotes, and with no escape that Python would warn of.
static void append_quoted(Buffer *line, char character)
{
    if (character == '\'')
        append(line, "\"\\'\"");
    else if (character == '$' || character == '`')
        append(line, "\"'%c'\"", character);
    else if (character == '"' || character == '\\')
        append(line, "\\%c", character);
    else
        PUSH(*line, character);
}

static const char *shebang(const char *interpreter, Str arguments)
{
    if (strlen(interpreter) + arguments.size + 3 <= MAX_SHEBANG && !strpbrk(interpreter, SPACES))
        return format("#!%s%.*s\n", interpreter, SLICE(arguments));
    // To the shell the second line is a command; to Python it opens a string.
    Buffer line = {0};
    append(&line, "#!/bin/sh\n'''exec' \"");
    for (const char *at = interpreter; *at; at++)
        append_quoted(&line, *at);
    const char *options = str_copy(str_trim(arguments));
    append(&line, "\" %s \"$0\" \"$@\"\n' '''\n",
           consists_of(options, LETTERS " -") ? options : "");
    return buffer_text(&line);
}

Str entry_point_script(const EntryPoint *point, const char *interpreter)
{
    return str(format(
        "%simport sys\nfrom %s import %.*s\n\nif __name__ == \"__main__\":\n    sys.exit(%s())\n",
        shebang(interpreter, str("")), point->module, (int)strcspn(point->function, "."),
        point->function, point->function));
}

Str retarget_script(Str script, const char *interpreter)
{
    Str line = str("");
    if (!take(&script, "#!python"))
        return str("");
    take_line(&script, &line);
    take_until(&line, " \t");
    Buffer text = {0};
    append_slice(&text, str(shebang(interpreter, line)));
    append_slice(&text, script);
    return (Str){text.items, text.count};
}
