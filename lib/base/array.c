#include "base/array.h"

#include <string.h>

bool array_grow(void *items_variable, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = *capacity ? *capacity * 2 : 8;
    if (grown < needed)
        grown = needed;
    void *items;
    memcpy(&items, items_variable, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_variable, &items, sizeof items);
    *capacity = grown;
    return true;
}

void array_release(void *array)
{
    void *items;
    memcpy(&items, array, sizeof items);
    free(items);
}

void *array_search_floor(void *items, size_t count, size_t item_size, uint64_t key)
{
    char *bytes = items;
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)(const void *)(bytes + middle * item_size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low ? bytes + (low - 1) * item_size : NULL;
}

size_t array_search_place(const void *items, size_t count, size_t item_size, int32_t id)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (compare_ids((const char *)items + middle * item_size, &id) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

bool ids_add_once(id_array *ids, int32_t id)
{
    const size_t place = array_place_id(ids, id);
    return (place < ids->count && ids->items[place] == id) || array_insert(ids, place, id);
}

bool strings_add_once(string_array *strings, const char *string)
{
    array_each (known, strings)
        if (*known == string)
            return true;
    return array_add(strings, string);
}

int compare_leading_key(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}
