#include "base/intern.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ENTRY_OVERHEAD_BYTES 96

uint64_t hash_bytes(const void *start, size_t length)
{
    const char *bytes = start;
    uint64_t hash = length;
    for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (length - done >= sizeof word)
            memcpy(&word, bytes + done, sizeof word);
        else
            memcpy(&word, bytes + done, length - done);
        hash = (hash ^ word) * 0xd6e8feb86659fd93ULL;
        hash ^= hash >> 29;
    }
    return hash;
}

/* Leaves `key` at the first free one if the bytes are not there. */
static uint32_t find(const struct pool *pool, const void *bytes, size_t length, uint64_t *key)
{
    *key = hash_bytes(bytes, length);
    /* Two strings with one hash take neighbouring keys. */
    for (uint32_t index; (index = map_get(&pool->by_hash, *key)) != NO_INDEX; ++*key) {
        const struct pool_entry *entry = &pool->entries.items[index];
        if (entry->length == length && memcmp(entry->bytes, bytes, length) == 0)
            return index;
    }
    return NO_INDEX;
}

uint32_t pool_find(const struct pool *pool, const void *bytes, size_t length)
{
    return find(pool, bytes, length, &(uint64_t){ 0 });
}

uint32_t pool_add(struct pool *pool, const void *bytes, size_t length)
{
    uint64_t key;
    const uint32_t known = find(pool, bytes, length, &key);
    if (known != NO_INDEX)
        return known;
    char *copy = malloc(length + 1);
    if (!copy || !array_reserve(&pool->entries, 1) || !map_put(&pool->by_hash, key, pool->entries.count)) {
        free(copy);
        pool->exhausted = true;
        return NO_INDEX;
    }
    memcpy(copy, bytes, length);
    copy[length] = '\0';
    pool->bytes += length + ENTRY_OVERHEAD_BYTES;
    pool->entries.items[pool->entries.count] = (struct pool_entry){ .bytes = copy, .length = length };
    return (uint32_t)pool->entries.count++;
}

const char *pool_substring(struct pool *pool, const char *start, size_t length)
{
    const uint32_t index = pool_add(pool, start, length);
    return index == NO_INDEX ? "" : pool->entries.items[index].bytes;
}

const char *pool_string(struct pool *pool, const char *string)
{
    return pool_substring(pool, string, strlen(string));
}

const char *pool_format(struct pool *pool, const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    if (length < 0) {
        pool->exhausted = true;
        return "";
    }
    const char *pooled = pool_substring(pool, string, (size_t)length);
    free(string);
    return pooled;
}

void pool_free(struct pool *pool)
{
    array_each (entry, &pool->entries)
        free(entry->bytes);
    array_free(&pool->entries);
    map_free(&pool->by_hash);
    pool->bytes = 0;
}
