#include "environment/owners.h"

#include "base/path.h"

const char *resolve_path(PathResolver *resolver, const char *path)
{
    if (strstr(path, "/.") || strstr(path, "//") || ends_with(path, "/"))
        path = path_clean(path);
    ArenaMark mark = arena_mark();
    const char *folder = path_parent(path), *real = map_get(&resolver->real_folders, folder);
    bool unchanged = same(real, folder);
    if (real) {
        arena_rewind(mark);
        return unchanged ? path : path_join(real, path_name(path));
    }
    real = same(folder, "/") ? folder : resolve_path(resolver, folder);
    FileInfo info = link_info(real);
    real = info.exists && !info.is_folder ? path_real(real) : real;
    map_put(&resolver->real_folders, folder, real);
    return path_join(real, path_name(path));
}

bool is_changeable(const Python *python, const char *path)
{
    if (path_is_inside(path, python->purelib) || path_is_inside(path, python->platlib))
        return true;
    const char *name = path_name(path);
    if (same(name, "pyvenv.cfg") ||
        (same(path_parent(path), python->scripts) && is_interpreter_name(name)))
        return false;
    return path_is_inside(path, python->scripts) ||
           (path_is_inside(path, python->data) && !path_is_inside(path, python->stdlib));
}

bool package_files(const Package *package, PathResolver *resolver, OwnedFiles *files)
{
    Str text;
    if (!borrow_file(path_join(package->dist_info, "RECORD"), MAX_RECORD, &text))
        return false;
    // A row with a hash is longer than this, so the list seldom has to grow.
    if (!files->count)
        files->items = NEW_ARRAY(OwnedFile, files->capacity = text.size / 48);
    Str rest = text;
    for (RecordRow row; take_record_row(&rest, &row);)
        if (*row.path)
            PUSH(*files, (OwnedFile){resolve_path(resolver, path_join(package->site, row.path)),
                                     row.hash, row.size, package, NULL});
    give_back_file(text);
    return true;
}

void claims_add(Map *claims, OwnedFiles files)
{
    map_reserve(claims, claims->count + files.count);
    EACH(OwnedFile, file, files) {
        file->next_claim = map_get(claims, file->path);
        map_put(claims, file->path, file);
    }
}
