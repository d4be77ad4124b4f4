/* Typed growing arrays. A zeroed array is empty; growing one moves its items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* For sorting: negative, zero or positive as `a` is below, at or above `b`. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef ARRAY(int32_t) id_array;
typedef ARRAY(uint32_t) index_array;
typedef ARRAY(const char *) string_array;

bool array_grow(void *items_variable, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `extra` more items. False when memory is exhausted, as for array_add. */
#define array_reserve(array, extra)                   \
    ((array)->count + (extra) <= (array)->capacity || \
     array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), sizeof *(array)->items))

#define array_add(array, ...)                                                               \
    ({                                                                                      \
        const __typeof__(*(array)->items) item_ = (__VA_ARGS__);                            \
        array_reserve(array, 1) ? ((array)->items[(array)->count++] = item_, true) : false; \
    })

#define array_insert(array, index, ...)                                     \
    ({                                                                      \
        const __typeof__(*(array)->items) inserted_ = (__VA_ARGS__);        \
        const bool added_ = array_add(array, inserted_);                    \
        if (added_) {                                                       \
            memmove((array)->items + (index) + 1, (array)->items + (index), \
                    ((array)->count - 1 - (index)) * sizeof inserted_);     \
            (array)->items[index] = inserted_;                              \
        }                                                                   \
        added_;                                                             \
    })

#define array_remove(array, index, length)                                                                    \
    ((array)->count -= (length), (void)memmove((array)->items + (index), (array)->items + (index) + (length), \
                                               ((array)->count - (index)) * sizeof *(array)->items))

#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_each(item, array) \
    for (__auto_type item = (array)->items; (array)->count && item < (array)->items + (array)->count; item++)

/* The first item for which the condition holds, or NULL. */
#define array_find(item, array, ...)             \
    ({                                           \
        __auto_type item = (array)->items;       \
        size_t left_ = (array)->count;           \
        for (; left_ && !(__VA_ARGS__); left_--) \
            item++;                              \
        left_ ? item : NULL;                     \
    })

/* Drops the items for which it does not. */
#define array_keep(item, array, ...)             \
    do {                                         \
        size_t kept_ = 0;                        \
        array_each (item, array)                 \
            if (__VA_ARGS__)                     \
                (array)->items[kept_++] = *item; \
        (array)->count = kept_;                  \
    } while (0)

#define array_sort(array, compare) \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)

#define array_free(array) (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* Frees the items of a local array; `items` is the first member of every array type. */
#define scoped_array __attribute__((cleanup(array_release)))
void array_release(void *array);

/* For an array sorted by a leading uint64_t: the last item whose key is at most `key`, or NULL. */
#define array_floor(array, key) \
    ((__typeof__(*(array)->items) *)array_search_floor((array)->items, (array)->count, sizeof *(array)->items, key))
void *array_search_floor(void *items, size_t count, size_t item_size, uint64_t key);

/* For an array sorted by a leading int32_t: the item that has `id` there, or NULL. */
#define array_find_id(array, id)                                                                                \
    ((__typeof__(*(array)->items) *)((array)->count ? bsearch(&(int32_t){ id }, (array)->items, (array)->count, \
                                                              sizeof *(array)->items, compare_ids)              \
                                                    : NULL))

/* For such an array: where an item with `id` belongs. */
#define array_place_id(array, id) array_search_place((array)->items, (array)->count, sizeof *(array)->items, id)
size_t array_search_place(const void *items, size_t count, size_t item_size, int32_t id);

/* Each adds the item unless it is there, and is false when memory is exhausted. The ids stay sorted. The strings are
 * compared by address, so they must come from one pool. */
bool ids_add_once(id_array *ids, int32_t id);
bool strings_add_once(string_array *strings, const char *string);

/* Orders items by their leading uint64_t. */
int compare_leading_key(const void *a, const void *b);
int compare_ids(const void *a, const void *b);
int compare_doubles(const void *a, const void *b);
