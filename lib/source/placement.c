#include "source/placement.h"

#include "host/activity.h"
#include "host/cgroup.h"
#include "host/configured.h"
#include "host/topology.h"
#include "host/tree.h"
#include "perf/events.h"
#include "source/heaps.h"

#define FORMAT_FILE "shardkit/format"
#define FORMAT_VERSION 1
#define SAMPLING_FILE "shardkit/may_sample"

int placement_add_children(sk_targets *targets, sk_error *error)
{
    scoped_array id_array pids = { 0 };
    array_each (target, &targets->found)
        if (!array_add(&pids, (*target)->pid))
            return fail_memory(error);
    if (!process_add_descendants(targets->host, &pids))
        return fail_errno(error, "cannot list the processes");
    return targets_add(targets, &pids, WANT_ANY, error);
}

static void read_word(const struct host *host, char *word, size_t size, const char *path)
{
    host_read_into(host, word, size, "%s", path);
    word[strcspn(word, "\r\n")] = '\0';
}

static bool may_sample(const struct host *host)
{
    uint64_t allowed = 1;
    if (!host->live)
        return !host_read_number(host, &allowed, SAMPLING_FILE) || allowed;
    struct perf_event_attr event = { .disabled = 1 };
    event_by_name("cpu-clock", &event, NULL);
    scoped_fd const int fd = event_open(&event, -1, host->online ? hwloc_bitmap_first(host->online) : 0);
    host_keep(host, SAMPLING_FILE, "%d\n", fd >= 0);
    return fd >= 0;
}

static void read_governor(const struct host *host, const struct placement *placement, struct host_settings *settings)
{
    array_each (process, &placement->processes)
        row_each (thread, process->target) {
            if (!process->audited || thread->role != ROLE_SHARD)
                continue;
            char path[128];
            settings->governor_cpu = hwloc_bitmap_first(thread->cpus);
            snprintf(path, sizeof path, "sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor",
                     settings->governor_cpu);
            read_word(host, settings->governor, sizeof settings->governor, path);
            if (*settings->governor && !equal(settings->governor, "performance"))
                return;
        }
    settings->governor[0] = '\0';
}

static void read_settings(const struct host *host, struct placement *placement)
{
    struct host_settings *settings = &placement->settings;
    uint64_t number = 0;
    char swaps[1024];
    read_word(host, settings->clock_source, sizeof settings->clock_source,
              "sys/devices/system/clocksource/clocksource0/current_clocksource");
    read_word(host, settings->clock_sources, sizeof settings->clock_sources,
              "sys/devices/system/clocksource/clocksource0/available_clocksource");
    read_word(host, settings->huge_pages, sizeof settings->huge_pages, "sys/kernel/mm/transparent_hugepage/enabled");
    read_governor(host, placement, settings);
    settings->numa_balancing = host_read_number(host, &number, "proc/sys/kernel/numa_balancing") && (number & 1);
    settings->has_swap = host_read_into(host, swaps, sizeof swaps, "proc/swaps") > 0 && strstr(swaps, "\n/");
    settings->sampling_denied = !may_sample(host);
}

static hwloc_bitmap_t read_cgroup_cpus(const sk_target *target)
{
    struct cgroup cgroup;
    if (!cgroup_find(target->host, target->pid, "cpuset", &cgroup))
        return NULL;
    do {
        hwloc_bitmap_t cpus = host_read_cpus(target->host, "%s/%s", cgroup.directory,
                                             cgroup.unified ? "cpuset.cpus.effective" : "cpuset.effective_cpus");
        cpus = cpus ? cpus : host_read_cpus(target->host, "%s/cpuset.cpus", cgroup.directory);
        if (cpus && !hwloc_bitmap_iszero(cpus))
            return cpus;
        hwloc_bitmap_free(cpus);
    } while (cgroup_ascend(&cgroup));
    return NULL;
}

static void read_process(struct placement *placement, struct placed_process *process)
{
    const sk_target *target = process->target;
    process->cgroup_cpus = read_cgroup_cpus(target);
    if (!target->runtime)
        return;
    array_each (thread, &target->threads)
        if (thread->role == ROLE_HELPER)
            thread->cpus = task_read_affinity(target->host, target->pid, thread->tid);
    configured_read_flags(target, &process->flags);
    if (!process->audited)
        return;
    configured_read_file(target, &process->file);
    configured_read_irq_cpus(process, &placement->strings);
    if (target->runtime->children_work && array_add(&process->family, target->pid))
        process_add_descendants(target->host, &process->family);
    process->quotas_known = cgroup_read_quotas(target->host, target->pid, &process->quotas);
    scoped_free char *status = host_read(target->host, NULL, "proc/%d/status", target->pid);
    uint64_t locked_kib;
    process->memory_locked = status && field_number(status, "VmLck:", &locked_kib) && locked_kib;
    sk_error cause;
    if (heaps_read(process, &cause) < 0)
        process->heaps_fault = pool_string(&placement->strings, cause.message);
}

/* The count since boot remembers CPUs that an interrupt has since been moved from. */
static void keep_routed_interrupts(const struct host *host, interrupt_rate_array *rates)
{
    size_t kept = 0;
    array_each (rate, rates) {
        scoped_cpus hwloc_bitmap_t routed =
            rate->per_second < 1 ? NULL : host_read_cpus(host, "proc/irq/%d/effective_affinity_list", rate->irq);
        if (rate->per_second >= 1 && (!routed || hwloc_bitmap_iszero(routed) || cpus_has(routed, rate->cpu)))
            rates->items[kept++] = *rate;
    }
    rates->count = kept;
}

static hwloc_bitmap_t or_empty(hwloc_bitmap_t cpus)
{
    return cpus ? cpus : hwloc_bitmap_alloc();
}

static int read_machine(const struct host *host, const struct placement_options *options, struct placement *placement,
                        sk_error *error)
{
    uint64_t format = FORMAT_VERSION;
    if (!host->live && host_read_number(host, &format, FORMAT_FILE) && format > FORMAT_VERSION)
        return fail(error, SK_BAD_INPUT, "%s is a snapshot of a newer format; use a newer shardkit", host->root);
    host_keep(host, FORMAT_FILE, "%d\n", FORMAT_VERSION);
    if (topology_load(host, options->topology, &placement->topology, error) < 0)
        return -1;
    topology_keep(host, placement->topology);
    hwloc_const_bitmap_t online =
        placement->topology ? hwloc_topology_get_topology_cpuset(placement->topology) : host->online;
    placement->online = or_empty(online ? hwloc_bitmap_dup(online) : NULL);
    placement->isolated = or_empty(host_read_cpus(host, "sys/devices/system/cpu/isolated"));
    placement->tickless = or_empty(host_read_cpus(host, "sys/devices/system/cpu/nohz_full"));
    return placement->online && placement->isolated && placement->tickless ? 0 : fail_memory(error);
}

int placement_read(sk_targets *targets, size_t audited, const struct placement_options *options,
                   struct placement *placement, sk_error *error)
{
    const struct host *host = targets->host;
    scoped_array id_array pids = { 0 };
    host_list(host, &pids, "proc");
    if (read_machine(host, options, placement, error) < 0 || targets_add(targets, &pids, WANT_REACTORS, error) < 0)
        return -1;
    for (size_t i = 0; i < targets->found.count; i++)
        if (!array_add(&placement->processes,
                       (struct placed_process){ .target = targets->found.items[i], .audited = i < audited }))
            return fail_memory(error);
    array_each (process, &placement->processes)
        read_process(placement, process);
    read_settings(host, placement);
    scoped_array id_array shard_tids = { 0 };
    array_each (target, &targets->found)
        row_each (thread, *target)
            if (thread->role == ROLE_SHARD && !array_add(&shard_tids, thread->tid))
                return fail_memory(error);
    array_sort(&shard_tids, compare_ids);
    if (activity_measure(host, options->seconds, &shard_tids, &placement->activity, error) < 0)
        return -1;
    keep_routed_interrupts(host, &placement->activity.interrupts);
    return 0;
}
