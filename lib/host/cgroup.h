/* A process's cgroups, version 1 or 2, where systemd and container runtimes mount them. */
#pragma once

#include "host/host.h"

#define CGROUP_PATH_BYTES 1024

struct cgroup {
    char directory[CGROUP_PATH_BYTES]; /* relative to the host's root */
    size_t mount_length;               /* how much of that is the mount point */
    bool unified;                      /* version 2 */
};

struct quota {
    struct cgroup cgroup;
    double cpus;
    uint64_t throttled_ns; /* a running total, summed over CPUs */
};

typedef ARRAY(struct quota) quota_array;

/* In place of a process's id. */
#define OWN_PROCESS 0

/* False when the process is in no hierarchy with that controller that we can see. */
bool cgroup_find(const struct host *host, int32_t pid, const char *controller, struct cgroup *cgroup);

/* Moves to the parent. False at the root. */
bool cgroup_ascend(struct cgroup *cgroup);

/* The path as /proc/PID/cgroup has it. */
const char *cgroup_name(const struct cgroup *cgroup);

/* Replaces `quotas` with those on the process's cgroup and on its ancestors. False when we cannot tell. */
bool cgroup_read_quotas(const struct host *host, int32_t pid, quota_array *quotas);

/* The time that the other processes' threads in the same cgroup have waited for a CPU, summed. */
uint64_t cgroup_others_wait_ns(const struct host *host, int32_t pid);
