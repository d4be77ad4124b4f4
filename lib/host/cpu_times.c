#include "host/cpu_times.h"

#include "base/clock.h"
#include "base/number.h"

enum column {
    USER,
    NICE,
    SYSTEM,
    IDLE,
    IO_WAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    COLUMN_COUNT
};

bool cpu_times_parse(const char *text, cpu_times_array *times)
{
    times->count = 0;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *cursor = after_prefix(line, "cpu");
        uint64_t cpu;
        uint64_t ticks[COLUMN_COUNT] = { 0 };
        if (!cursor || *cursor == ' ' || !scan_decimal(&cursor, &cpu) || cpu >= CPUS_MAX)
            continue;
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            scan_decimal(&cursor, &ticks[i]);
        /* Guests' time, which follows, is already within the user's. */
        const struct cpu_times row = { .cpu = (int32_t)cpu,
                                       .tasks = ticks[USER] + ticks[NICE] + ticks[SYSTEM],
                                       .idle = ticks[IDLE] + ticks[IO_WAIT],
                                       .interrupts = ticks[IRQ] + ticks[SOFTIRQ],
                                       .steal = ticks[STEAL] };
        if (!array_add(times, row))
            return false;
    }
    array_sort(times, compare_ids);
    return times->count;
}

bool cpu_times_read(const struct host *host, cpu_times_array *times)
{
    scoped_free char *text = host_read(host, NULL, "proc/stat");
    times->count = 0;
    return text && cpu_times_parse(text, times);
}

static double share(uint64_t before, uint64_t after, double seconds)
{
    const double ticks = seconds / seconds_of(NS_PER_TICK);
    const double risen = rise(before, after);
    return risen <= ticks * 1.5 + 2 ? clamp(percent_of(risen, ticks), 0, 100) : (double)NAN;
}

bool cpu_usage_between(const cpu_times_array *before, const cpu_times_array *after, double seconds,
                       cpu_usage_array *usage)
{
    usage->count = 0;
    array_each (late, after) {
        const struct cpu_times *early = array_find_id(before, late->cpu);
        if (early &&
            !array_add(usage, (struct cpu_usage){ .cpu = late->cpu,
                                                  .tasks = share(early->tasks, late->tasks, seconds),
                                                  .idle = share(early->idle, late->idle, seconds),
                                                  .interrupts = share(early->interrupts, late->interrupts, seconds),
                                                  .steal = share(early->steal, late->steal, seconds) }))
            return false;
    }
    return true;
}
