/* What the machine did within a window, and the limits that it sets: plain data. */
#pragma once

#include "trace/target.h"

/* Percentages of one CPU's time between two readings. Arrays are sorted by CPU. */
struct cpu_usage {
    int32_t cpu;
    double tasks, idle, interrupts, steal;
};

typedef ARRAY(struct cpu_usage) cpu_usage_array;

/* From this rate, at a few microseconds each, a CPU notices. */
#define BUSY_INTERRUPTS_PER_SECOND 1000.0

struct interrupt_rate {
    int32_t irq, cpu;
    char name[64];
    double per_second;
};

typedef ARRAY(struct interrupt_rate) interrupt_rate_array;

/* An NVMe or virtio disk has a queue for each CPU, whose interrupt is that CPU's own I/O and cannot be moved. */
static inline bool interrupt_is_own_disk(const struct interrupt_rate *rate)
{
    return after_prefix(rate->name, "nvme") || pattern_matches("virtio*-req*", rate->name);
}

/* The highest first. */
static inline int compare_interrupt_rates(const void *left, const void *right)
{
    const struct interrupt_rate *a = left;
    const struct interrupt_rate *b = right;
    if (a->per_second != b->per_second)
        return COMPARE(b->per_second, a->per_second);
    return a->irq != b->irq ? COMPARE(a->irq, b->irq) : COMPARE(a->cpu, b->cpu);
}

struct active_task {
    int32_t tid, pid;
    int32_t first_cpu, cpu; /* where it was at the window's start and end */
    char name[TASK_NAME_BYTES];
    bool kernel_thread;
    bool runnable; /* at both ends */
    double percent;
    double waiting; /* NaN unless it was asked for */
};

/* A zeroed one is empty. */
struct activity {
    double seconds;                  /* 0 when a saved tree has only one moment */
    ARRAY(struct active_task) tasks; /* by tid; those that ran or wanted to, but for ourselves */
    cpu_usage_array cpus;
    bool has_interrupts;
    interrupt_rate_array interrupts; /* with one moment only: the means since boot */
};

static inline void activity_free(struct activity *activity)
{
    array_free(&activity->tasks);
    array_free(&activity->cpus);
    array_free(&activity->interrupts);
}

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

/* Whether it lies outside our cgroup namespace, and is reached through the target's own mount. */
static inline bool cgroup_is_foreign(const struct cgroup *cgroup)
{
    return after_prefix(cgroup->directory, "proc/");
}

/* Its path below the mount. */
static inline const char *cgroup_name(const struct cgroup *cgroup)
{
    return cgroup->directory[cgroup->mount_length] ? cgroup->directory + cgroup->mount_length
           : cgroup_is_foreign(cgroup)             ? "(the target's container)"
                                                   : "/";
}

struct node_pages {
    int32_t node;
    uint64_t pages;
};

typedef ARRAY(struct node_pages) node_pages_array;
