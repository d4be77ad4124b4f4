/* What the rules of an audit share: where the shards are, and where advice may send them. */
#pragma once

#include "rules/rule.h"

/* Fills in the pins and their CPUs. False when memory is exhausted. */
bool find_pins(struct rule_context *context);

const char *list_of(struct rule_context *context, hwloc_const_bitmap_t cpus);
/* "NAME (pid 4121)". */
const char *name_of(struct rule_context *context, const struct placed_process *process);
bool is_chosen(const struct rule_context *context, const struct target_thread *thread);

/* The CPUs that the process may be moved to: online, and within its cgroup's. To be freed. */
hwloc_bitmap_t usable_cpus(const struct rule_context *context, const struct placed_process *process);

/* The smallest of its quotas, if that is less than a CPU for each shard; else NULL. */
const struct quota *binding_quota(const struct placed_process *process);

/* Hands out the first of `cpus` that has no shard, or returns -1. */
int take_free_cpu(struct rule_context *context, hwloc_const_bitmap_t cpus);

/* Where to move a shard, the same for every rule: as expected, else as configured, else anywhere free. Or -1. */
int choose_home(struct rule_context *context, const struct placed_process *process, const struct target_thread *thread);

/* Adds the commands that move a shard, with its pinned helpers. */
void add_move(struct text *commands, const struct placed_process *process, const struct target_thread *thread, int cpu);

/* The shared-cpu rule for a process without shards. */
const char *check_crowding(struct rule_context *context);
