/* All that an audit reads of a host and its processes. It is plain data, and holds no verdicts. */
#pragma once

#include "trace/machine.h"

#include <hwloc.h>

/* Where an application was told to run: on its command line, or in the file that its service reads. */
struct configured {
    const char *source;      /* "its command line", or the file's path */
    hwloc_bitmap_t cpus;     /* NULL when it does not say */
    int32_t count;           /* of shards; 0 when it does not say */
    const char *unpinned_by; /* the flag that asks for no pinning, or NULL */
    bool is_unread;          /* the file may be there, and cannot be opened */
    sk_error fault;          /* why a value could not be read */
};

/* Where some of a process's memory is. */
struct heap {
    int32_t shard; /* -1 for the whole process */
    struct node_pages where;
};

struct placed_process {
    const sk_target *target;
    bool audited; /* the others matter only as its neighbours */
    struct configured flags, file;
    hwloc_bitmap_t irq_cpus; /* that a tuner keeps for interrupts; or NULL */
    const char *irq_source;
    const char *unread;         /* why that file, which may be there, does not tell; or NULL */
    id_array family;            /* itself and its descendants, if those do its work; sorted */
    hwloc_bitmap_t cgroup_cpus; /* or NULL */
    bool quotas_known;
    quota_array quotas;
    ARRAY(struct heap) heaps; /* by shard, then node */
    const char *heaps_fault;  /* why there are none, or NULL */
    bool memory_locked;
};

struct host_settings {
    /* "" where the host does not say. */
    char clock_source[32], clock_sources[256], huge_pages[64];
    char governor[32]; /* the first on an audited shard's CPU that is not "performance" */
    int32_t governor_cpu;
    bool numa_balancing, has_swap;
    bool sampling_denied;
};

struct placement {
    ARRAY(struct placed_process) processes;
    hwloc_topology_t topology; /* or NULL */
    hwloc_bitmap_t online;     /* empty when unknown, as are the next two */
    hwloc_bitmap_t isolated, tickless;
    struct activity activity; /* with only the interrupts that are still routed to the CPU that took them */
    struct host_settings settings;
    struct pool strings;
};

void placement_free(struct placement *placement);
