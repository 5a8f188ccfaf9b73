// Each thread allocates from an arena of its own, which outlives the thread. Nothing is freed
// singly; a loop that would pile up garbage rewinds to a mark.
#pragma once

#include <stddef.h>

typedef struct {
    struct Chunk *chunk;
    size_t used;
} ArenaMark;

_Noreturn void out_of(const char *resource);
// Zeroed memory. Running out of it ends the process.
void *allocate(size_t size);
void *allocate_copy(const void *data, size_t size);
ArenaMark arena_mark(void);
void arena_rewind(ArenaMark mark);
// Called by a thread as it ends, so that what it made stays reachable.
void arena_bequeath(void);

// For large buffers that are given back with free().
void *reallocate(void *memory, size_t size);

#define NEW(type) ((type *)allocate(sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate(sizeof(type) * (count)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
#define PUSH(list, ...)                                                                            \
    ((list).items = list_grow((list).items, (list).count, &(list).capacity, sizeof *(list).items), \
     (list).items[(list).count] = (__VA_ARGS__), (void)(list).count++)
#define EACH(type, item, list) \
    for (type *item = (list).items; item && item < (list).items + (list).count; item++)
#define LAST(list) ((list).items[(list).count - 1])
#define SORT(list, compare) list_sort((list).items, (list).count, sizeof *(list).items, compare)

void *list_grow(void *items, size_t count, size_t *capacity, size_t item_size);
void list_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
