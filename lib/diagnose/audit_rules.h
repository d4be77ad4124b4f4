/* The rules behind an audit. Each reads the placement and does no I/O. One that cannot judge returns why, else NULL. */
#pragma once

#include "diagnose/audit.h"

/* A shard, of any reactor, that is pinned to one CPU. */
struct pin {
    int32_t cpu;
    const struct placed_process *process;
    const struct target_thread *thread;
};

struct inspection {
    const struct placement *placement;
    const struct expectation *expectation;
    hwloc_const_bitmap_t shards; /* or NULL */
    struct findings *findings;
    const char *id;          /* of the rule that is running */
    ARRAY(struct pin) pins;  /* by CPU */
    hwloc_bitmap_t occupied; /* the pins' CPUs */
    hwloc_bitmap_t taken;    /* those, and any that advice has handed out */
    struct map home_by_tid;
};

typedef const char *process_rule(struct inspection *inspection, const struct placed_process *process);

#define tell(inspection, ...) pool_format(&(inspection)->findings->strings, __VA_ARGS__)

/* `process` and `thread` may be NULL. */
struct finding *flag(struct inspection *inspection, const struct placed_process *process,
                     const struct target_thread *thread, sk_severity severity, const char *message, const char *advice);

const char *list_of(struct inspection *inspection, hwloc_const_bitmap_t cpus);
/* "NAME (pid 4121)". */
const char *name_of(struct inspection *inspection, const struct placed_process *process);
bool is_chosen(const struct inspection *inspection, const struct target_thread *thread);

/* The CPUs that the process may be moved to: online, and within its cgroup's. To be freed. */
hwloc_bitmap_t usable_cpus(const struct inspection *inspection, const struct placed_process *process);

/* Hands out the first of `cpus` that has no shard, or returns -1. */
int take_free_cpu(struct inspection *inspection, hwloc_const_bitmap_t cpus);

/* Where to move a shard, the same for every rule: as expected, else as configured, else anywhere free. Or -1. */
int choose_home(struct inspection *inspection, const struct placed_process *process,
                const struct target_thread *thread);

/* Adds the commands that move a shard, with its pinned helpers. */
void add_move(struct text *commands, const struct placed_process *process, const struct target_thread *thread, int cpu);

process_rule check_unpinned, check_shared_cpu, check_expectation, check_smt_siblings;
process_rule check_configuration, check_quota;
process_rule check_crowding, check_intruders, check_shard_interrupts;
process_rule check_remote_memory;
const char *check_host_settings(struct inspection *inspection);
