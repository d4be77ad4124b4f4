/* Bounds the table of stacks. Past half the limit, a new stack is kept whole only if it keeps coming. The others are
 * joined: they keep their leaf and the frames that classify them, and lose the callers between. */
#pragma once

#include "runtime/runtime.h"
#include "symbol/symbolizer.h"

#define JOINED_FRAME "[joined stacks]"

/* A zeroed one has no limit. */
struct stack_limit {
    uint64_t bytes;
    const struct runtime *rules; /* or NULL */
    uint64_t joined;             /* how many were */

    uint8_t *hits; /* of recent new stacks, by hash */
    uint32_t hit_count;
    struct map matches_by_location;
    const struct runtime *matched_rules;
};

/* symbolizer_add_stack, when the stacks and their counts take `used_bytes`. */
uint32_t stack_limit_add(struct stack_limit *limit, struct symbolizer *symbolizer, uint64_t used_bytes,
                         const struct code_address *frames, size_t count, bool truncated);

void stack_limit_free(struct stack_limit *limit);
