// A hash map from strings, which it does not copy, to pointers. Zero is an empty map.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    struct Slot *slots;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, const char *key);
void map_put(Map *map, const char *key, const void *value);
// Room for `count` keys in all, since each outgrown table stays in the arena.
void map_reserve(Map *map, size_t count);
// For a map used as a set. False if the key was there.
bool map_add(Map *map, const char *key);
