#include "base/threads.h"

#include <sched.h>
#include <stdatomic.h>
#include <time.h>

void monitor_enter(Monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

void monitor_leave(Monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

void monitor_wait(Monitor *monitor)
{
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}

void monitor_wait_for(Monitor *monitor, double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * 1e9);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &until);
}

void monitor_notify(Monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}

struct Task {
    pthread_t thread;
    bool (*job)(void *);
    void *context;
    Error *error;
};

static void *run_task(void *argument)
{
    Task *task = argument;
    if (!task->job(task->context))
        task->error = allocate_copy(last_error(), sizeof(Error));
    arena_bequeath();
    return NULL;
}

Task *task_start(bool (*job)(void *), void *context)
{
    Task *task = allocate_copy(&(Task){.job = job, .context = context}, sizeof(Task));
    if (pthread_create(&task->thread, NULL, run_task, task) != 0)
        out_of("threads");
    return task;
}

bool task_finish(Task *task)
{
    pthread_join(task->thread, NULL);
    return !task->error || fail_with(*task->error);
}

size_t processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 16;
}

typedef struct {
    size_t count;
    bool (*job)(void *, size_t);
    void *context;
    atomic_size_t next;
    atomic_bool failed;
    Error error;
} Parallel;

static bool run_share(void *argument)
{
    Parallel *work = argument;
    for (size_t index; !work->failed && (index = work->next++) < work->count;)
        if (!work->job(work->context, index) && !atomic_exchange(&work->failed, true))
            work->error = *last_error();
    return true;
}

bool run_parallel(size_t count, size_t threads, bool (*job)(void *context, size_t index),
                  void *context)
{
    Parallel work = {.count = count, .job = job, .context = context};
    LIST(Task *) helpers = {0};
    for (size_t i = 1; i < SMALLER(count, threads); i++)
        PUSH(helpers, task_start(run_share, &work));
    run_share(&work);
    EACH(Task *, helper, helpers)
        task_finish(*helper);
    return !work.failed || fail_with(work.error);
}

typedef struct {
    bool done;
    void *value;
    Error *error;
} MemoEntry;

void *memo_get(Memo *memo, const char *key, void *(*compute)(void *), void *context)
{
    monitor_enter(&memo->monitor);
    MemoEntry *entry = map_get(&memo->entries, key);
    if (!entry) {
        map_put(&memo->entries, key, entry = NEW(MemoEntry));
        monitor_leave(&memo->monitor);
        if (!(entry->value = compute(context)))
            entry->error = allocate_copy(last_error(), sizeof(Error));
        monitor_enter(&memo->monitor);
        entry->done = true;
        monitor_notify(&memo->monitor);
    }
    while (!entry->done)
        monitor_wait(&memo->monitor);
    monitor_leave(&memo->monitor);
    if (entry->error)
        *last_error() = *entry->error;
    return entry->value;
}
