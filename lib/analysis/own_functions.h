/* A profile by the program's own functions. Time in the C library, the runtime and the kernel goes to their callers. */
#pragma once

#include "analysis/ledger.h"

struct own_function {
    const char *function;
    const char *caller; /* the commonest of the program's own, or NULL */
    double total;       /* with all that it calls */
    double self;        /* less the program's other functions */
    bool passes_on;     /* nearly all of it is one callee's, which has a row that names it */
};

typedef ARRAY(struct own_function) own_function_array;

/* Of the samples in `states`, largest first. A stack without a function of the program's counts for the runtime's
 * deepest. False when memory is exhausted. */
bool own_functions(const struct ledger *ledger, const struct shard_ledger *shard, unsigned states,
                   own_function_array *functions);

/* NULL when it has none. */
const struct own_function *own_function_named(const own_function_array *functions, const char *function);
