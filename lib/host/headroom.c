#include "host/headroom.h"

#include "base/number.h"

/* Version 1 spells "no limit" as nearly 2^63. */
#define NO_LIMIT_BYTES (UINT64_C(1) << 60)

struct limit_files {
    const char *limit, *usage;
};

/* Past memory.high nothing is killed, but every process in the cgroup is made to wait. */
static const struct limit_files unified_files[] = { { "memory.max", "memory.current" },
                                                    { "memory.high", "memory.current" } };
static const struct limit_files legacy_files[] = { { "memory.limit_in_bytes", "memory.usage_in_bytes" },
                                                   { "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes" } };

static uint64_t stat_field(const char *stat, const char *key)
{
    uint64_t value = 0;
    return field_number(stat, key, &value) ? value : 0;
}

/* The page cache that the kernel can drop at once, and that no one has used of late. */
static uint64_t idle_cache_bytes(const char *stat, bool unified)
{
    return less_or_zero(stat_field(stat, unified ? "inactive_file" : "total_inactive_file"),
                        stat_field(stat, unified ? "file_dirty" : "total_dirty") +
                            stat_field(stat, unified ? "file_writeback" : "total_writeback"));
}

static void lower_to(struct headroom *headroom, uint64_t bytes, const char *cgroup)
{
    if (bytes >= headroom->bytes)
        return;
    headroom->bytes = bytes;
    snprintf(headroom->cgroup, sizeof headroom->cgroup, "%s", cgroup);
}

static void read_level(const struct host *host, const struct cgroup *cgroup, struct headroom *headroom)
{
    const struct limit_files *files = cgroup->unified ? unified_files : legacy_files;
    for (size_t i = 0; i < COUNT_OF(unified_files); i++) {
        uint64_t limit;
        uint64_t usage;
        char stat[4096];
        if (!host_read_number(host, &limit, "%s/%s", cgroup->directory, files[i].limit) || limit >= NO_LIMIT_BYTES ||
            !host_read_number(host, &usage, "%s/%s", cgroup->directory, files[i].usage))
            continue;
        host_read_into(host, stat, sizeof stat, "%s/memory.stat", cgroup->directory);
        lower_to(headroom, less_or_zero(limit, less_or_zero(usage, idle_cache_bytes(stat, cgroup->unified))),
                 cgroup_name(cgroup));
    }
}

/* A container sees only its own cgroup. Version 1 still tells it the lowest limit above. */
static void read_hidden_ancestors(const struct host *host, const struct cgroup *top, struct headroom *headroom)
{
    char stat[4096];
    uint64_t limit;
    uint64_t usage;
    if (!top->unified && host_read_into(host, stat, sizeof stat, "%s/memory.stat", top->directory) > 0 &&
        field_number(stat, "hierarchical_memory_limit", &limit) && limit < NO_LIMIT_BYTES &&
        host_read_number(host, &usage, "%s/memory.usage_in_bytes", top->directory))
        lower_to(headroom, less_or_zero(limit, less_or_zero(usage, idle_cache_bytes(stat, false))), cgroup_name(top));
}

/* Version 2 hides a pod's limit from a container in it. That limit is the sum of its containers' own, and a debug
 * container has none. So the pod has at least what the target's container has left, less what we have taken. */
static void read_hidden_pod(const struct host *host, const struct cgroup *top, int32_t pid, struct headroom *headroom)
{
    struct cgroup target;
    struct headroom left = { .bytes = UINT64_MAX };
    uint64_t own_bytes;
    if (!pid || !top->unified || !host_read_number(host, &own_bytes, "%s/memory.current", top->directory) ||
        !cgroup_find(host, pid, "memory", &target) || !cgroup_is_foreign(&target))
        return;
    do
        read_level(host, &target, &left);
    while (cgroup_ascend(&target));
    char stat[4096];
    host_read_into(host, stat, sizeof stat, "%s/memory.stat", top->directory);
    if (left.bytes != UINT64_MAX)
        lower_to(headroom, less_or_zero(left.bytes, less_or_zero(own_bytes, stat_field(stat, "file"))), left.cgroup);
}

void headroom_read(const struct host *host, int32_t target_pid, struct headroom *headroom)
{
    char text[256];
    uint64_t available_kib;
    struct cgroup cgroup;
    *headroom = (struct headroom){ .bytes = UINT64_MAX };
    if (host_read_into(host, text, sizeof text, "proc/meminfo") > 0 &&
        field_number(text, "MemAvailable:", &available_kib))
        headroom->bytes = available_kib * 1024;
    if (!cgroup_find(host, OWN_PROCESS, "memory", &cgroup))
        return;
    do
        read_level(host, &cgroup, headroom);
    while (cgroup_ascend(&cgroup));
    read_hidden_ancestors(host, &cgroup, headroom);
    read_hidden_pod(host, &cgroup, target_pid, headroom);
}
