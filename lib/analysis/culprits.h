/* What held up a stall in the kernel, and who is to blame, from its kernel frames and those of its waker. */
#pragma once

#include "analysis/ledger.h"

/* Such as "mmap_lock"; NULL for HOLDUP_NONE. */
const char *holdup_name(enum holdup holdup);

/* For a stall that slept. Each event may be NULL. False if it was we who held it up. */
bool blame_sleep(struct ledger *ledger, const struct event *sleep, const struct event *waker, struct stall *stall);
/* For one that ran in the kernel, where `stack` is its commonest there. */
void blame_kernel_time(struct ledger *ledger, uint32_t stack, struct stall *stall);

/* Of the shard's stalls that `fits` takes, one with the holdup and the culprit that held it up the longest. It has no
 * holdup unless that is a third of their time, and no culprit unless that is a third of the holdup's. */
struct stall main_holdup(const struct shard_ledger *shard, bool (*fits)(const struct stall *stall, const void *context),
                         const void *context);
