#include "install/layout.h"

#include "base/path.h"
#include "install/journal.h"
#include "install/scripts.h"

#define MAX_SCRIPT (64 * MIB)

typedef struct {
    const Python *python;
    PathResolver *resolver;
    Layout *layout;
    const Fetched *wheel;
} Mapper;

static const char *scheme_folder(const Mapper *mapper, const char *scheme)
{
    const Python *python = mapper->python;
    if (same(scheme, "headers"))
        return path_join(python->is_venv ? format("%s/include/site/python3.%d", python->prefix,
                                                  python->abi.minor)
                                         : python->include,
                         mapper->wheel->pick->name);
    return same(scheme, "scripts")   ? python->scripts
           : same(scheme, "data")    ? python->data
           : same(scheme, "platlib") ? python->platlib
                                     : python->purelib;
}

static void place_content(const Mapper *mapper, const char *target, Str content, bool executable)
{
    PUSH(mapper->layout->placements, (Placement){.target = resolve_path(mapper->resolver, target),
                                                 .hash = sha256_record(sha256_of(content)),
                                                 .size = content.size,
                                                 .wheel = mapper->wheel,
                                                 .content = content,
                                                 .executable = executable});
}

static bool starts_like_python_script(const char *path)
{
    Handle file;
    char start[sizeof "#!python"] = "";
    bool matches = open_file(path, &file) && read_at(file, 0, start, sizeof start - 1) &&
                   same(start, "#!python");
    close_handle(file);
    return matches;
}

static bool place_member(const Mapper *mapper, const UnpackedFile *file, EntryPoints points)
{
    const char *below = file->name, *scheme = wheel_data_scheme(file->name, &below);
    const char *target =
        path_join(scheme ? scheme_folder(mapper, scheme) : mapper->python->purelib, below);
    if (same(scheme, "scripts")) {
        EACH(const EntryPoint, point, points)
            if (same(point->name, below) || same(format("%s-script.py", point->name), below))
                return true;
        const char *path = path_join(mapper->wheel->unpacked.folder, file->name);
        Str script;
        if (starts_like_python_script(path)) {
            if (!read_file(path, MAX_SCRIPT, &script))
                return false;
            place_content(mapper, target, retarget_script(script, mapper->python->executable),
                          true);
            return true;
        }
    }
    PUSH(mapper->layout->placements, (Placement){.target = resolve_path(mapper->resolver, target),
                                                 .hash = file->hash,
                                                 .size = file->size,
                                                 .wheel = mapper->wheel,
                                                 .member = file->name,
                                                 .executable = file->executable});
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    return strcmp(((const RecordRow *)left)->path, ((const RecordRow *)right)->path);
}

static void place_record(const Mapper *mapper, const char *dist_info, size_t first)
{
    PUSH(mapper->layout->placements,
         (Placement){.target = resolve_path(mapper->resolver, path_join(dist_info, "RECORD")),
                     .hash = "",
                     .wheel = mapper->wheel,
                     .records = (uint32_t)(mapper->layout->placements.count - first)});
}

Str placement_content(const Placement *placement, const Python *python)
{
    if (!placement->records)
        return placement->content;
    LIST(RecordRow)
    rows = {NEW_ARRAY(RecordRow, placement->records + 1), 0, placement->records + 1};
    Buffer text = {0};
    for (const Placement *file = placement - placement->records; file <= placement; file++) {
        PUSH(rows, (RecordRow){path_relative(file->target, python->purelib), file->hash,
                               file == placement ? -1 : (int64_t)file->size});
        text.capacity += strlen(LAST(rows).path) + 80;
    }
    SORT(rows, compare_rows);
    text.items = allocate(text.capacity);
    EACH(const RecordRow, row, rows)
        append_record_row(&text, *row);
    return (Str){text.items, text.count};
}

static bool is_bookkeeping(const char *member, const char *dist_info)
{
    return path_is_inside(member, dist_info) &&
           has_word("RECORD RECORD.jws RECORD.p7s INSTALLER REQUESTED direct_url.json",
                    member + strlen(dist_info) + 1);
}

static bool place_wheel(const Mapper *mapper, bool requested)
{
    const Unpacked *unpacked = &mapper->wheel->unpacked;
    const char *dist_info = path_join(mapper->python->purelib, unpacked->dist_info);
    size_t first = mapper->layout->placements.count;
    EntryPoints points = {0};
    if (!wheel_entry_points((Contents){.folder = unpacked->folder}, unpacked->dist_info, &points))
        return false;
    EACH(const UnpackedFile, file, unpacked->files)
        if (!is_bookkeeping(file->name, unpacked->dist_info) && !place_member(mapper, file, points))
            return false;
    Map named = {0};
    EACH(const EntryPoint, point, points)
        if (map_add(&named, point->name))
            place_content(mapper, path_join(mapper->python->scripts, point->name),
                          entry_point_script(point, mapper->python->executable), true);
    place_content(mapper, path_join(dist_info, "INSTALLER"), str("torchpick\n"), false);
    if (requested)
        place_content(mapper, path_join(dist_info, "REQUESTED"), str(""), false);
    place_record(mapper, dist_info, first);
    return true;
}

static bool check_targets(const Python *python, Layout *layout)
{
    const char *work = work_folder(python);
    Map by_target = {0};
    map_reserve(&by_target, layout->placements.count);
    EACH(Placement, placement, layout->placements) {
        const char *file = placement->wheel->pick->link->name.file;
        const Placement *earlier = map_get(&by_target, placement->target);
        if (!is_changeable(python, placement->target) || path_is_inside(placement->target, work))
            return fail(STATUS_REFUSED,
                        "%s would write to %s, which is not the environment's to change", file,
                        placement->target);
        if (earlier && !same(earlier->hash, placement->hash))
            return fail(STATUS_REFUSED, "%s and %s hold different files for %s",
                        earlier->wheel->pick->link->name.file, file, placement->target);
        if (!(placement->is_repeat = earlier))
            map_put(&by_target, placement->target, placement);
    }
    return true;
}

bool layout_make(const Python *python, FetchedWheels wheels, Strings requested,
                 PathResolver *resolver, Layout *layout)
{
    *layout = (Layout){0};
    EACH(const Fetched, wheel, wheels)
        layout->placements.capacity += wheel->unpacked.files.count + 16;
    layout->placements.items = NEW_ARRAY(Placement, layout->placements.capacity);
    EACH(const Fetched, wheel, wheels)
        if (!place_wheel(&(Mapper){python, resolver, layout, wheel},
                         strings_have(requested, wheel->pick->name)))
            return fail_within("%s", wheel->pick->link->name.file);
    ArenaMark mark = arena_mark();
    bool ok = check_targets(python, layout);
    arena_rewind(mark);
    return ok;
}
