/* Takes unwound frames into a table of stacks, and later names each distinct address in two steps: its function,
 * which the verdict needs, and then its inlined frames and lines, which it can do without. */
#pragma once

#include "symbol/debug_info.h"
#include "symbol/module.h"
#include "symbol/symbol_index.h"

#include <pthread.h>

struct symbolizer_module {
    const struct module *module; /* NULL for the kernel */
    struct symbols *symbols;     /* these two are opened on first need */
    struct debug_info *debug_info;
    bool tried_debug_info;
};

struct symbolizer_options {
    const struct host *host; /* for the kernel's names; or NULL */
    struct debug_search search;
    bool with_lines;
    bool shows_kernel;     /* so its names are wanted even for a few samples */
    struct budget *budget; /* or NULL */
};

/* The kernel's function at an address, valid until the next call; "" for none; NULL if this kernel cannot be asked. */
typedef const char *kernel_namer(void *context, uint64_t address);

/* The modules must outlive it. */
struct symbolizer {
    struct stacks *stacks;
    struct symbolizer_options options;
    ARRAY(struct symbolizer_module) modules; /* by their index in `stacks` */
    struct map index_by_module;
    uint32_t named_count; /* so many of the first locations are known to have names */
    struct symbol_index kernel;
    bool tried_kernel, kernel_fits;
    pthread_t kernel_reader;
    bool reading_kernel;
    kernel_namer *ask_kernel; /* or NULL */
    void *ask_context;
};

void symbolizer_init(struct symbolizer *symbolizer, struct stacks *stacks, const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer);

/* The kernel takes 40 ms or more to list its names. This has another thread wait for that. */
void symbolizer_read_kernel_early(struct symbolizer *symbolizer);
/* Spares that list: each address is asked of `namer`, if that works. NULL ends this. */
void symbolizer_ask_kernel(struct symbolizer *symbolizer, kernel_namer *namer, void *context);
/* Whether the kernel's names cost next to nothing by now. */
bool symbolizer_has_kernel_names(const struct symbolizer *symbolizer);

/* The index of an address, or NO_INDEX when memory is exhausted. Without `add`, also when it is new. */
uint32_t symbolizer_location(struct symbolizer *symbolizer, const struct code_address *code, bool add);

/* The stack's index, or NO_INDEX when memory is exhausted. */
uint32_t symbolizer_add_stack(struct symbolizer *symbolizer, const struct code_address *frames, size_t count,
                              bool truncated);

/* Gives one location its function, if it has none yet. Where the names do not fit the budget, it gets a
 * placeholder and stays at NAMING_NONE. False when memory is exhausted. */
bool symbolizer_name_location(struct symbolizer *symbolizer, uint32_t location);

enum kernel_names {
    KERNEL_NAMES_LATER,
    KERNEL_NAMES_NOW,
    KERNEL_NAMES_NOT_NEEDED, /* its frames are all called "[kernel]", unless the names are at hand */
};

/* The same for all locations. Returns how many did not fit, or -1. */
int64_t symbolizer_name_functions(struct symbolizer *symbolizer, enum kernel_names kernel, sk_error *error);

enum inline_scope {
    INLINES_CHEAP,   /* only of modules whose DWARF can be kept at hand */
    INLINES_PROGRAM, /* not of the C library */
    INLINES_ALL,
};

/* Adds inlined frames, hottest address first. `weights` has the share of the samples whose stacks have each location,
 * or is NULL. */
int symbolizer_name_inlines(struct symbolizer *symbolizer, const double *weights, enum inline_scope scope,
                            struct allowance *allowance, sk_error *error);

/* Both steps for all locations, with no deadline. What does not fit is noted in the budget. */
int symbolizer_name_all(struct symbolizer *symbolizer, sk_error *error);

/* The second step for one location, within INLINES_CHEAP. False when memory is exhausted. */
bool symbolizer_name_one(struct symbolizer *symbolizer, uint32_t location, struct allowance *allowance);

/* Whether the location's module has DWARF with more to say of it. */
bool symbolizer_lacks_inlines(const struct symbolizer *symbolizer, uint32_t location);

/* Frees all DWARF, for good. Returns whether there was any. */
bool symbolizer_drop_inlines(struct symbolizer *symbolizer);
