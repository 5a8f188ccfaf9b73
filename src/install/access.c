#include "install/access.h"

#include "base/ini.h"
#include "base/path.h"
#include "base/process.h"
#include "machine/settings.h"

#define HALF_MADE_MARK ".torchpick-unfinished"

static Strings held;
static LIST(Handle) locks;

static bool lock_once(const char *path)
{
    if (strings_have(held, path = path_real(path)))
        return true;
    PUSH(held, path);
    PUSH(locks, NO_HANDLE);
    return lock_file(path, true, "another installer to finish with this environment", &LAST(locks));
}

void environment_unlock(void)
{
    EACH(const Handle, lock, locks)
        close_handle(*lock);
    held.count = locks.count = 0;
}

bool venv_is_ready(const char *folder)
{
    return file_exists(path_join(folder, "pyvenv.cfg")) &&
           !file_exists(path_join(folder, HALF_MADE_MARK));
}

void venv_discard(const char *folder, bool keep_folder)
{
    Error error = *last_error();
    Strings names = list_folder(folder);
    make_folders(path_join(folder, HALF_MADE_MARK));
    EACH(const char *, name, names)
        if (!same(*name, HALF_MADE_MARK))
            remove_tree(path_join(folder, *name));
    if (!keep_folder) {
        remove_tree(path_join(folder, HALF_MADE_MARK));
        remove_empty_folder(folder);
    }
    *last_error() = error;
}

static bool run_venv_module(const char *interpreter, const char *folder, bool with_pip)
{
    const char *arguments[] = {interpreter, "-I", "-m", "venv", folder, "--without-pip"};
    size_t count = COUNT(arguments) - with_pip;
    Outcome outcome;
    venv_discard(folder, true);
    if (!run_command((Command){.arguments = {arguments, count, count}}, &outcome))
        return false;
    return !outcome.status || fail(STATUS_OTHER, "%s cannot make a virtual environment: %s",
                                   interpreter, describe_outcome(&outcome));
}

static bool make_venv(const char *interpreter, const char *folder)
{
    if (run_venv_module(interpreter, folder, true))
        return true;
    // Debian's Python lacks ensurepip until python3-venv is installed, and torch needs no pip.
    if (!keep_going() || !run_venv_module(interpreter, folder, false))
        return false;
    report(LEVEL_WARNING, "%s has no pip, since %s could not add one", folder, interpreter);
    return true;
}

bool venv_ensure(const char *folder, const char *base_interpreter, bool *made)
{
    const char *mark = path_join(folder, HALF_MADE_MARK);
    if (!make_folders(folder) || !lock_once(folder))
        return false;
    if (venv_is_ready(folder))
        return true;
    if (!file_info(folder).is_folder && file_exists(folder))
        return fail(STATUS_USAGE, "%s is a file, not a virtual environment", folder);
    if (list_folder(folder).count && !file_exists(mark))
        return fail(STATUS_USAGE, "%s is not empty, and is no virtual environment", folder);
    report(LEVEL_NOTE, "Creating a virtual environment in %s", folder);
    *made = true;
    return make_venv(base_interpreter, folder) && remove_tree(mark);
}

bool environment_lock(const Python *python)
{
    const char *uv_lock = path_join(python->prefix, ".lock");
    return lock_once(python->prefix) &&
           (!python->is_venv || !file_exists(uv_lock) || lock_once(uv_lock));
}

bool environment_check_writable(const Python *python, bool break_system_packages)
{
    Str text;
    if (!python->is_venv && !file_exists(path_join(python->prefix, "conda-meta")) &&
        is_truthy(setting("PIP_REQUIRE_VIRTUALENV", "require-virtualenv")))
        return fail(STATUS_OTHER, "pip's settings require a virtual environment. Use --venv DIR");
    if (!python->is_venv && !break_system_packages &&
        read_file(path_join(python->stdlib, "EXTERNALLY-MANAGED"), MIB, &text) &&
        !is_truthy(setting("PIP_BREAK_SYSTEM_PACKAGES UV_BREAK_SYSTEM_PACKAGES",
                           "break-system-packages"))) {
        const char *message = "";
        IniEntries entries = ini_parse(text, "=:", true);
        EACH(const IniEntry, entry, entries)
            if (same(lower_case(entry->key), "error"))
                message = format("\nIts distributor says:\n%s", entry->value);
        return fail(STATUS_OTHER,
                    "%s is managed by the system. Use --venv DIR, or --break-system-packages%s",
                    python->executable, message);
    }
    if (!make_folders(python->purelib))
        return fail(STATUS_OTHER, "%s. Use --venv DIR", last_error()->message);
    return is_writable(python->purelib) ||
           fail(STATUS_OTHER, "%s cannot be written to. Use --venv DIR", python->purelib);
}

bool environment_claim(const Environment *environment)
{
    const Python *python = environment->python;
    const char *uv_lock = path_join(python->prefix, ".lock");
    if (python->is_venv && is_writable(python->prefix) && !lock_once(uv_lock))
        return false;
    const Environment *now = environment_read(python);
    bool unchanged = now->packages.count == environment->packages.count;
    for (size_t i = 0; unchanged && i < now->packages.count; i++)
        unchanged =
            same(now->packages.items[i]->dist_info, environment->packages.items[i]->dist_info);
    return unchanged ||
           fail(STATUS_OTHER, "another installer changed %s meanwhile. Run the command again",
                python->purelib);
}
