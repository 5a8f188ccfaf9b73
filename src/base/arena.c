#include "base/arena.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Sanitized builds give each allocation a block of its own, so that overruns show.
#ifndef ARENA_CHUNK
#define ARENA_CHUNK (64 * KIB)
#endif

typedef struct Chunk {
    struct Chunk *previous;
    struct Chunk *next_bequeathed;
    size_t size;
    alignas(max_align_t) char bytes[];
} Chunk;

static _Thread_local ArenaMark top;
static Chunk *_Atomic bequeathed;

_Noreturn void out_of(const char *resource)
{
    (void)fprintf(stderr, "error: out of %s\n", resource);
    _Exit(1);
}

void *reallocate(void *memory, size_t size)
{
    void *grown = realloc(memory, size ? size : 1);
    if (!grown)
        out_of("memory");
    return grown;
}

void *allocate(size_t size)
{
    size_t start = (top.used + 7) & ~(size_t)7;
    if (top.chunk && start + size <= top.chunk->size) {
        top.used = start + size;
        return memset(top.chunk->bytes + start, 0, size);
    }
    // calloc leaves the pages of a large block untouched, so spare capacity costs no memory.
    size_t room = LARGER(size, ARENA_CHUNK);
    Chunk *chunk = calloc(1, offsetof(Chunk, bytes) + room);
    if (!chunk)
        out_of("memory");
    chunk->previous = top.chunk;
    chunk->size = room;
    top = (ArenaMark){chunk, size};
    return chunk->bytes;
}

void *allocate_copy(const void *data, size_t size)
{
    return size ? memcpy(allocate(size), data, size) : allocate(0);
}

ArenaMark arena_mark(void)
{
    return top;
}

void arena_rewind(ArenaMark mark)
{
    size_t freed = 0;
    while (top.chunk != mark.chunk) {
        Chunk *previous = top.chunk->previous;
        freed += top.chunk->size;
        free(top.chunk);
        top.chunk = previous;
    }
    top.used = mark.used;
    // malloc would keep it for this thread alone.
    if (freed > 16 * MIB)
        malloc_trim(0);
}

void arena_bequeath(void)
{
    if (top.chunk)
        top.chunk->next_bequeathed = atomic_exchange(&bequeathed, top.chunk);
}

void *list_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    *capacity = LARGER(4, count * 2);
    void *grown = allocate(*capacity * item_size);
    return count ? memcpy(grown, items, count * item_size) : grown;
}

void list_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
