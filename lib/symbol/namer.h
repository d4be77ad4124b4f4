/* Takes unwound frames into a table of stacks, and later names each distinct address, once. */
#pragma once

#include "host/host.h"
#include "symbol/module.h"
#include "symbol/symbol_index.h"
#include "symbol/symbols.h"

#include <pthread.h>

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
    bool tried_kernel, kernel_exhausted;
    pthread_t kernel_reader;
    bool reading_kernel;
    size_t named_count;
};

/* The kernel takes 50 ms or more to list its names. This has another thread wait for that. */
void namer_read_kernel_early(struct namer *namer);

/* The stack's index, or NO_INDEX when memory is exhausted. */
uint32_t namer_add_stack(struct namer *namer, const struct code_address *frames, size_t count, bool truncated);

/* Names the addresses added since the last call, or as many as it can by the deadline. */
int namer_name_new(struct namer *namer, uint64_t deadline_ns, sk_error *error);

void namer_free(struct namer *namer);
