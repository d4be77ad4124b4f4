/* Where our own threads disturb the target least. */
#pragma once

#include "observation/observation.h"

/* Of the `allowed` CPUs: those without a shard, and then `unshared` is set; else that of the shard with the lowest
 * gauge; else those of shards that are not profiled. NULL when none is better than another. */
hwloc_bitmap_t spare_cpus(const struct observation *observation, hwloc_const_bitmap_t allowed, bool *unshared);
