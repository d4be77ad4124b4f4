#include "analysis/alike.h"

#include "base/number.h"

#define FIRST_TOLERANCE_POINTS 5.0
#define NO_GROUP SIZE_MAX

static bool is_within(const struct alike_row *a, const struct alike_row *b, double tolerance)
{
    for (size_t i = 0; i < ALIKE_COLUMN_LIMIT; i++)
        if (isnan(a->figures[i]) != isnan(b->figures[i]) || fabs(a->figures[i] - b->figures[i]) > tolerance)
            return false;
    return !a->alone && !b->alone;
}

static size_t group_within(alike_array *rows, double tolerance)
{
    array_each (row, rows)
        row->group = NO_GROUP;
    for (size_t group = 0;; group++) {
        struct alike_row *first = NULL;
        array_each (row, rows)
            if (row->group == NO_GROUP &&
                (!first ||
                 (row->alone != first->alone ? row->alone : or_zero(row->figures[0]) > or_zero(first->figures[0]))))
                first = row;
        if (!first)
            return group;
        array_each (row, rows)
            if (row == first || (row->group == NO_GROUP && is_within(first, row, tolerance)))
                row->group = group;
    }
}

size_t group_alike(alike_array *rows)
{
    if (rows->count <= FEW_ROWS) {
        array_each (row, rows)
            row->group = (size_t)(row - rows->items);
        return rows->count;
    }
    size_t count = SIZE_MAX;
    for (unsigned doublings = 0; count > FEW_ROWS && doublings < 6; doublings++)
        count = group_within(rows, FIRST_TOLERANCE_POINTS * (1U << doublings));
    return count;
}

struct alike_row group_mean(const alike_array *rows, size_t group)
{
    struct alike_row mean = { .group = group };
    double count = 0;
    array_each (row, rows) {
        count += row->group == group;
        for (size_t i = 0; row->group == group && i < ALIKE_COLUMN_LIMIT; i++)
            mean.figures[i] += row->figures[i];
    }
    for (size_t i = 0; i < ALIKE_COLUMN_LIMIT; i++)
        mean.figures[i] /= count;
    return mean;
}
