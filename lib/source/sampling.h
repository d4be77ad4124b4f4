/* Decides which events watch a target, and moves their samples into a trace. */
#pragma once

#include "perf/ingest.h"
#include "source/plan.h"
#include "source/sampler.h"

/* Enough to tell a busy shard from an idle one, and to name who else runs on a CPU. */
#define SURVEY_FREQUENCY_HZ 97
#define LEAST_FREQUENCY_HZ 19
/* Unless the user chose the rate, all shards and watched CPUs together get no more samples a second than this. */
#define SAMPLE_BUDGET_HZ 16000

/* The rate for each of `count` that share a budget. It is odd, to stay out of step with the target's timers. */
uint32_t rate_within(uint32_t budget_hz, uint32_t count, uint32_t wanted_hz);

struct sampling {
    const sk_target *target;
    struct trace *trace;
    const struct plan *plan;
    struct sampler *sampler;
    struct ingest ingest;
    struct batch batch;
    size_t ring_budget_bytes;
    uint32_t survey_hz; /* for the shards that are sampled for their load alone, and for CPUs without stacks */
    bool cpus_denied;
    struct map probed;         /* by tid */
    hwloc_bitmap_t stack_cpus; /* watched with stacks */
};

/* Starts on the trace's threads that are marked `sampled`; it unmarks those that it cannot have.
 * Where the shards sleep is found out even without any. Fails when the process is closed to us, and
 * with SK_NO_MEMORY when the budget has no room for samples. */
struct sampling *sampling_start(const sk_target *target, const struct plan *plan, struct trace *trace, sk_error *error);
void sampling_free(struct sampling *sampling);

/* Follows shards that are new or have moved, and plain threads that have begun to run. `rules` may be NULL. */
void sampling_adapt(struct sampling *sampling, const struct runtime *rules);
/* Takes in the samples so far up to `end_ns`. */
int sampling_collect(struct sampling *sampling, uint64_t end_ns, sk_error *error);

/* Closes the events. What they still held can be collected. */
void sampling_stop(struct sampling *sampling);

/* Unwinds a copy of a sleeping thread's stack, and gives its index in the trace. */
uint32_t sampling_add_sleep(struct sampling *sampling, int32_t pid, const struct task_wait *wait, const uint8_t *stack,
                            size_t stack_bytes);
