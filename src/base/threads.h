#pragma once

#include "base/error.h"
#include "base/map.h"

#include <pthread.h>

// A lock, and the condition that waiters under it share.
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} Monitor;
#define MONITOR_INIT                                        \
    {                                                       \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

void monitor_enter(Monitor *monitor);
void monitor_leave(Monitor *monitor);
void monitor_wait(Monitor *monitor);
void monitor_wait_for(Monitor *monitor, double seconds);
void monitor_notify(Monitor *monitor);

typedef struct Task Task;
Task *task_start(bool (*job)(void *), void *context);
// The job's result; its error becomes the caller's.
bool task_finish(Task *task);

size_t processor_count(void);
// Calls `job` for each index below `count`, in order, on at most `threads` threads, and stops
// at the first failure.
bool run_parallel(size_t count, size_t threads, bool (*job)(void *context, size_t index),
                  void *context);

// Computes each key's value once, however many threads ask, and remembers failures too.
typedef struct {
    Monitor monitor;
    Map entries;
} Memo;
void *memo_get(Memo *memo, const char *key, void *(*compute)(void *), void *context);
