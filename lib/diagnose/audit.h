/* The findings of a placement audit. docs/findings.md gives each one's meaning. */
#pragma once

#include "diagnose/finding.h"
#include "observation/placement.h"

struct shard_cpu {
    int32_t shard, cpu;
};

/* What the user asserts: a set, a map or nothing. A zeroed one is nothing. */
struct expectation {
    hwloc_bitmap_t cpus;
    ARRAY(struct shard_cpu) map; /* sorted by shard */
};

/* A list of CPUs, a mask that starts with 0x, or a map such as "0=2,1=4"; with `mask`, any mask. */
int expectation_parse(const char *text, bool mask, struct expectation *expectation, sk_error *error);
void expectation_free(struct expectation *expectation);

struct skipped_check {
    const char *id, *reason;
};

/* A zeroed one is empty. */
struct audit {
    struct findings findings;
    string_array passed;
    ARRAY(struct skipped_check) skipped;
};

/* `shards` limits the findings about single shards to those; it may be NULL. */
int audit_placement(const struct placement *placement, const struct expectation *expectation,
                    hwloc_const_bitmap_t shards, struct audit *audit, sk_error *error);
void audit_free(struct audit *audit);
