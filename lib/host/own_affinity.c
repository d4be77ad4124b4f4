#include "host/own_affinity.h"

#include <sched.h>

#define MASK_WORDS (CPUS_MAX / (8 * sizeof(unsigned long)))

/* hwloc's binding calls would need a topology, which takes long to load on a large machine. */
union mask {
    unsigned long words[MASK_WORDS];
    cpu_set_t set;
};

hwloc_bitmap_t own_affinity_get(void)
{
    union mask mask;
    scoped_cpus hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    if (!cpus || sched_getaffinity(0, sizeof mask, &mask.set) < 0 ||
        hwloc_bitmap_from_ulongs(cpus, MASK_WORDS, mask.words) < 0)
        return NULL;
    return take(cpus);
}

void own_affinity_set(pthread_t thread, hwloc_const_bitmap_t cpus)
{
    union mask mask;
    hwloc_bitmap_to_ulongs(cpus, MASK_WORDS, mask.words);
    pthread_setaffinity_np(thread, sizeof mask, &mask.set);
}
