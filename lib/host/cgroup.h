/* A process's cgroups, version 1 or 2, where systemd and container runtimes mount them. */
#pragma once

#include "host/host.h"
#include "trace/machine.h"

/* In place of a process's id. */
#define OWN_PROCESS 0

/* False when the process is in no hierarchy with that controller that we can see. */
bool cgroup_find(const struct host *host, int32_t pid, const char *controller, struct cgroup *cgroup);

/* Moves to the parent. False at the root. */
bool cgroup_ascend(struct cgroup *cgroup);

/* Replaces `quotas` with those on the process's cgroup and on its ancestors. False when we cannot tell. */
bool cgroup_read_quotas(const struct host *host, int32_t pid, quota_array *quotas);

/* The time that the other processes' threads in the same cgroup have waited for a CPU, summed. */
uint64_t cgroup_others_wait_ns(const struct host *host, int32_t pid);
