/* Empties the rings and unwinds their samples, on a thread of its own, so that nothing slow can make us lose any.
 * The caller collects the results in batches. */
#pragma once

#include "sample/probe.h"
#include "sample/ring.h"

struct taken_sample {
    uint64_t time_ns;
    uint32_t period_ns;
    int32_t pid, tid, cpu;
    int32_t fd;   /* in the kernel, its first argument if that could be a descriptor; else -1 */
    bool per_cpu; /* from a ring that sees every task on its CPU */
    bool has_stack;
    bool truncated;
    uint32_t first_frame, depth;
};

/* A task took a new name, as it does on exec. */
struct renaming {
    int32_t tid;
    char name[16];
};

/* A zeroed one is empty. */
struct batch {
    ARRAY(struct taken_sample) samples;
    ARRAY(struct probe_result) probes;
    ARRAY(struct code_address) frames; /* their modules last as long as the sampler */
    ARRAY(struct renaming) renamings;
    uint64_t lost;
};

struct sampler;

/* Only `pid`'s samples are unwound. Its mappings are read now. */
struct sampler *sampler_new(const struct host *host, int32_t pid, sk_error *error);
void sampler_free(struct sampler *sampler);

/* Starts one more event; errors are ring_open's. */
int sampler_add(struct sampler *sampler, const struct ring_request *request, sk_error *error);

/* From now on, looks where these threads sleep: all of them once in each `period_ns`. Call it once. */
int sampler_probe(struct sampler *sampler, const id_array *tids, uint64_t period_ns, uint32_t stack_bytes,
                  sk_error *error);

/* Replaces `batch` with every sample taken since the last call, up to this moment. */
void sampler_collect(struct sampler *sampler, struct batch *batch);

/* Closes the events. What they still held can be collected. */
void sampler_stop(struct sampler *sampler);

/* Moves the sampler's own thread. */
void sampler_keep_to(struct sampler *sampler, hwloc_const_bitmap_t cpus);

void batch_free(struct batch *batch);
