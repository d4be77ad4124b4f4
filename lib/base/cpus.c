#include "base/cpus.h"

#include "base/number.h"

/* hwloc's own list parser has no strides, reads 010 as octal and cannot name what it refuses. */
static const char *add_range(hwloc_bitmap_t cpus, const char *part)
{
    uint64_t first;
    uint64_t stride = 1;
    if (!scan_decimal(&part, &first))
        return "is not a number or a range such as 0-3";
    uint64_t last = first;
    if (*part == '-') {
        part++;
        if (!scan_decimal(&part, &last))
            return "has no end; write a range such as 0-3";
        if (*part == ':' && (part++, !scan_decimal(&part, &stride) || !stride || stride > CPUS_MAX))
            return "needs a stride of 1 or more, as in 0-15:2";
    }
    if (*part)
        return "is not a number or a range such as 0-3";
    if (last < first)
        return "runs backwards; put the lower number first";
    if (last >= CPUS_MAX)
        return "is too high; numbers end at 65535";
    for (uint64_t cpu = first; cpu <= last; cpu += stride)
        if (hwloc_bitmap_set(cpus, (unsigned)cpu) < 0)
            return "does not fit in memory";
    return NULL;
}

hwloc_bitmap_t cpus_parse_list(const char *list, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t cpus = allocated(hwloc_bitmap_alloc(), error);
    scoped_free char *copy = allocated(strdup(list), error);
    if (!cpus || !copy)
        return NULL;
    char *rest = trim(copy);
    if (!*rest)
        return take(cpus);
    while (rest) {
        const char *part = trim(strsep(&rest, ","));
        const char *fault = add_range(cpus, part);
        if (fault) {
            error_set(error, SK_BAD_INPUT, "'%.40s' in the list '%.200s' %s", part, list, fault);
            return NULL;
        }
    }
    return take(cpus);
}

const char *cpus_format(struct text *text, hwloc_const_bitmap_t cpus, enum cpus_style style)
{
    text_cut(text, 0);
    for (int first = hwloc_bitmap_first(cpus); first >= 0;) {
        const int last = hwloc_bitmap_next_unset(cpus, first) - 1;
        text_join(text, ",", "%d", first);
        if (last > first)
            text_add(text, "%c%d", style == CPUS_TASKSET && last == first + 1 ? ',' : '-', last);
        first = last < first ? -1 : hwloc_bitmap_next(cpus, last);
    }
    return text_string(text);
}

int cpus_only(hwloc_const_bitmap_t cpus)
{
    return hwloc_bitmap_weight(cpus) == 1 ? hwloc_bitmap_first(cpus) : -1;
}
