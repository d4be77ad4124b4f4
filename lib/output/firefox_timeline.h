/* Each shard's samples one by one and in order of time, as a timeline viewer wants them. */
#pragma once

#include "analysis/ledger.h"

struct timed_sample {
    uint64_t time_us; /* since the origin */
    uint64_t weight;  /* how many samples it stands for */
    uint32_t stack;
};

typedef ARRAY(struct timed_sample) timed_sample_array;
typedef ARRAY(const struct event *) event_list;

struct sample_timeline {
    const struct ledger *ledger;
    unsigned states;
    uint64_t origin_ns;        /* on the monotonic clock */
    uint64_t interval_us;      /* between two samples of a shard that runs */
    uint64_t start_us, end_us; /* of the window; both 0 when the input has no times */
    uint64_t most_weight;      /* 1, unless there are too many samples to list each */
    event_list *events;        /* by the ledger's shard */
};

/* These are false when memory is exhausted. */
bool sample_timeline_init(struct sample_timeline *timeline, const struct ledger *ledger, unsigned states);

/* The weights add up to the shard's counts. Without times, the samples are laid end to end. */
bool sample_timeline_list(const struct sample_timeline *timeline, const struct shard_ledger *shard,
                          timed_sample_array *samples);

/* 0 for a moment before the origin. */
uint64_t sample_timeline_us(const struct sample_timeline *timeline, uint64_t time_ns);

/* Takes a zeroed one too. */
void sample_timeline_free(struct sample_timeline *timeline);
