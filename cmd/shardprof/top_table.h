/* The table of shards on top's screen: its order, its columns and the strip of recent seconds. */
#pragma once

#include "rules/report.h"
#include "shardprof/top_history.h"

/* A shorter stall only colours its second, so that a noisy host does not hide the load. */
#define MARKED_STALL_MS 10

enum order {
    ORDER_TROUBLE,
    ORDER_LOAD,
    ORDER_STALLS,
    ORDER_NUMBER,
    ORDER_COUNT,
};

struct shard_row {
    const struct shard_ledger *shard;
    const struct shard_history *history; /* or NULL */
    struct recent_stalls stalls;
    bool is_troubled; /* it has a warning, or worse */
    double rank;      /* in the order; highest first */
};

typedef ARRAY(struct shard_row) shard_row_array;

const char *order_name(enum order order);

/* Replaces the rows. They are good as long as the report and the history. False when memory is exhausted. */
bool rows_build(shard_row_array *rows, const sk_report *report, const struct history *history, enum order order);

void rows_draw_heading(int32_t line, int32_t width, const struct ledger *ledger);
void rows_draw(int32_t line, int32_t width, const struct history *history, const struct shard_row *row, bool chosen);
