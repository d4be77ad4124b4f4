/* Decides which events watch a target, and moves their samples into an observation. */
#pragma once

#include "driver/plan.h"
#include "observation/observation.h"

/* Enough to tell a busy shard from an idle one, and to name who else runs on a CPU. */
#define SURVEY_FREQUENCY_HZ 97

struct sampling;

/* Starts on the observation's threads that are marked `sampled`; it unmarks those that it cannot have.
 * Where the shards sleep is found out even without any. Fails when the process is closed to us, and
 * with SK_NO_MEMORY when the budget has no room for samples. */
struct sampling *sampling_start(const sk_target *target, const struct plan *plan, struct observation *observation,
                                sk_error *error);
void sampling_free(struct sampling *sampling);

/* Follows shards whose affinity has changed, and plain threads that have begun to run. */
void sampling_adapt(struct sampling *sampling);

/* Takes in the samples so far that lie between the observation's start and `end_ns`. */
int sampling_collect(struct sampling *sampling, uint64_t end_ns, sk_error *error);

struct symbolizer *sampling_symbolizer(struct sampling *sampling);

/* For a target that we launched, once they are known. */
void sampling_set_rules(struct sampling *sampling, const struct runtime *rules);

/* After a pause, nothing from before this moment counts. */
void sampling_pause(struct sampling *sampling, bool paused);

/* Closes the events. What they still held can be collected. */
void sampling_stop(struct sampling *sampling);
