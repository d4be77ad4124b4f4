/* Aligned tables on standard output, through libsmartcols. Cells are filled in left to right. */
#pragma once

#include "base/cpus.h"

#include <stdbool.h>

struct table {
    struct libscols_table *table;
    struct libscols_line *line;
    size_t column_count, next_cell;
};

/* Adds a column for each word. One that starts with '<' is aligned left. A zeroed table is empty; add all columns
 * before any cell. */
void table_columns(struct table *table, const char *headings);

/* Control characters are spelled out. */
PRINTF_LIKE(2) void table_cell(struct table *table, const char *format, ...);
/* "n/a" for NaN, and for a negative id. */
void table_figure(struct table *table, double figure, int decimals);
void table_id(struct table *table, int64_t id);

/* A list of shards or CPUs; where that is long, how many of `things` it has. */
void table_list(struct table *table, hwloc_const_bitmap_t list, const char *things);
/* Prints the table and frees it. */
void table_print(struct table *table);
