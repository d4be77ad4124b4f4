/* Where the user says that the shards must be. */
#pragma once

#include "base/array.h"
#include "base/cpus.h"
#include "base/error.h"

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
