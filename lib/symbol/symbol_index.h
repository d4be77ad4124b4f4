/* Function symbols sorted by address. */
#pragma once

#include "base/array.h"
#include "host/budget.h"

struct symbol {
    uint64_t start;
    uint64_t size;    /* 0 when the file does not say */
    const char *name; /* mangled */
};

/* A zeroed one is empty. */
struct symbol_index {
    ARRAY(struct symbol) symbols;
    ARRAY(char *) blocks; /* hold the names of a kernel's */
    size_t block_used;
};

/* Reads /proc/kallsyms, or a copy, within the budget. The index stays empty when the kernel hides its addresses.
 * These return false when memory is exhausted. */
bool symbol_index_read_kallsyms(struct symbol_index *index, int fd, const struct budget *budget);
/* For a reader of its own: adds each line, and then sorts them. */
bool symbol_index_add_kallsyms_line(struct symbol_index *index, const char *line);
void symbol_index_sort(struct symbol_index *index);

/* The symbol that covers the address, else the last one before it if that has no size, else NULL. */
const struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t address);

void symbol_index_free(struct symbol_index *index);
