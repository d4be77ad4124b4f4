/* What a run has cost the target. */
#pragma once

#include "source/source.h"

/* Puts the figures so far into the run's trace. */
void own_cost_take(const struct run *run);

/* For when the last window is over: what is left to do is spread out, at the plan's pace. */
void own_cost_spread_rest(const struct run *run);

/* Counts the interrupts, hooks and scrapes of an earlier window of the same run, such as a survey. */
void own_cost_add_earlier(struct trace *trace, const struct trace *earlier);
