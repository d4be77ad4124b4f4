/* Which shards may be the hottest, after a brief survey. */
#pragma once

#include "analysis/ledger.h"

/* In search of the hottest shard, this many are profiled and the whole window decides among them. A short survey
 * alone would miss a shard that stalls once in a while, and with no more shards than this it is not needed. */
#define CANDIDATES 4

/* Sorts the shards, the hottest first, which outdates the ledger's `row_by_thread`. `expects_groups` says that the
 * window will tell foreground from background: a busy shard for which the survey could not is then a candidate too,
 * and takes no other's place. */
void candidates_choose(struct ledger *ledger, bool expects_groups, hwloc_bitmap_t candidates);
