/* Every thread's affinity, as taskset would give it one by one. */
#pragma once

#include "common/command.h"

/* Returns an exit status. `shards` may be NULL. */
int show_affinities(const sk_targets *targets, hwloc_const_bitmap_t shards, bool json);
