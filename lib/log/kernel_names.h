/* Names for the kernel's addresses in a log, from a copy of /proc/kallsyms. They hold for one boot only. */
#pragma once

#include "symbol/symbol_index.h"
#include "trace/stacks.h"

int kernel_names_read(struct symbol_index *names, const char *path, const struct budget *budget, sk_error *error);

/* NULL for an address that is not in that boot's code. */
const char *kernel_name_of(const struct symbol_index *names, uint64_t address);

/* False when the stack shows that it is from another boot. */
bool kernel_names_fit(const struct symbol_index *names, const struct stacks *stacks, const struct stack *stack);
