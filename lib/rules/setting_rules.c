/* Rules for settings of the host that hurt reactors. */
#include "rules/advice.h"

static void flag_setting(struct rule_context *context, const char *setting, const char *value, sk_severity severity,
                         const char *message, const char *advice)
{
    struct finding *finding = finding_add_placed(context, NULL, NULL, severity, message, advice);
    finding_add_text(finding, "setting", setting);
    finding_add_text(finding, "value", value);
}

static bool has_word(const char *words, const char *word)
{
    for (const char *found = words; (found = strstr(found, word)); found++)
        if ((found == words || found[-1] == ' ') && (found[strlen(word)] == ' ' || !found[strlen(word)]))
            return true;
    return false;
}

/* A reactor reads the clock on every turn, and these take a system call or a bus cycle for it. */
static void check_clock(struct rule_context *context, const struct host_settings *settings)
{
    if (!*settings->clock_source || !has_word("hpet acpi_pm xen jiffies refined-jiffies pit", settings->clock_source))
        return;
    const bool has_tsc = has_word(settings->clock_sources, "tsc");
    flag_setting(context, "clocksource", settings->clock_source, has_tsc ? SK_WARNING : SK_NOTE,
                 finding_printf(context, "the clock source is %s, which is slow to read%s.", settings->clock_source,
                                has_tsc ? ", though tsc is available" : ""),
                 has_tsc ? "echo tsc > /sys/devices/system/clocksource/clocksource0/current_clocksource"
                         : "dmesg | grep -i tsc  # shows why the kernel does not offer it");
}

static void check_core_kinds(struct rule_context *context, const struct placed_process *process)
{
    hwloc_topology_t topology = context->placement->topology;
    scoped_cpus hwloc_bitmap_t slower = hwloc_bitmap_alloc();
    int fastest = -1;
    /* Kinds are in order of performance. */
    for (int pass = 0; slower && pass < 2; pass++)
        row_each (thread, process->target) {
            const int kind = cpus_only(thread->cpus) < 0 ? -1 : hwloc_cpukinds_get_by_cpuset(topology, thread->cpus, 0);
            fastest = kind > fastest ? kind : fastest;
            if (pass && kind >= 0 && kind < fastest)
                hwloc_bitmap_or(slower, slower, thread->cpus);
        }
    if (!slower || hwloc_bitmap_iszero(slower))
        return;
    struct finding *finding = finding_add_placed(
        context, process, NULL, SK_NOTE,
        finding_printf(context, "the shards of %s on CPUs %s have slower cores than its others, and will peg first.",
                       name_of(context, process), list_of(context, slower)),
        "restart it on cores of one kind; 'lstopo --cpukinds' lists them");
    finding_add_text(finding, "setting", "core kinds");
    finding_add_text(finding, "cpus", list_of(context, slower));
}

static const char *check_host_settings(struct rule_context *context)
{
    const struct placement *placement = context->placement;
    const struct host_settings *settings = &placement->settings;
    bool swappable = false;
    check_clock(context, settings);
    array_each (process, &placement->processes) {
        swappable |= process->audited && process->target->runtime && !process->memory_locked;
        if (process->audited && process->target->runtime && placement->topology)
            check_core_kinds(context, process);
    }
    if (*settings->governor)
        flag_setting(context, "governor", settings->governor, SK_NOTE,
                     finding_printf(context,
                                    "CPU %d has the frequency governor %s, so a shard that wakes starts slowly.",
                                    settings->governor_cpu, settings->governor),
                     "echo performance | tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor");
    if (settings->numa_balancing && placement->topology &&
        hwloc_get_nbobjs_by_type(placement->topology, HWLOC_OBJ_NUMANODE) > 1)
        flag_setting(context, "numa_balancing", "1", SK_NOTE,
                     "automatic NUMA balancing is on, and its page faults stall shards whose memory is already placed.",
                     "sysctl -w kernel.numa_balancing=0");
    if (settings->has_swap && swappable)
        flag_setting(
            context, "swap", "on", SK_NOTE,
            "swap is on and the application's memory is not locked, so a shard can be made to wait for the disk.",
            "swapoff -a  # or have the application lock its memory");
    if (strstr(settings->huge_pages, "[never]"))
        flag_setting(context, "transparent_hugepage", "never", SK_NOTE,
                     "transparent huge pages are off, so large heaps miss the TLB more.",
                     "echo madvise > /sys/kernel/mm/transparent_hugepage/enabled");
    if (settings->sampling_denied)
        flag_setting(context, "sampling", "denied", SK_NOTE,
                     "this user may not sample CPUs, so shardprof would see neither the kernel nor intruders.",
                     "sudo shardprof");
    return *settings->clock_source || *settings->huge_pages ? NULL : "the host's settings under /sys cannot be read";
}

const struct rule host_settings_rule = {
    .id = "host-setting",
    .scope = SCOPE_HOST,
    .check = check_host_settings,
};
