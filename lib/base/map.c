#include "base/map.h"

#include <stdlib.h>

static bool grow(struct map *map)
{
    struct map grown = { .capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count };
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].index_plus_one)
            *map_slot_for(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, size_t index)
{
    if (index >= NO_INDEX || (map->count * 2 >= map->capacity && !grow(map)))
        return false;
    struct map_slot *slot = map_slot_for(map, key);
    map->count += !slot->index_plus_one;
    *slot = (struct map_slot){ .key = key, .index_plus_one = (uint32_t)index + 1 };
    return true;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){ 0 };
}
