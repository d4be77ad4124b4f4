/* Keeping our own threads off the target's CPUs. Threads that we start later inherit the choice. */
#pragma once

#include "base/cpus.h"

#include <pthread.h>

/* The CPUs that the calling thread may use, or NULL. */
hwloc_bitmap_t own_affinity_get(void);

/* Best effort: measuring from the wrong CPU is better than not measuring. */
void own_affinity_set(pthread_t thread, hwloc_const_bitmap_t cpus);
