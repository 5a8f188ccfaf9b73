#include "machine/python.h"

#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/process.h"
#include "embedded.h"
#include "machine/kernels.h"

#include <inttypes.h>

#define OLDEST_MINOR 7
#define QUERY_SECONDS 120

static const char *interpreter_in(const char *environment)
{
    const char *python = find_program(path_join(environment, "bin/python"));
    return python ? python : find_program(path_join(environment, "bin/python3"));
}

static const char *active_conda_prefix(void)
{
    // Only the base environment holds conda itself.
    const char *prefix = variable("CONDA_PREFIX");
    bool is_base = prefix && (same(variable("CONDA_DEFAULT_ENV"), "base") ||
                              file_exists(path_join(prefix, "condabin")));
    return is_base ? NULL : prefix;
}

const char *python_locate(const char *named)
{
    const char *from = "";
    if (!named && (named = variable("VIRTUAL_ENV")))
        from = ", which VIRTUAL_ENV names";
    else if (!named && (named = active_conda_prefix()))
        from = ", which CONDA_PREFIX names";
    else if (!named)
        named = file_exists(".venv/pyvenv.cfg") ? ".venv" : "python3";
    const char *found = find_program(
        consists_of(named, DIGITS ".t") && strchr(named, '3') ? format("python%s", named) : named);
    if (!found && !(found = interpreter_in(named)))
        set_error(STATUS_USAGE, "there is no Python interpreter at %s%s", named, from);
    return found;
}

static Json *ask(const char *executable, const char *question)
{
    const char *arguments[] = {executable, "-c", embedded_query, question};
    Outcome outcome;
    if (!run_command((Command){.arguments = {arguments, 4, 4}, .seconds = QUERY_SECONDS}, &outcome))
        return NULL;
    // Start-up hooks may print too; the answer comes last.
    Str rest = str_trim(outcome.out), last = rest;
    while (take_line(&rest, &last))
        continue;
    Json *answer = outcome.status ? NULL : json_parse(last);
    if (cJSON_IsObject(answer))
        return answer;
    set_error(STATUS_USAGE, "%s does not run as Python 3.%d or newer: %s", executable, OLDEST_MINOR,
              describe_outcome(&outcome));
    return NULL;
}

static void append_stamp(Buffer *stamp, const char *path)
{
    FileInfo info = file_info(path);
    append(stamp, "%s %" PRId64 " %" PRIu64 "\n", path, info.modified, info.size);
}

// Everything that could change the answer.
static const char *stamp_of(const char *executable, const Json *answer)
{
    Buffer stamp = {0};
    append_stamp(&stamp, path_real(executable));
    append_stamp(&stamp, path_join(path_parent(executable), "../pyvenv.cfg"));
    Strings names =
        split("PYTHONPATH PYTHONHOME PYTHONNOUSERSITE PYTHONUSERBASE PYTHONPLATLIBDIR HOME", " ");
    EACH(const char *, name, names)
        append(&stamp, "%s\n", variable(*name) ? variable(*name) : "");
    const char *kernel = read_text("/proc/version");
    append(&stamp, "%d %s %s\n", host_glibc(), kernel ? kernel : "",
           variable("PYTHONPATH") ? path_absolute(".") : "");
    Strings folders = json_strings(answer, "sys_path");
    PUSH(folders, json_text(answer, "user_site"));
    PUSH(folders, json_text(json_get(answer, "paths"), "purelib"));
    EACH(const char *, folder, folders) {
        append(&stamp, "%d", file_exists(*folder));
        Strings files = ends_with(*folder, "-packages") ? list_folder(*folder) : (Strings){0};
        EACH(const char *, file, files)
            if (ends_with(*file, ".pth") || ends_with(*file, "customize.py"))
                append_stamp(&stamp, path_join(*folder, *file));
    }
    return buffer_text(&stamp);
}

static const Json *recall_or_ask(const char *executable, Notebook notebook)
{
    const char *key = format("%s %s", TORCHPICK_VERSION, executable);
    Str note;
    Json *answer = notebook.recall("python", key, &note) ? json_parse(note) : NULL;
    if (answer && same(json_text(answer, "stamp"), stamp_of(executable, answer)))
        return answer;
    // A shim, such as pyenv's, may start another interpreter next time.
    if ((answer = ask(executable, "describe")) &&
        same(json_text(answer, "executable"), executable)) {
        json_set_text(answer, "stamp", stamp_of(executable, answer));
        notebook.remember("python", key, str(json_print(answer)));
    }
    return answer;
}

static void read_folders(const Json *answer, Python *python)
{
    const Json *paths = json_get(answer, "paths");
    python->prefix = path_real(json_text(answer, "prefix"));
    python->purelib = path_real(json_text(paths, "purelib"));
    python->platlib = path_real(json_text(paths, "platlib"));
    python->scripts = path_real(json_text(paths, "scripts"));
    python->data = path_real(json_text(paths, "data"));
    python->include = path_real(json_text(paths, "include"));
    python->stdlib = path_real(json_text(paths, "stdlib"));
    Strings entries = json_strings(answer, "sys_path");
    // Python leaves out a site-packages folder that does not exist yet.
    PUSH(entries, python->purelib);
    PUSH(entries, python->platlib);
    EACH(const char *, entry, entries)
        strings_add(&python->sys_path, path_real(*entry));
}

Python *python_query(const char *executable, Notebook notebook)
{
    const Json *answer = recall_or_ask(executable, notebook),
               *markers = json_get(answer, "markers");
    if (!answer)
        return NULL;
    Python *python = NEW(Python);
    python->executable = json_text(answer, "executable");
    python->is_venv = json_flag(answer, "is_venv");
    python->version = version_parse(str(json_text(markers, "python_full_version")));
    if (!python->version || python->version->release.count < 2 || !json_flag(answer, "is_64_bit") ||
        !same(json_text(markers, "implementation_name"), "cpython")) {
        set_error(STATUS_NO_FIT,
                  "%s is not a 64-bit CPython, the only kind that torch is built for", executable);
        return NULL;
    }
    int glibc = cuda_parse(json_text(answer, "glibc")) % 100;
    python->abi = (Abi){(int)python->version->release.items[1], json_flag(answer, "free_threaded"),
                        format("linux-%s", json_text(markers, "platform_machine")), glibc,
                        glibc ? 0 : MUSL_MINOR};
    EACH_JSON(marker, markers)
        map_put(&python->markers, marker->string, json_text(markers, marker->string));
    read_folders(answer, python);
    return python;
}

static void set_described_markers(Python *python)
{
    const char *platform = python->abi.platform, *machine = strchr(platform, '-') + 1;
    bool windows = starts_with(platform, "windows"), mac = starts_with(platform, "macos");
    const char *const markers[][2] = {
        {"implementation_name", "cpython"},
        {"platform_python_implementation", "CPython"},
        {"implementation_version", python->version->text},
        {"python_full_version", python->version->text},
        {"python_version", format("3.%d", python->abi.minor)},
        {"os_name", windows ? "nt" : "posix"},
        {"sys_platform", windows ? "win32"
                         : mac   ? "darwin"
                                 : "linux"},
        {"platform_system", windows ? "Windows"
                            : mac   ? "Darwin"
                                    : "Linux"},
        {"platform_machine", windows ? "AMD64" : machine},
    };
    for (size_t i = 0; i < COUNT(markers); i++)
        map_put(&python->markers, markers[i][0], markers[i][1]);
}

Python *python_described(const char *version, const char *platform, int glibc)
{
    Str rest = str(version);
    uint64_t minor = 0, patch = 0;
    bool ok = take(&rest, "3.") && take_number(&rest, &minor) && minor < 100 &&
              (!take(&rest, ".") || take_number(&rest, &patch));
    bool free_threaded = take_any_case(&rest, "t");
    if (!ok || rest.size) {
        set_error(STATUS_USAGE, "'%s' is no Python version such as 3.12", version);
        return NULL;
    }
    Python *python = NEW(Python);
    python->abi =
        (Abi){(int)minor, free_threaded, platform, starts_with(platform, "linux") ? glibc : 0, 0};
    python->version = version_parse(str(format("3.%" PRIu64 ".%" PRIu64, minor, patch)));
    set_described_markers(python);
    return python;
}

const char *python_default_index(const Python *python, Notebook notebook)
{
    const char *executables[] = {python->executable, find_program("python3")};
    for (size_t i = 0; i < COUNT(executables); i++) {
        if (!executables[i])
            continue;
        // pip is upgraded by replacing its folder in site-packages.
        Buffer key = {0};
        append_stamp(&key, executables[i]);
        append_stamp(&key, path_join(python->purelib ? python->purelib : "/", "pip"));
        Str note;
        if (notebook.recall("index", buffer_text(&key), &note))
            return str_copy(note);
        const char *index = json_text(ask(executables[i], "index"), "index");
        if (*index) {
            notebook.remember("index", buffer_text(&key), str(index));
            return index;
        }
    }
    return NULL;
}
