/* What a run has cost the target. */
#pragma once

#include "source/source.h"

/* Puts the figures so far into the run's trace. */
void own_cost_take(const struct run *run);
