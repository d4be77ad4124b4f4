/* Where our own threads disturb the target least. */
#pragma once

#include "host/budget.h"
#include "host/pacer.h"
#include "observation/observation.h"

/* Places the pacer on the CPUs that the target does not need; without any, on those that it can best spare. */
void keep_off_shards(struct pacer *pacer, const struct observation *observation);

/* Sets what the run has cost since the last call. `at_start` is the usage when the window opened, or NULL. */
void take_own_cost(struct pacer *pacer, const struct budget *budget, const struct host *host,
                   const struct pacer_usage *at_start, struct observation *observation);
