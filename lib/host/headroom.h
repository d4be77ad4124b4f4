/* How much more memory this process can take before the kernel must kill or slow something. */
#pragma once

#include "host/cgroup.h"

struct headroom {
    uint64_t bytes;                 /* UINT64_MAX when nothing says */
    char cgroup[CGROUP_PATH_BYTES]; /* whose limit decides; "" when the host's memory does */
};

/* The least of what our cgroup and its ancestors have left, and what the host has available. Where those
 * ancestors are hidden, the cgroup of `target_pid` stands for them, unless that is 0. */
void headroom_read(const struct host *host, int32_t target_pid, struct headroom *headroom);
