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
    uint32_t asked_hz;         /* by the plan */
    bool spares_large_program; /* `large_hz` of the settings applies */
    uint32_t ring_changes;     /* rises with each ring that has stacks, so that boosts can follow */
    uint32_t survey_hz;        /* for the shards that are sampled for their load alone, and for CPUs without stacks */
    bool cpus_denied;
    struct map probed;         /* by tid */
    hwloc_bitmap_t stack_cpus; /* watched with stacks */
};

/* Starts on the trace's threads that are marked `sampled`; it unmarks those that it cannot have.
 * Where the shards sleep is found out even without any. Fails when the process is closed to us, and
 * with SK_NO_MEMORY when the budget has no room for samples. */
struct sampling *sampling_start(const sk_target *target, const struct plan *plan, struct trace *trace, sk_error *error);
void sampling_free(struct sampling *sampling);

/* Opens the events again if the plan asks for another rate. All that is known of the target stays. */
int sampling_change_rate(struct sampling *sampling, sk_error *error);

/* Follows shards that are new or have moved, and plain threads that have begun to run. `rules` may be NULL. */
void sampling_adapt(struct sampling *sampling, const struct runtime *rules);
/* Takes in the samples so far up to `end_ns`. */
int sampling_collect(struct sampling *sampling, uint64_t end_ns, sk_error *error);

/* Closes the events. What they still held can be collected. */
void sampling_stop(struct sampling *sampling);

/* Unwinds a copy of a sleeping thread's stack, and gives its index in the trace. */
uint32_t sampling_add_sleep(struct sampling *sampling, int32_t pid, const struct task_wait *wait, const uint8_t *stack,
                            size_t stack_bytes);
/* The same where its registers are known. */
uint32_t sampling_add_snapshot(struct sampling *sampling, int32_t pid, const struct snapshot *snapshot);

/* For whoever sees the sleeps in another way: whether /proc is polled for them. It needs `ingest.probe_period_ns`. */
void sampling_set_probing(struct sampling *sampling, bool is_probing);

/* Whether the thread is sampled, but so seldom that a short stall would get no sample. */
bool sampling_is_slow(const struct sampling *sampling, const struct trace_thread *thread);
/* A timer that is off, and whose samples join the thread's if it has any; or -1. It interrupts the CPU that the first
 * function gives, or with -1 there the thread. */
int32_t sampling_cpu_of(const struct sampling *sampling, const struct trace_thread *thread);
int sampling_open_boost(const struct sampling *sampling, const struct trace_thread *thread, uint64_t period_ns);
