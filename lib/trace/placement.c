#include "trace/placement.h"

void placement_free(struct placement *placement)
{
    array_each (process, &placement->processes) {
        hwloc_bitmap_free(process->flags.cpus);
        hwloc_bitmap_free(process->file.cpus);
        hwloc_bitmap_free(process->cgroup_cpus);
        hwloc_bitmap_free(process->irq_cpus);
        array_free(&process->quotas);
        array_free(&process->family);
        array_free(&process->heaps);
    }
    array_free(&placement->processes);
    if (placement->topology)
        hwloc_topology_destroy(placement->topology);
    hwloc_bitmap_free(placement->online);
    hwloc_bitmap_free(placement->isolated);
    hwloc_bitmap_free(placement->tickless);
    activity_free(&placement->activity);
    pool_free(&placement->strings);
}
