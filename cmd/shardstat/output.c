#include "shardstat/output.h"

#include "analysis/alike.h"
#include "base/clock.h"
#include "base/number.h"
#include "common/command.h"
#include "common/table.h"
#include "shardstat/io.h"

#include <ctype.h>

/* A build's thousands of processes must not make the summary grow without end. */
#define TALLY_LIMIT 4096
#define SUMMARY_THREADS 20

double scaled(const struct output *output, const struct thread_row *row, enum column column)
{
    return column < SHARE_COLUMNS ? row->columns[column] / output->cpus : row->columns[column];
}

double instructions_per_cycle(const struct counter_list *counters, const struct thread_row *row, bool *asked)
{
    const double *instructions = NULL;
    const double *cycles = NULL;
    for (size_t i = 0; i < counters->count; i++) {
        instructions = equal(counters->names[i], "instructions") ? &row->counters[i] : instructions;
        cycles = equal(counters->names[i], "cycles") ? &row->counters[i] : cycles;
    }
    *asked = instructions && cycles;
    return instructions && cycles ? percent_of(*instructions, *cycles) / 100 : (double)NAN;
}

static void add_naming_columns(struct table *table, const struct output *output, bool sharded)
{
    table_columns(table, sharded ? "SHARD" : "");
    table_columns(table, output->children ? "PID TID <THREAD" : "TID <THREAD");
}

static void id_or_dash(struct table *table, int32_t id, int32_t least)
{
    if (id < least)
        table_cell(table, "-");
    else
        table_id(table, id);
}

static void add_naming_cells(struct table *table, const struct output *output, bool sharded,
                             const struct thread_row *row)
{
    if (sharded)
        id_or_dash(table, row->shard, 0);
    if (output->children)
        id_or_dash(table, row->pid, 1);
    id_or_dash(table, row->tid, 1);
    table_cell(table, "%s", row->name);
}

/* Keeps the hottest, and the one that waits most, apart. */
static size_t group_threads(const struct output *output, const struct interval *interval, alike_array *rows)
{
    size_t apart[2] = { 0 };
    array_each (row, &interval->rows) {
        const struct alike_row alike = { .figures = { row->load, row->columns[COLUMN_WAITING],
                                                      row->columns[COLUMN_USER], row->columns[COLUMN_SYSTEM] },
                                         .alone = row->shard < 0,
                                         .group = rows->count };
        if (!array_add(rows, alike))
            return 0;
        for (size_t i = 0; i < COUNT_OF(apart); i++)
            apart[i] = alike.figures[i] > or_zero(rows->items[apart[i]].figures[i]) ? rows->count - 1 : apart[i];
    }
    for (size_t i = 0; rows->count && i < COUNT_OF(apart); i++)
        rows->items[apart[i]].alone = true;
    return output->all || interval->rows.items[0].shard < 0 ? rows->count : group_alike(rows);
}

/* Adds the cells that name the group, and returns its mean. */
static struct thread_row add_group(struct table *table, const struct output *output, const struct interval *interval,
                                   const alike_array *rows, size_t group)
{
    scoped_cpus hwloc_bitmap_t shards = hwloc_bitmap_alloc();
    struct thread_row mean = { 0 };
    const struct thread_row *last = NULL;
    double count = 0;
    array_each (alike, rows)
        count += alike->group == group;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].group != group)
            continue;
        last = &interval->rows.items[i];
        if (shards && last->shard >= 0)
            hwloc_bitmap_set(shards, (unsigned)last->shard);
        mean.load += last->load / count;
        mean.utilization += last->utilization / count;
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            mean.columns[column] += last->columns[column] / count;
        for (size_t counter = 0; counter < output->counters->count; counter++)
            mean.counters[counter] += last->counters[counter] / count;
    }
    if (count > 1 && shards) {
        table_list(table, shards, "shards");
        table_cell(table, "-");
        table_cell(table, "(mean)");
    } else if (last) {
        add_naming_cells(table, output, interval->rows.items[0].shard >= 0, last);
    }
    return mean;
}

static void print_threads(const struct output *output, const struct interval *interval)
{
    const bool sharded = interval->rows.items[0].shard >= 0;
    bool has_ipc;
    instructions_per_cycle(output->counters, &interval->rows.items[0], &has_ipc);
    struct table table = { 0 };
    add_naming_columns(&table, output, sharded);
    table_columns(&table, sharded ? "UTIL LOAD" : "");
    table_columns(&table, "USR SYS WAIT SLEEP LOCK IO VCSW/s ICSW/s MIGR/s MINFLT/s MAJFLT/s");
    for (size_t i = 0; i < output->counters->count; i++) {
        char heading[32];
        snprintf(heading, sizeof heading, "%s/s", output->counters->names[i]);
        for (char *letter = heading; *letter != '/'; letter++)
            *letter = (char)toupper(*letter);
        table_columns(&table, heading);
    }
    if (has_ipc)
        table_columns(&table, "IPC");
    scoped_array alike_array rows = { 0 };
    for (size_t group = 0, count = group_threads(output, interval, &rows); group < count; group++) {
        const struct thread_row mean = add_group(&table, output, interval, &rows, group);
        const struct thread_row *row = &mean;
        for (int i = 0; sharded && i < 2; i++)
            table_figure(&table, i ? row->load : row->utilization, 1);
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            table_figure(&table, scaled(output, row, column), column < SHARE_COLUMNS);
        for (size_t i = 0; i < output->counters->count; i++)
            table_figure(&table, row->counters[i] / interval->seconds, 0);
        if (has_ipc)
            table_figure(&table, instructions_per_cycle(output->counters, row, &has_ipc), 2);
    }
    table_print(&table);
}

static void print_files(const struct output *output, const struct interval *interval)
{
    if (!interval->files.count) {
        puts("No read or write calls.");
        return;
    }
    struct table table = { 0 };
    table_columns(&table, "TID FD READ WRITE READ-BYTES WRITE-BYTES READ-MB/s WRITE-MB/s <FILE");
    array_each (file, &interval->files) {
        table_id(&table, file->tid);
        table_id(&table, file->fd);
        for (size_t i = 0; i < DIRECTION_COUNT; i++)
            table_figure(&table,
                         clamp(percent_of(seconds_of(file->time_ns[i]), interval->seconds * output->cpus), 0, 100), 1);
        for (size_t i = 0; i < DIRECTION_COUNT; i++)
            table_figure(&table, (double)file->bytes[i], 0);
        for (size_t i = 0; i < DIRECTION_COUNT; i++)
            table_figure(&table, (double)file->bytes[i] / 1e6 / interval->seconds, 2);
        table_cell(&table, "%s", file->path ? file->path : "[closed before it could be named]");
    }
    table_print(&table);
}

static void tally_row(struct output *output, const struct thread_row *row, double seconds)
{
    const double cpu = scaled(output, row, COLUMN_USER) + scaled(output, row, COLUMN_SYSTEM);
    const double waiting = scaled(output, row, COLUMN_WAITING);
    uint32_t index = map_get(&output->tally_by_tid, (uint64_t)row->tid);
    if (index == NO_INDEX && output->tallies.count < TALLY_LIMIT &&
        map_put(&output->tally_by_tid, (uint64_t)row->tid, output->tallies.count) &&
        array_add(&output->tallies, (struct tally_row){ .waiting_peak = NAN, .load_peak = NAN }))
        index = (uint32_t)output->tallies.count - 1;
    if (index >= output->tallies.count || isnan(cpu))
        return;
    struct tally_row *tally = &output->tallies.items[index];
    tally->last = *row;
    tally->last.name = pool_string(&output->strings, row->name);
    tally->seconds += seconds;
    tally->cpu_sum += cpu * seconds;
    tally->cpu_peak = fmax(tally->cpu_peak, cpu);
    tally->waiting_sum += waiting * seconds;
    tally->waiting_peak = fmax(tally->waiting_peak, waiting);
    tally->load_seconds += isnan(row->load) ? 0 : seconds;
    tally->load_sum += or_zero(row->load) * seconds;
    tally->load_peak = fmax(tally->load_peak, row->load);
}

static void tally_interval(struct output *output, const struct interval *interval)
{
    const double cpu = (interval->user + interval->system) / output->cpus;
    /* A last sliver of an interval is mostly rounding, and must not make the peak. */
    const bool sliver = output->intervals && interval->seconds < output->seconds / (double)output->intervals / 4;
    output->intervals++;
    output->seconds += interval->seconds;
    output->cpu_sum += cpu * interval->seconds;
    if (!sliver && (!output->peak_interval || cpu > output->cpu_peak)) {
        output->cpu_peak = cpu;
        output->peak_interval = output->intervals;
    }
    array_each (row, &interval->rows)
        if (!sliver)
            tally_row(output, row, interval->seconds);
}

int output_interval(struct output *output, const struct interval *interval)
{
    if (output->json)
        return command_finish(print_json(interval_json(output, interval)));
    if (!output->io)
        tally_interval(output, interval);
    char clock[16];
    const time_t now = time(NULL);
    strftime(clock, sizeof clock, "%T", localtime(&now));
    printf("\n%s, %.2f s: user %.1f, system %.1f, resident %.1f MiB", clock, interval->seconds,
           interval->user / output->cpus, interval->system / output->cpus, (double)interval->resident_bytes / 1048576);
    if (output->children)
        printf(" in %zu process%s", interval->processes, interval->processes == 1 ? "" : "es");
    putchar('\n');
    if (output->io && !interval->scraped)
        puts("Disk I/O is n/a: the application's metrics could not be read.");
    else if (output->io)
        print_io(output->io, output->all);
    else
        print_threads(output, interval);
    if (output->files)
        print_files(output, interval);
    return command_finish(EXIT_DONE);
}

static int shards_then_busiest(const void *left, const void *right)
{
    const struct tally_row *a = left;
    const struct tally_row *b = right;
    if (a->last.shard != b->last.shard)
        return COMPARE((uint32_t)a->last.shard, (uint32_t)b->last.shard);
    return a->cpu_sum != b->cpu_sum ? COMPARE(b->cpu_sum, a->cpu_sum) : COMPARE(a->last.tid, b->last.tid);
}

static int hottest_first(const void *left, const void *right)
{
    const struct tally_row *a = left;
    const struct tally_row *b = right;
    return a->load_sum != b->load_sum ? COMPARE(b->load_sum, a->load_sum) : COMPARE(b->cpu_sum, a->cpu_sum);
}

void output_summary(const struct output *output)
{
    if (!output->tallies.count)
        return;
    printf("\nOver %.1f s: mean CPU %.1f, peak %.1f in interval %zu of %zu\n", output->seconds,
           output->cpu_sum / output->seconds, output->cpu_peak, output->peak_interval, output->intervals);
    if (output->intervals == 1)
        return;
    const bool crowded = !output->all && output->tallies.items[0].last.shard >= 0 && output->tallies.count > FEW_ROWS;
    const size_t shown = crowded ? FEW_ROWS : SUMMARY_THREADS;
    array_sort(&output->tallies, crowded ? hottest_first : shards_then_busiest);
    const bool sharded = output->tallies.items[0].last.shard >= 0;
    struct table table = { 0 };
    add_naming_columns(&table, output, sharded);
    table_columns(&table, sharded ? "CPU-MEAN CPU-PEAK WAIT-MEAN WAIT-PEAK LOAD-MEAN LOAD-PEAK"
                                  : "CPU-MEAN CPU-PEAK WAIT-MEAN WAIT-PEAK");
    size_t plain = 0;
    array_each (tally, &output->tallies) {
        if (!tally->last.name || ((tally->last.shard < 0 || crowded) && plain++ >= shown))
            continue;
        const double seconds = tally->last.tid ? tally->seconds : output->seconds;
        const double figures[] = { tally->cpu_sum / seconds,
                                   tally->cpu_peak,
                                   tally->waiting_sum / seconds,
                                   tally->waiting_peak,
                                   percent_of(tally->load_sum, tally->load_seconds) / 100,
                                   tally->load_peak };
        add_naming_cells(&table, output, sharded, &tally->last);
        for (size_t i = 0; i < COUNT_OF(figures) - (sharded ? 0 : 2); i++)
            table_figure(&table, figures[i], 1);
    }
    table_print(&table);
    if (plain > shown)
        printf("and %zu %s\n", plain - shown, crowded ? "shards with less load" : "threads that used less");
}

void output_free(struct output *output)
{
    array_free(&output->tallies);
    map_free(&output->tally_by_tid);
    pool_free(&output->strings);
}
