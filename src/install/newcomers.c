#include "install/newcomers.h"

#include "base/path.h"
#include "environment/owners.h"

static void add_superseded(const Python *python, const Journal *journal, const char *name,
                           Map *paths)
{
    for (size_t i = 0; i < journal->set_aside.count; i++) {
        const char *record = journal->set_aside.items[i];
        if (!ends_with(record, ".dist-info/RECORD"))
            continue;
        const char *dist_info = path_parent(record);
        Str stem = str(path_name(dist_info)), text;
        if (!same(normal_name(take_field(&stem, '-')), name) ||
            !read_file(kept_path(python, i), MAX_RECORD, &text))
            continue;
        for (RecordRow row; take_record_row(&text, &row);)
            map_add(paths, path_clean(path_join(path_parent(dist_info), row.path)));
        EACH(const char *, path, journal->set_aside)
            if (path_is_inside(*path, dist_info))
                map_add(paths, *path);
    }
}

Map newcomer_paths(const Python *python, const Journal *journal, int64_t since)
{
    Map paths = {0};
    PathResolver resolver = {0};
    Packages packages = environment_read(python)->packages;
    EACH(const Package *, package, packages) {
        const char *installer = path_join((*package)->dist_info, "INSTALLER");
        OwnedFiles files = {0};
        if (!(*package)->is_own || file_info(installer).modified <= since ||
            same(read_text(installer), "torchpick") || !package_files(*package, &resolver, &files))
            continue;
        EACH(const OwnedFile, file, files)
            map_add(&paths, file->path);
        add_superseded(python, journal, (*package)->name, &paths);
    }
    return paths;
}
