/* Which NUMA nodes hold a process's memory, from a sample of its pages. Reading numa_maps would stall the process
 * for 10 ms a gigabyte. */
#pragma once

#include "host/host.h"
#include "trace/machine.h"

struct memory_range {
    uint64_t start, end;
};

typedef ARRAY(struct memory_range) range_list;

/* Replaces `ranges` with the mappings that can be read and written, in order. */
int pages_read_ranges(const struct host *host, int32_t pid, range_list *ranges, sk_error *error);

/* Counts by node the resident ones of some pages spread evenly over what `ranges` has from `start` to `end`. */
int pages_sample(int32_t pid, const range_list *ranges, uint64_t start, uint64_t end, node_pages_array *counts,
                 sk_error *error);
