/* Takes unwound frames into a table of stacks, and later names each distinct address, once. */
#pragma once

#include "host/host.h"
#include "symbol/module.h"
#include "symbol/symbol_index.h"
#include "symbol/symbols.h"

struct named_module {
    const struct module *module; /* NULL for the kernel */
    struct symbols *symbols;     /* opened on first need */
};

/* Fill in the first four members, and zero the rest. The modules must outlive it. */
struct namer {
    struct stacks *stacks;
    const struct host *host; /* for the kernel's names */
    struct debug_search search;
    bool with_lines;

    ARRAY(struct named_module) modules; /* by their index in `stacks` */
    struct map index_by_module;
    struct symbol_index kernel;
    bool tried_kernel;
    size_t named_count;
};

/* The stack's index, or NO_INDEX when memory is exhausted. */
uint32_t namer_add_stack(struct namer *namer, const struct code_address *frames, size_t count, bool truncated);

/* Names the addresses added since the last call, or as many as it can by the deadline. */
int namer_name_new(struct namer *namer, uint64_t deadline_ns, sk_error *error);

void namer_free(struct namer *namer);
