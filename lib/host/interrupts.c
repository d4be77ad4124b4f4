#include "host/interrupts.h"

#include "base/map.h"
#include "base/number.h"

/* ARM and Xen number these like devices. */
static bool is_device(const char *name)
{
    static const char *const others[] = { "arch_timer", "timer*",    "arm-pmu",    "resched*", "callfunc*",
                                          "irqwork*",   "spinlock*", "kvm guest*", "vgic" };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (pattern_matches(others[i], name))
            return false;
    return true;
}

/* The handlers' names come last, behind a wide gap, and may hold single blanks. */
static const char *find_name(const char *rest, const char *end)
{
    const char *name = end;
    while (name - rest >= 2 && !(name[-1] == ' ' && name[-2] == ' '))
        name--;
    return name + strspn(name, " ");
}

static bool parse_row(const char *line, const char *end, struct interrupt_table *table)
{
    uint64_t irq;
    if (!scan_decimal(&line, &irq) || *line++ != ':' || irq > INT32_MAX)
        return true;
    const size_t first = table->counts.count;
    struct interrupt_count count = { .name_start = (uint32_t)table->names.length };
    array_each (cpu, &table->cpus) {
        count.key = key_of_pair((uint32_t)irq, (uint32_t)*cpu);
        if (scan_decimal(&line, &count.count) && count.count && !array_add(&table->counts, count))
            return false;
    }
    while (end > line && (end[-1] == ' ' || end[-1] == '\r'))
        end--;
    const char *name = find_name(line, end);
    text_add_bytes(&table->names, name, name < end ? (size_t)(end - name) : 0);
    text_add_bytes(&table->names, "", 1);
    if (table->names.exhausted)
        return false;
    if (!is_device(table->names.data + count.name_start))
        table->counts.count = first;
    return true;
}

void interrupts_parse(const char *text, struct interrupt_table *table)
{
    interrupts_free(table);
    /* Offline CPUs have no column, so only the heading says whose a count is. */
    uint64_t cpu;
    for (const char *digits; (digits = after_prefix(text + strspn(text, " \t"), "CPU")) && scan_decimal(&digits, &cpu);
         text = digits)
        if (cpu >= CPUS_MAX || !array_add(&table->cpus, (int32_t)cpu))
            return;
    for (const char *end = strchrnul(text, '\n'); *end;) {
        const char *line = end + 1;
        end = strchrnul(line, '\n');
        if (!parse_row(line, end, table))
            return;
    }
    array_sort(&table->counts, compare_leading_key);
    table->valid = table->cpus.count;
}

void interrupts_read(const struct host *host, struct interrupt_table *table)
{
    scoped_free char *text = host_read(host, NULL, "proc/interrupts");
    interrupts_parse(text ? text : "", table);
}

void interrupts_free(struct interrupt_table *table)
{
    array_free(&table->counts);
    array_free(&table->cpus);
    text_free(&table->names);
    table->valid = false;
}

bool interrupts_between(const struct interrupt_table *before, const struct interrupt_table *after, double seconds,
                        interrupt_rate_array *rates)
{
    rates->count = 0;
    if (!before->valid || !after->valid || !(seconds > 0))
        return false;
    array_each (late, &after->counts) {
        const struct interrupt_count *early = array_floor(&before->counts, late->key);
        const bool known = early && early->key == late->key;
        /* A CPU that has come back online brings all its old counts with it. */
        if (!known && !array_find_id(&before->cpus, (int32_t)(uint32_t)late->key))
            continue;
        struct interrupt_rate rate = { .irq = (int32_t)(late->key >> 32),
                                       .cpu = (int32_t)(uint32_t)late->key,
                                       .per_second = rise(known ? early->count : 0, late->count) / seconds };
        if (!(rate.per_second > 0))
            continue;
        snprintf(rate.name, sizeof rate.name, "%s", after->names.data + late->name_start);
        if (!array_add(rates, rate))
            return false;
    }
    array_sort(rates, compare_interrupt_rates);
    return true;
}
