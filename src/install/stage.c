#include "install/stage.h"

#include "base/path.h"
#include "base/process.h"
#include "install/checks.h"
#include "install/journal.h"

#define MAX_LINKERS 8

// Neighbours in one folder of one wheel, which can be linked between two open folders.
typedef struct {
    const Placement *first;
    size_t count;
} Batch;

typedef struct {
    const Python *python;
    LIST(Batch) batches;
    _Atomic LinkMethod method;
} Stager;

static bool continues(const Placement *previous, const Placement *next)
{
    return previous + 1 == next && previous->wheel == next->wheel && previous->member &&
           next->member && path_share_folder(previous->target, next->target) &&
           path_share_folder(previous->member, next->member);
}

static bool link_batch(Stager *stager, Batch batch, const char *folder)
{
    Handle from = NO_HANDLE, to = NO_HANDLE;
    LinkMethod method = stager->method;
    bool ok = open_folder(
                  path_parent(path_join(batch.first->wheel->unpacked.folder, batch.first->member)),
                  &from) &&
              open_folder(folder, &to);
    for (const Placement *file = batch.first; ok && file < batch.first + batch.count; file++)
        ok = link_file(from, path_name(file->member), to, path_name(file->target), &method) ||
             fail_within("%s", file->target);
    stager->method = method;
    close_handle(from);
    close_handle(to);
    return ok;
}

static bool stage_batch(void *context, size_t index)
{
    Stager *stager = context;
    Batch batch = stager->batches.items[index];
    ArenaMark mark = arena_mark();
    const char *staged =
        path_join(work_folder(stager->python), staged_name(stager->python, batch.first->target));
    bool ok = keep_going() && make_folders(path_parent(staged)) &&
              (batch.first->member
                   ? link_batch(stager, batch, path_parent(staged))
                   : write_new_file(staged, placement_content(batch.first, stager->python),
                                    batch.first->executable));
    arena_rewind(mark);
    return ok;
}

bool stage_files(const Python *python, const Layout *layout)
{
    Stager stager = {.python = python, .method = BY_REFLINK};
    const Placement *previous = NULL;
    uint64_t copied = 0, device = file_info(python->purelib).device;
    bool elsewhere = false;
    EACH(const Placement, placement, layout->placements) {
        if (placement->is_repeat)
            continue;
        if (!previous || previous->wheel != placement->wheel)
            elsewhere = file_info(placement->wheel->unpacked.folder).device != device;
        if (!previous || !continues(previous, placement))
            PUSH(stager.batches, (Batch){placement, 0});
        LAST(stager.batches).count++;
        copied += elsewhere || !placement->member ? disk_usage(placement->size, 1) : 0;
        previous = placement;
    }
    return check_free_space(python->purelib, copied) &&
           run_parallel(stager.batches.count, SMALLER(processor_count(), MAX_LINKERS), stage_batch,
                        &stager);
}
