#include "install/journal.h"

#include "base/json.h"
#include "base/path.h"
#include "environment/owners.h"
#include "install/newcomers.h"

#define JOURNAL_FORMAT 1

const char *work_folder(const Python *python)
{
    return path_join(python->purelib, ".torchpick");
}

static const char *journal_path(const Python *python)
{
    return path_join(work_folder(python), "journal");
}

const char *kept_path(const Python *python, size_t number)
{
    return format("%s/.torchpick/old/%zu", python->purelib, number);
}

const char *staged_name(const Python *python, const char *target)
{
    return path_is_inside(target, python->purelib)
               ? path_join("site", path_relative(target, python->purelib))
               : path_join("root", target + 1);
}

bool journal_prepare(const Python *python)
{
    Strings names = split("old undone site root", " ");
    EACH(const char *, name, names)
        if (!remove_tree(path_join(work_folder(python), *name)))
            return false;
    return make_folders(work_folder(python));
}

// Relative to site-packages, so that a journal still holds in an environment that was moved.
static void set_paths(Json *json, const char *key, const Python *python, Strings paths)
{
    Strings relative = {0};
    EACH(const char *, path, paths)
        PUSH(relative, path_relative(*path, python->purelib));
    json_set_strings(json, key, relative);
}

bool journal_write(const Python *python, const Journal *journal)
{
    ArenaMark mark = arena_mark();
    Json *json = cJSON_CreateObject();
    json_set_number(json, "torchpick_journal", JOURNAL_FORMAT);
    set_paths(json, "set_aside", python, journal->set_aside);
    set_paths(json, "moved_in", python, journal->moved_in);
    // A journal that brings back old files is worth a wait for the disk.
    bool ok = replace_file(journal_path(python), str(json_print(json)), journal->set_aside.count);
    arena_rewind(mark);
    return ok;
}

static bool get_paths(const Json *json, const char *key, const Python *python, Strings *paths)
{
    PathResolver resolver = {0};
    *paths = json_strings(json, key);
    EACH(const char *, path, *paths) {
        *path = resolve_path(&resolver, path_join(python->purelib, *path));
        if (!is_changeable(python, *path) || path_is_inside(python->purelib, *path))
            return fail(STATUS_OTHER,
                        "it names %s, which no install changes. Make the environment anew", *path);
    }
    return true;
}

bool journal_parse(Str text, const Python *python, Journal *journal)
{
    const Json *json = json_parse(text);
    int version = json_int(json, "torchpick_journal");
    if (version != JOURNAL_FORMAT)
        return fail(STATUS_OTHER, "%s",
                    version > JOURNAL_FORMAT ? "it was written by a newer torchpick. Use that"
                                             : "it is damaged. Make the environment anew");
    return get_paths(json, "set_aside", python, &journal->set_aside) &&
           get_paths(json, "moved_in", python, &journal->moved_in);
}

bool journal_exists(const Python *python)
{
    return file_exists(journal_path(python));
}

static void clear_work_folder(const Python *python)
{
    if (!remove_tree(work_folder(python)))
        report(LEVEL_WARNING, "%s", last_error()->message);
}

bool journal_commit(const Python *python)
{
    if (!remove_tree(journal_path(python)))
        return false;
    clear_work_folder(python);
    return true;
}

static bool is_prunable(const Python *python, const char *folder)
{
    return is_changeable(python, folder) && !same(folder, python->purelib) &&
           !same(folder, python->platlib) && !same(folder, python->scripts) &&
           !(python->is_venv && same(folder, path_join(python->prefix, "include")));
}

void prune_folders(const Python *python, Strings paths)
{
    Map seen = {0};
    EACH(const char *, path, paths) {
        if (path != paths.items && path_share_folder(path[-1], *path))
            continue;
        const char *folder = path_parent(*path);
        if (map_add(&seen, folder))
            while (is_prunable(python, folder) && remove_empty_folder(folder))
                folder = path_parent(folder);
    }
}

// The probe's import may have compiled a new module that lies in an old folder.
static void remove_bytecode(const char *module, Map *listings)
{
    const char *cache = path_join(path_parent(module), "__pycache__"), *name = path_name(module);
    Strings *names = map_get(listings, cache);
    if (!names) {
        map_put(listings, cache, names = NEW(Strings));
        *names = list_folder(cache);
    }
    EACH(const char *, compiled, *names)
        if (!strncmp(*compiled, name, strlen(name) - strlen("py")) &&
            remove_tree(path_join(cache, *compiled)))
            remove_empty_folder(cache);
}

static bool remove_except(const Python *python, const char *target, const Map *spared)
{
    Strings paths = {0};
    if (!spared->count)
        return remove_tree(target);
    list_tree(target, &paths);
    EACH(const char *, path, paths)
        if (!map_get(spared, *path) && !remove_tree(*path))
            return false;
    prune_folders(python, paths);
    return true;
}

static bool take_out_new(const Python *python, Strings moved_in, const Map *spared)
{
    Map listings = {0};
    for (size_t i = moved_in.count; i--;) {
        const char *target = moved_in.items[i];
        // What still waits in the work folder was never moved in.
        if (link_info(path_join(work_folder(python), staged_name(python, target))).exists)
            continue;
        if (!remove_except(python, target, spared))
            return false;
        if (ends_with(target, ".py"))
            remove_bytecode(target, &listings);
    }
    return true;
}

static bool bring_back_old(const Python *python, Strings set_aside, const Map *spared)
{
    for (size_t i = set_aside.count; i--;)
        if (!map_get(spared, set_aside.items[i]) && link_info(kept_path(python, i)).exists &&
            (!make_folders(path_parent(set_aside.items[i])) ||
             !move_path(kept_path(python, i), set_aside.items[i])))
            return false;
    return true;
}

static bool undo(const Python *python)
{
    // Once the new files are out, a mark says so: the same paths will then hold the old ones.
    const char *mark = path_join(work_folder(python), "undone");
    Journal journal;
    Str text;
    if (!read_file(journal_path(python), 256 * MIB, &text) ||
        !journal_parse(text, python, &journal))
        return fail_within("%s", journal_path(python));
    Map spared = newcomer_paths(python, &journal, file_info(journal_path(python)).modified);
    if (!file_exists(mark) &&
        (!take_out_new(python, journal.moved_in, &spared) || !make_folders(mark)))
        return false;
    return bring_back_old(python, journal.set_aside, &spared) && remove_tree(journal_path(python));
}

bool journal_roll_back(const Python *python)
{
    ArenaMark mark = arena_mark();
    bool is_undone = !journal_exists(python) || undo(python);
    arena_rewind(mark);
    if (!is_undone)
        return fail_within("cannot undo an unfinished install");
    if (file_exists(work_folder(python)))
        clear_work_folder(python);
    return true;
}
