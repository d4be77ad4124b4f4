/* The frames at the start of a logged trace that are not the program's own: those of the code that printed it. */
#pragma once

#include "trace/stacks.h"

/* The handler's frames and the signal's trampoline are no more than this. */
#define HANDLER_DEPTH 12

/* For a trace from a signal's handler, by its addresses alone. 0 when they do not show the trampoline. */
uint32_t handler_depth_by_offsets(const struct stacks *stacks, const struct stack *stack);

/* These take a location with its names. */
bool is_signal_handler(const struct stacks *stacks, uint32_t location);
/* Whether it takes the trace, allocates or aborts for its caller. */
bool is_reporting_code(const struct stacks *stacks, uint32_t location);
