#include "base/map.h"

#include "base/text.h"

typedef struct Slot {
    const char *key;
    const void *value;
    uint64_t hash;
} Slot;

static uint64_t hash_of(const char *key)
{
    // Seeded by an address, which differs between runs, so that no input collides by design.
    uint64_t hash = (uintptr_t)&hash_of;
    for (size_t left = strlen(key); left;) {
        uint64_t word = 0;
        size_t size = SMALLER(left, sizeof word);
        memcpy(&word, key, size);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
        hash *= 0xbf58476d1ce4e5b9U;
        hash ^= hash >> 32;
        key += size;
        left -= size;
    }
    return hash;
}

static Slot *slot_for(const Map *map, const char *key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        Slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && same(slot->key, key)))
            return slot;
    }
}

void *map_get(const Map *map, const char *key)
{
    return map->count ? (void *)slot_for(map, key, hash_of(key))->value : NULL;
}

void map_reserve(Map *map, size_t count)
{
    if (count * 4 <= map->capacity * 3)
        return;
    Map grown = {.count = map->count, .capacity = 16};
    while (count * 4 > grown.capacity * 3)
        grown.capacity *= 2;
    grown.slots = NEW_ARRAY(Slot, grown.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *slot_for(&grown, map->slots[i].key, map->slots[i].hash) = map->slots[i];
    *map = grown;
}

void map_put(Map *map, const char *key, const void *value)
{
    map_reserve(map, map->count + 1);
    uint64_t hash = hash_of(key);
    Slot *slot = slot_for(map, key, hash);
    map->count += !slot->key;
    *slot = (Slot){key, value, hash};
}

bool map_add(Map *map, const char *key)
{
    size_t before = map->count;
    map_put(map, key, key);
    return map->count > before;
}
