/* What one shard spent its time on, as lines of text, for a report and for top's screen. */
#pragma once

#include "session/report.h"

struct shard_line {
    const char *text;
    const char *function; /* that it is about, as long as the report lasts; or NULL */
};

/* A zeroed one is empty. When memory is exhausted, lines are left out. */
struct shard_lines {
    ARRAY(struct shard_line) list;
    struct pool strings;
};

void shard_lines_free(struct shard_lines *lines);

/* The `most` hottest functions. Both return how many there were. */
size_t shard_lines_add_leaves(struct shard_lines *lines, const sk_report *report, const struct shard_ledger *shard,
                              size_t most);
size_t shard_lines_add_functions(struct shard_lines *lines, const sk_report *report, const struct shard_ledger *shard,
                                 size_t most, double least_percent);

/* Its time in the kernel, blocked and in overheads. */
void shard_lines_add_causes(struct shard_lines *lines, const struct ledger *ledger, const struct shard_ledger *shard);
/* Its disk I/O, activities and scheduling groups. */
void shard_lines_add_shares(struct shard_lines *lines, const struct ledger *ledger, const struct shard_ledger *shard);
/* The other tasks on the watched CPUs. */
void shard_lines_add_others(struct shard_lines *lines, const struct ledger *ledger, double least_percent);
