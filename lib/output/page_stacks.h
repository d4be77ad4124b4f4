/* The page's tables of names and stacks. Stacks that differ only in their addresses are one there. */
#pragma once

#include "analysis/classify.h"

/* A zeroed one is empty, but for `source`. */
struct page_stacks {
    const struct stacks *source;
    struct pool names;  /* of struct page_name */
    struct pool stacks; /* of words: a state, then names from the root to the leaf */
    struct pool strings;
    struct map by_source;
};

struct page_name {
    const char *function;
    uintptr_t kernel; /* as wide as the pointer, so that the key has no padding */
};

/* The index of one of the source's stacks in a state. A blocked one ends in a frame for `call`, which may be NULL. */
uint32_t page_stacks_add(struct page_stacks *table, uint32_t stack, enum state state, const char *call);

/* False once memory ran out. */
bool page_stacks_are_whole(const struct page_stacks *table);
void page_stacks_free(struct page_stacks *table);
