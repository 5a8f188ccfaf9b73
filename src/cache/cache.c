#include "cache/cache.h"

#include "base/digest.h"
#include "base/path.h"
#include "base/process.h"

#include <stdatomic.h>

#define UNUSED_SECONDS (INT64_C(30) * 24 * 3600)

static const char *folder;
static atomic_bool writable;

const char *cache_location(void)
{
    const char *base = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    if (base)
        return path_absolute(path_join(base, "torchpick"));
    return home ? path_absolute(path_join(home, ".cache/torchpick")) : NULL;
}

void cache_open(void)
{
    if (folder || !(folder = cache_location()))
        return;
    Handle held_until_exit;
    writable = make_folders(path_join(folder, SECTION_NOTES)) && is_writable(folder);
    lock_file(path_join(folder, ".lock"), false, "the cache to be cleaned", &held_until_exit);
    const char *tag = path_join(folder, "CACHEDIR.TAG");
    if (!writable)
        report(LEVEL_DETAIL, "The cache at %s cannot be written to", folder);
    else if (!file_exists(tag))
        replace_file(tag, str("Signature: 8a477f597d28d172789f06886806bc55\n"), false);
}

const char *cache_folder(void)
{
    return folder;
}

bool cache_is_writable(void)
{
    return writable;
}

void cache_stop_writing(void)
{
    writable = false;
}

static const char *note_path(const char *kind, const char *key)
{
    return format("%s/" SECTION_NOTES "/%s-%.40s", folder, kind, sha256_hex(sha256_of(str(key))));
}

// A note starts with its length, which exposes one that a power loss cut short.
bool cache_borrow(const char *kind, const char *key, Str *file, Str *note)
{
    uint64_t size;
    if (!folder || !borrow_file(note_path(kind, key), 128 * MIB, file))
        *file = (Str){0};
    *note = *file;
    return file->size && take_number(note, &size) && take(note, "\n") && size == note->size;
}

bool cache_recall(const char *kind, const char *key, Str *note)
{
    Str file;
    bool found = cache_borrow(kind, key, &file, note);
    *note = found ? (Str){str_copy(*note), note->size} : str("");
    give_back_file(file);
    return found;
}

void cache_remember(const char *kind, const char *key, Str note)
{
    if (!writable)
        return;
    ArenaMark mark = arena_mark();
    Buffer framed = {0};
    append(&framed, "%zu\n", note.size);
    append_slice(&framed, note);
    Error pending = *last_error();
    replace_file(note_path(kind, key), (Str){framed.items, framed.count}, false);
    *last_error() = pending;
    arena_rewind(mark);
}

static bool remove_counted(const char *path, uint64_t *freed)
{
    *freed += tree_size(path);
    // Without its manifest, an entry that a kill leaves half removed is no entry.
    if (file_exists(path_join(path, "manifest")) && !remove_tree(path_join(path, "manifest")))
        return false;
    return remove_tree(path);
}

static bool sweep_section(const char *path, int64_t unused_before, uint64_t *freed)
{
    Strings names = list_folder(path);
    EACH(const char *, name, names) {
        const char *entry = path_join(path, *name);
        if (link_info(entry).modified / 1000000000 < unused_before && !remove_counted(entry, freed))
            return false;
    }
    remove_empty_folder(path);
    return true;
}

bool cache_sweep(bool everything, uint64_t *freed)
{
    const char *root = cache_location();
    Handle lock;
    if (!root || !file_exists(root))
        return true;
    if (!lock_file(path_join(root, ".lock"), true, "another torchpick to finish", &lock))
        return false;
    Strings sections = list_folder(root);
    bool ok = true;
    EACH(const char *, section, sections) {
        Str name = str(*section);
        const char *path = path_join(root, *section);
        // Only what some release of torchpick made is removed.
        if (!has_word("wheels partial locks drafts notes", str_copy(take_field(&name, '-'))) ||
            !take(&name, "v") || !link_info(path).is_folder)
            continue;
        bool leftovers = has_word(SECTION_PARTIAL " " SECTION_LOCKS " " SECTION_DRAFTS, *section);
        ok = ok && sweep_section(
                       path, everything || leftovers ? INT64_MAX : wall_seconds() - UNUSED_SECONDS,
                       freed);
    }
    close_handle(lock);
    return ok;
}
