/* The function names in one ELF file's symbol table, or its debug file's. */
#pragma once

#include "host/budget.h"
#include "symbol/debug_file.h"
#include "symbol/module.h"

struct symbols;

/* Both must outlive the result. NULL when memory is exhausted. */
struct symbols *symbols_open(const struct module *file, const struct debug_search *search);
void symbols_close(struct symbols *symbols);

/* Reads the table, unless that is done. False when it does not fit; until it does, no address has a name. */
bool symbols_load(struct symbols *symbols, const struct budget *budget);

/* The function at an address, or else "module+0xSTART" with `unnamed` set. Good until the next call. */
const char *symbols_find(struct symbols *symbols, uint64_t offset, bool *unnamed);

/* A descriptor of the file that has the DWARF, or -1. */
int symbols_open_dwarf(const struct symbols *symbols);

/* Whether the instruction at an address is part of a spin loop. */
bool symbols_spin_at(const struct symbols *symbols, uint64_t offset);
