/* A hash map from 64-bit keys to array indexes. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

struct map_slot {
    uint64_t key;
    uint32_t index_plus_one; /* 0 marks a free slot */
};

struct map {
    struct map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

static inline uint64_t key_of_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The key's slot, or the free one where it belongs. Inline because the unwinder calls it for every frame. */
static inline struct map_slot *map_slot_for(const struct map *map, uint64_t key)
{
    const size_t mask = map->capacity - 1;
    size_t position = (size_t)(((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL) >> 32) & mask;
    while (map->slots[position].index_plus_one && map->slots[position].key != key)
        position = (position + 1) & mask;
    return &map->slots[position];
}

/* NO_INDEX when the key is absent. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_slot_for(map, key)->index_plus_one - 1 : NO_INDEX;
}

/* Adds or replaces. False when memory is exhausted. */
bool map_put(struct map *map, uint64_t key, size_t index);

/* Leaves the map empty and usable. */
void map_free(struct map *map);
