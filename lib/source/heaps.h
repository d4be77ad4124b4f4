/* Finds which NUMA nodes hold each shard's heap, or the whole process's memory. */
#pragma once

#include "trace/placement.h"

/* A saved tree has the result of this in place of pages to ask about. */
int heaps_read(struct placed_process *process, sk_error *error);

/* From one shard's heap to the next. With more shards than fit at the usual distance, they lie closer. */
uint64_t heap_spacing(const sk_target *target);
