/* Interning: equal byte strings get one index, counted from 0, and one copy that never moves.
 * A zeroed pool is empty. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/map.h"

struct pool_entry {
    char *bytes; /* aligned for any type, and followed by a NUL */
    size_t length;
};

struct pool {
    ARRAY(struct pool_entry) entries;
    struct map by_hash;
    size_t bytes;   /* about how much memory it takes */
    bool exhausted; /* set for good once memory ran out, so that callers may check once, at the end */
};

/* NO_INDEX when memory is exhausted. */
uint32_t pool_add(struct pool *pool, const void *bytes, size_t length);
/* NO_INDEX when they are not there. */
uint32_t pool_find(const struct pool *pool, const void *bytes, size_t length);

uint64_t hash_bytes(const void *start, size_t length);

/* The pooled copy, so that equal strings compare equal as pointers. "" when memory is exhausted. */
const char *pool_string(struct pool *pool, const char *string);
const char *pool_substring(struct pool *pool, const char *start, size_t length);
PRINTF_LIKE(2) const char *pool_format(struct pool *pool, const char *format, ...);

void pool_free(struct pool *pool);
