#include "install/transaction.h"

#include "base/path.h"
#include "base/process.h"
#include "install/journal.h"
#include "install/stage.h"

typedef struct {
    const Python *python;
    const char *work;
    Packages leaving;
    PathResolver resolver;
    Map staying_claims;
    Layout layout;
    Journal journal;
    Map set_aside;
    Map missing_tops; // a folder to its topmost ancestor that does not exist, or to ""
} Swap;

static void set_aside(Swap *swap, const char *path)
{
    if (!is_changeable(swap->python, path)) {
        report(LEVEL_WARNING,
               "leaving %s alone: a RECORD lists it, but it is not the environment's to change",
               path);
        return;
    }
    FileInfo info = link_info(path);
    if (info.exists && !info.is_folder && !path_is_inside(path, swap->work) &&
        map_add(&swap->set_aside, path))
        PUSH(swap->journal.set_aside, path);
}

static bool is_leaving(const Swap *swap, const Package *package)
{
    EACH(const Package *, leaving, swap->leaving)
        if (*leaving == package)
            return true;
    return false;
}

static void read_staying_claims(Swap *swap, const Environment *environment)
{
    EACH(const Package *, package, environment->packages) {
        OwnedFiles files = {0};
        if ((*package)->is_own && !is_leaving(swap, *package) &&
            package_files(*package, &swap->resolver, &files))
            claims_add(&swap->staying_claims, files);
    }
}

static bool set_aside_leaving(Swap *swap)
{
    // Bookkeeping goes first, so that no other tool takes half a package for a whole one.
    Strings bookkeeping = {0};
    EACH(const Package *, package, swap->leaving)
        list_tree((*package)->dist_info, &bookkeeping);
    EACH(const char *, path, bookkeeping)
        set_aside(swap, *path);
    EACH(const Package *, package, swap->leaving) {
        OwnedFiles files = {0};
        if (!package_files(*package, &swap->resolver, &files))
            return fail(STATUS_OTHER,
                        "%s has no RECORD, so its files are unknown. Remove it with the tool that "
                        "installed it, or delete %s",
                        package_text(*package), (*package)->dist_info);
        map_reserve(&swap->set_aside, swap->set_aside.count + files.count);
        EACH(const OwnedFile, file, files)
            if (!map_get(&swap->staying_claims, file->path))
                set_aside(swap, file->path);
    }
    return true;
}

static const char *missing_top(Swap *swap, const char *folder)
{
    const char *top = map_get(&swap->missing_tops, folder);
    if (top)
        return top;
    top = same(folder, "/") ? "" : missing_top(swap, path_parent(folder));
    if (!*top && !link_info(folder).exists)
        top = folder;
    map_put(&swap->missing_tops, folder, top);
    return top;
}

static const char *missing_top_of_file(Swap *swap, const char *path)
{
    ArenaMark mark = arena_mark();
    const char *known = map_get(&swap->missing_tops, path_parent(path));
    arena_rewind(mark);
    return known ? known : missing_top(swap, path_parent(path));
}

static bool holds_same_bytes(const char *path, const char *hash)
{
    Sha256 digest;
    return sha256_of_file(path, &digest) && same(sha256_record(digest), hash);
}

// No wheel can bring these back, so they outlive the commit.
static bool save_unowned(const Python *python, Strings paths)
{
    const char *folder = format("%s/.torchpick-replaced/%s", python->data, unique_name());
    EACH(const char *, path, paths) {
        const char *copy = path_join(folder, staged_name(python, *path));
        if (!make_folders(path_parent(copy)) ||
            !link_file(WORKING_FOLDER, *path, WORKING_FOLDER, copy, &(LinkMethod){BY_COPY}))
            return fail_within("cannot save %s, which no installed package owns", *path);
    }
    report(LEVEL_WARNING, "replacing %s%s, which no installed package owns; a copy is in %s",
           paths.items[0], paths.count > 1 ? format(" and %zu more", paths.count - 1) : "", folder);
    return true;
}

static bool set_aside_obstacles(Swap *swap)
{
    Strings unowned = {0};
    EACH(const Placement, file, swap->layout.placements) {
        const OwnedFile *claim = map_get(&swap->staying_claims, file->target);
        for (const OwnedFile *other = claim; other; other = other->next_claim)
            if (*other->hash && !same(other->hash, file->hash) &&
                !holds_same_bytes(file->target, file->hash))
                return fail(
                    STATUS_OTHER,
                    "%s would overwrite %s, which the installed %s owns. Uninstall that first%s",
                    file->wheel->pick->name, file->target, package_text(other->owner),
                    is_gpu_runtime(other->owner->name) ? ", or pass --replace" : "");
        if (file->is_repeat || *missing_top_of_file(swap, file->target) ||
            map_get(&swap->set_aside, file->target))
            continue;
        if (!claim && link_info(file->target).is_file &&
            !holds_same_bytes(file->target, file->hash))
            PUSH(unowned, file->target);
        set_aside(swap, file->target);
    }
    return !unowned.count || save_unowned(swap->python, unowned);
}

static void set_aside_bytecode(Swap *swap)
{
    Map seen = {0};
    Strings modules = swap->journal.set_aside;
    EACH(const char *, module, modules) {
        const char *folder = ends_with(*module, ".py") ? path_parent(*module) : NULL;
        if (!folder || !map_add(&seen, folder))
            continue;
        const char *cache = path_join(folder, "__pycache__");
        Strings names = link_info(cache).is_folder ? list_folder(cache) : (Strings){0};
        EACH(const char *, name, names)
            if (map_get(&swap->set_aside,
                        format("%s/%.*s.py", folder, (int)strcspn(*name, "."), *name)))
                set_aside(swap, path_join(cache, *name));
    }
}

static bool move_old_aside(Swap *swap)
{
    Strings paths = swap->journal.set_aside;
    if (!paths.count)
        return true;
    if (!make_folders(path_parent(kept_path(swap->python, 0))) ||
        !journal_write(swap->python, &swap->journal))
        return false;
    // One by one: an image's lower layer lets files be renamed, but not folders.
    for (size_t i = 0; i < paths.count; i++) {
        ArenaMark mark = arena_mark();
        if (!keep_going() || !move_path(paths.items[i], kept_path(swap->python, i)))
            return false;
        arena_rewind(mark);
    }
    // An empty dist-info folder would still count as a package.
    EACH(const Package *, package, swap->leaving)
        if (is_changeable(swap->python, (*package)->dist_info) &&
            !remove_tree((*package)->dist_info))
            return false;
    prune_folders(swap->python, paths);
    swap->missing_tops = (Map){0};
    return true;
}

static bool is_bookkeeping(const Python *python, const char *path)
{
    return path_is_inside(path, python->purelib) &&
           strstr(path + strlen(python->purelib), ".dist-info");
}

static bool move_new_in(Swap *swap)
{
    Strings *moves = &swap->journal.moved_in, last = {0};
    Map seen = {0};
    EACH(const Placement, file, swap->layout.placements) {
        const char *top = missing_top_of_file(swap, file->target),
                   *moved = *top ? top : file->target;
        if (!map_add(&seen, moved))
            continue;
        if (link_info(moved).exists)
            return fail(STATUS_OTHER, "%s is in the way of %s", moved, file->wheel->pick->name);
        Strings *list = is_bookkeeping(swap->python, moved) ? &last : moves;
        PUSH(*list, moved);
    }
    EACH(const char *, moved, last)
        PUSH(*moves, *moved);
    if (!journal_write(swap->python, &swap->journal))
        return false;
    EACH(const char *, target, *moves)
        if (!keep_going() ||
            !move_path(path_join(swap->work, staged_name(swap->python, *target)), *target))
            return false;
    return true;
}

bool transaction_swap(const Environment *environment, Packages leaving, FetchedWheels wheels,
                      Strings requested, Strings *modules)
{
    Swap swap = {.python = environment->python,
                 .work = work_folder(environment->python),
                 .leaving = leaving};
    if (!layout_make(swap.python, wheels, requested, &swap.resolver, &swap.layout))
        return false;
    read_staying_claims(&swap, environment);
    if (!set_aside_leaving(&swap) || !set_aside_obstacles(&swap))
        return false;
    set_aside_bytecode(&swap);
    if (!journal_prepare(swap.python) || !stage_files(swap.python, &swap.layout) ||
        !move_old_aside(&swap) || !move_new_in(&swap))
        return false;
    EACH(const char *, path, swap.journal.moved_in)
        if (path_is_inside(*path, swap.python->purelib))
            PUSH(*modules, *path);
    return true;
}
