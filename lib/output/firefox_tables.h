/* The tables in which the Firefox Profiler keeps one thread's stacks. */
#pragma once

#include "analysis/ledger.h"

/* Each table is a pool of rows of two columns. A zeroed one is empty. */
struct firefox_tables {
    struct pool nodes;     /* the caller's node or NO_INDEX, and a frame */
    struct pool frames;    /* a function, and the state of the stacks that it is in */
    struct pool functions; /* a string, and a resource or NO_INDEX */
    struct pool resources; /* a string, and a module of the trace */
    struct pool strings;   /* plain strings */
    struct map node_by_stack;
    bool exhausted;
};

/* The node of the stack's leaf. */
uint32_t firefox_add_stack(struct firefox_tables *tables, const struct stacks *stacks, uint32_t stack,
                           enum state state);
uint32_t firefox_add_string(struct firefox_tables *tables, const char *string);

static inline uint32_t firefox_cell(const struct pool *table, size_t row, size_t column)
{
    return ((const uint32_t *)(const void *)table->entries.items[row].bytes)[column];
}

void firefox_tables_free(struct firefox_tables *tables);
