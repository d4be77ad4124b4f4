/* Walks a copy of a thread's stack. Once its addresses have been seen, a walk allocates nothing and calls no library.
 */
#pragma once

#include "symbol/address_space.h"
#include "symbol/arch.h"

struct snapshot {
    struct registers registers;
    const uint8_t *stack; /* from the stack pointer upward; any bytes at all are safe */
    size_t stack_bytes;
};

/* Writes at most `limit` frames, leaf first, and returns how many. A caller's address is its return address less one.
 * `truncated` says that the walk ended before the thread's first function. */
size_t unwind(struct address_space *space, const struct snapshot *snapshot, struct code_address *frames, size_t limit,
              bool *truncated);
