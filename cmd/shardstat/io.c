#include "shardstat/io.h"

#include "base/number.h"
#include "common/table.h"

#include <stdio.h>

#define FEW_ROWS 16

static void add_row(struct table *table, const struct io_rate *rate)
{
    table_cell(table, "%s", rate->class);
    table_figure(table, rate->operations_per_second, 0);
    table_figure(table, rate->bytes_per_second / 1e6, 2);
    table_figure(table, rate->queue_ms, 2);
    table_figure(table, rate->disk_ms, 2);
    table_figure(table, rate->queue_length, 1);
    table_cell(table, "%s", *rate->mountpoint == '/' ? rate->mountpoint : "-");
}

/* The sum over shards, and then the shard whose requests take longest. Nothing unless `first` is the first of them. */
static void add_joined_rows(struct table *table, const io_array *rates, const struct io_rate *first)
{
    struct io_rate sum = { .class = first->class, .mountpoint = first->mountpoint };
    const struct io_rate *slowest = first;
    size_t shards = 0;
    array_each (rate, rates) {
        if (!equal(rate->class, first->class) || !equal(rate->mountpoint, first->mountpoint))
            continue;
        if (rate < first)
            return;
        shards++;
        sum.operations_per_second += rate->operations_per_second;
        sum.bytes_per_second += rate->bytes_per_second;
        sum.queue_ms += rate->operations_per_second == 0 ? 0 : rate->queue_ms * rate->operations_per_second;
        sum.disk_ms += rate->operations_per_second == 0 ? 0 : rate->disk_ms * rate->operations_per_second;
        sum.queue_length += rate->queue_length;
        slowest = rate->queue_ms + rate->disk_ms > or_zero(slowest->queue_ms + slowest->disk_ms) ? rate : slowest;
    }
    sum.queue_ms = percent_of(sum.queue_ms, sum.operations_per_second) / 100;
    sum.disk_ms = percent_of(sum.disk_ms, sum.operations_per_second) / 100;
    if (shards > 1) {
        table_cell(table, "all %zu", shards);
        add_row(table, &sum);
    }
    table_cell(table, "%s%d", shards > 1 ? "worst " : "", slowest->shard);
    add_row(table, slowest);
}

void print_io(const io_array *rates, bool all)
{
    if (!rates->count) {
        puts("No disk I/O was counted.");
        return;
    }
    struct table table = { 0 };
    table_columns(&table, "SHARD <CLASS OPS/s MB/s QUEUE-ms DISK-ms QUEUED <MOUNT");
    array_each (rate, rates) {
        if (!all && rates->count > FEW_ROWS) {
            add_joined_rows(&table, rates, rate);
            continue;
        }
        table_id(&table, rate->shard);
        add_row(&table, rate);
    }
    table_print(&table);
}
