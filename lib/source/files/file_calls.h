/* Which system calls move data through a descriptor. */
#pragma once

#include "analysis/interval.h"

#define CLOSES_ANY (-2)

struct file_call {
    int64_t number;
    int8_t fd_argument[DIRECTION_COUNT]; /* which argument is the descriptor read from and written to, or -1 */
    bool returns_bytes;
    int8_t closed_argument; /* which is a descriptor that the call closes; or -1, or CLOSES_ANY */
};

/* NULL for any other call. */
const struct file_call *file_call_numbered(int64_t number);

/* Adds a tracepoint filter that lets only these through. */
void file_calls_filter(struct text *filter);
