/* The machine as a tree of packages, nodes and cores, with their shards and busy interrupts. */
#pragma once

#include "common/command.h"
#include "host/topology.h"

/* One process's part of the map. */
struct view {
    const sk_target *target;
    hwloc_bitmap_t shards; /* NULL for all */
    hwloc_topology_t topology;
};

#define view_each(thread, view)                   \
    array_each (thread, &(view)->target->threads) \
        if (thread->role == ROLE_SHARD && (!(view)->shards || cpus_has((view)->shards, thread->shard)))

/* Returns an exit status. */
int print_tree(const struct view *views, size_t count);
