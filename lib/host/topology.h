/* Where CPUs lie: cores, packages and NUMA nodes, through hwloc. Every number is the operating system's. */
#pragma once

#include "host/host.h"

#include <hwloc.h>

struct place {
    /* -1 unless all the CPUs share one. */
    int32_t core, package, node;
    /* All hardware threads of that core, or NULL. Lives as long as the topology. */
    hwloc_const_bitmap_t siblings;
};

/* From `xml_path` if it is not NULL, else from the host. A saved tree without a topology gives NULL and no error:
 * `topology_place` takes that, and knows nothing. */
int topology_load(const struct host *host, const char *xml_path, hwloc_topology_t *topology, sk_error *error);

/* Puts the topology, which may be NULL, into the host's transcript. */
void topology_keep(const struct host *host, hwloc_topology_t topology);

DEFINE_SCOPED(struct hwloc_topology, hwloc_topology_destroy)
#define scoped_topology scoped(hwloc_topology_destroy_scoped)

struct place topology_place(hwloc_topology_t topology, hwloc_const_bitmap_t cpus);
