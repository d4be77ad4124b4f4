/* A module's function symbols by address. libdwfl's own look-up scans the whole table every time, and sorting half a
 * million symbols would be a fifth of what a run costs. So they are dealt into buckets of addresses, and a bucket is
 * sorted when it is first asked. */
#pragma once

#include "base/map.h"
#include "symbol/symbol_index.h"

#include <elfutils/libdwfl.h>

/* A zeroed one is empty. */
struct module_symbols {
    Dwfl_Module *module;
    uint64_t low, bucket_bytes;
    size_t bucket_count;
    /* Each bucket is a list of symbols' numbers, which ends with 0. */
    uint32_t *first; /* by bucket */
    uint32_t *next;  /* by symbol */
    ARRAY(struct symbol_index) sorted;
    struct map sorted_by_bucket;
};

/* False when memory is exhausted. The module must outlive the result. */
bool module_symbols_read(struct module_symbols *symbols, Dwfl_Module *module);
/* As symbol_index_find. */
const struct symbol *module_symbols_find(struct module_symbols *symbols, uint64_t address);
void module_symbols_free(struct module_symbols *symbols);
