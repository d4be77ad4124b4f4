/* The rule for memory that lies on another NUMA node than its shard. */
#include "rules/advice.h"

#include "base/number.h"

#define REMOTE_PERCENT 25.0
#define LEAST_PAGES 16

struct spread {
    double pages, remote_pages;
    int32_t main_node; /* that holds the most, or -1 */
};

static struct spread spread_of(const struct placed_process *process, int32_t shard, hwloc_const_bitmap_t local_nodes)
{
    struct spread spread = { .main_node = -1 };
    uint64_t most = 0;
    array_each (heap, &process->heaps) {
        if (heap->shard != shard)
            continue;
        spread.pages += (double)heap->where.pages;
        spread.remote_pages += cpus_has(local_nodes, heap->where.node) ? 0 : (double)heap->where.pages;
        spread.main_node = heap->where.pages > most ? heap->where.node : spread.main_node;
        most = heap->where.pages > most ? heap->where.pages : most;
    }
    return spread;
}

static bool is_remote(struct spread spread, hwloc_const_bitmap_t local_nodes)
{
    return !hwloc_bitmap_iszero(local_nodes) && spread.pages >= LEAST_PAGES &&
           percent_of(spread.remote_pages, spread.pages) >= REMOTE_PERCENT;
}

/* Heaps are numbered as the threads came to allocate, which is nearly always but not surely in the shards' order.
 * If each node holds as many heaps as it has shards, the numbering alone could explain what we see. */
static bool could_be_numbering(const struct rule_context *context, const struct placed_process *process,
                               hwloc_bitmap_t nodes)
{
    scoped_array id_array shard_nodes = { 0 };
    scoped_array id_array heap_nodes = { 0 };
    row_each (thread, process->target) {
        hwloc_cpuset_to_nodeset(context->placement->topology, thread->cpus, nodes);
        const struct spread spread = spread_of(process, thread->shard, nodes);
        if (!array_add(&shard_nodes, hwloc_bitmap_first(nodes)) || !array_add(&heap_nodes, spread.main_node) ||
            (is_remote(spread, nodes) && cpus_has(nodes, spread.main_node)))
            return false;
    }
    array_sort(&shard_nodes, compare_ids);
    array_sort(&heap_nodes, compare_ids);
    return shard_nodes.count &&
           memcmp(shard_nodes.items, heap_nodes.items, shard_nodes.count * sizeof *shard_nodes.items) == 0;
}

static void flag_remote(struct rule_context *context, const struct placed_process *process,
                        const struct target_thread *thread, struct spread spread, hwloc_const_bitmap_t nodes,
                        sk_severity severity)
{
    const double remote = percent_of(spread.remote_pages, spread.pages);
    const char *owner = thread ? finding_printf(context, "shard %d of %s", thread->shard, name_of(context, process))
                               : name_of(context, process);
    struct finding *finding = finding_add_placed(
        context, process, thread, severity,
        finding_printf(context, "%s runs on NUMA node %s, but %.0f%% of its memory is on others%s.", owner,
                       list_of(context, nodes), remote,
                       severity == SK_NOTE ? ", unless its heaps are numbered out of order" : ""),
        thread ? "restart it where it now runs, so that each shard's memory is bound to its node; see that the "
                 "node has that much free"
               : finding_printf(context, "migratepages %d all %s", process->target->pid, list_of(context, nodes)));
    finding_add_number(finding, "remote", remote);
    finding_add_text(finding, "nodes", list_of(context, nodes));
    finding_add_number(finding, "memory_node", spread.main_node);
    finding_add_number(finding, "pages_sampled", spread.pages);
}

static const char *check_remote_memory(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    hwloc_topology_t topology = context->placement->topology;
    scoped_cpus hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
    scoped_cpus hwloc_bitmap_t all_nodes = hwloc_bitmap_alloc();
    if (!topology || !nodes || !all_nodes)
        return "the topology is unknown; pass --topology";
    if (hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE) < 2)
        return NULL;
    if (!process->heaps.count)
        return process->heaps_fault ? process->heaps_fault : "none of its sampled pages is in memory";
    uint64_t sampled = 0;
    array_each (heap, &process->heaps)
        sampled += heap->where.pages;
    if (sampled < LEAST_PAGES)
        return "too few of its sampled pages are in memory";
    const sk_severity severity = could_be_numbering(context, process, nodes) ? SK_NOTE : SK_WARNING;
    row_each (thread, process->target) {
        hwloc_cpuset_to_nodeset(topology, thread->cpus, nodes);
        hwloc_bitmap_or(all_nodes, all_nodes, nodes);
        const struct spread spread = spread_of(process, thread->shard, nodes);
        if (is_remote(spread, nodes) && is_chosen(context, thread))
            flag_remote(context, process, thread, spread, nodes, severity);
    }
    const struct spread spread = spread_of(process, -1, all_nodes);
    if (is_remote(spread, all_nodes))
        flag_remote(context, process, NULL, spread, all_nodes, SK_WARNING);
    return NULL;
}

const struct rule remote_memory_rule = {
    .id = "remote-memory",
    .scope = SCOPE_PROCESS,
    .check = check_remote_memory,
    .needs = NEED_SHARDS,
};
