/* Which of a target's threads and worker processes are shards, and their numbers. */
#pragma once

#include "host/target.h"

/* Gives the threads their roles and adds the workers. Leaves `runtime` NULL if there is no shard.
 * False when memory is exhausted. */
bool shards_assign(sk_target *target);

/* Whether a process whose command line starts with `title` is a worker. */
bool worker_title(const struct runtime *runtime, const char *title);
