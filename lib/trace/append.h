/* Joins traces of one process that were taken one after another. */
#pragma once

#include "trace/trace.h"

/* Adds the segments of `next` that reach into the time between two moments of the monotonic clock, and begin after
 * the trace's end. A trace has one rate: set its `frequency_hz` to the lowest beforehand, and faster samples are
 * thinned out. False when memory is exhausted. */
bool trace_append(struct trace *trace, const struct trace *next, uint64_t from_ns, uint64_t to_ns);
