/* Which rows of a table are so alike that one can stand for them. */
#pragma once

#include "base/array.h"

/* Up to this many rows, each is shown. */
#define FEW_ROWS 8
#define ALIKE_COLUMN_LIMIT 16

struct alike_row {
    double figures[ALIKE_COLUMN_LIMIT]; /* percentages, or NaN; the first puts the groups in order */
    bool alone;                         /* it keeps a row of its own */
    size_t group;                       /* the result, from 0 */
};

typedef ARRAY(struct alike_row) alike_array;

/* Returns how many groups there are: as many as rows while those are few, and else at most FEW_ROWS, or a few more
 * where some figures are missing. */
size_t group_alike(alike_array *rows);
/* The mean of a group's figures. */
struct alike_row group_mean(const alike_array *rows, size_t group);
