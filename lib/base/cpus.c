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
        if (fault)
            return fail_null(error, SK_BAD_INPUT, "'%.40s' in the list '%.200s' %s", part, list, fault);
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

static const char *add_mask_group(hwloc_bitmap_t cpus, const char *group, size_t lowest_bit, bool grouped)
{
    group += after_prefix(group, "0x") || after_prefix(group, "0X") ? 2 : 0;
    const size_t length = strlen(group);
    if (!length || group[strspn(group, "0123456789abcdefABCDEF")])
        return "is not hexadecimal";
    if (grouped && length > 8)
        return "has over 8 digits; a group has 32 bits";
    for (size_t i = 0; i < length; i++) {
        uint64_t digit = 0;
        const char *text = (const char[]){ group[length - 1 - i], '\0' };
        scan_hex(&text, &digit);
        for (size_t bit = lowest_bit + 4 * i; digit; digit >>= 1, bit++)
            if ((digit & 1) && (bit >= CPUS_MAX || hwloc_bitmap_set(cpus, (unsigned)bit) < 0))
                return "is too high; numbers end at 65535";
    }
    return NULL;
}

hwloc_bitmap_t cpus_parse_mask(const char *mask, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t cpus = allocated(hwloc_bitmap_alloc(), error);
    scoped_free char *copy = allocated(strdup(mask), error);
    if (!cpus || !copy)
        return NULL;
    for (size_t lowest_bit = 0;; lowest_bit += 32) {
        char *comma = strrchr(copy, ',');
        const char *group = trim(comma ? comma + 1 : copy);
        /* hwloc leaves a group of zeros empty. */
        const char *fault =
            !*group && comma && lowest_bit ? NULL : add_mask_group(cpus, group, lowest_bit, strchr(mask, ','));
        if (fault)
            return fail_null(error, SK_BAD_INPUT, "'%.40s' in the mask '%.200s' %s", group, mask, fault);
        if (!comma)
            return take(cpus);
        *comma = '\0';
    }
}

const char *cpus_format_mask(struct text *text, hwloc_const_bitmap_t cpus)
{
    scoped_free char *mask = NULL;
    text_cut(text, 0);
    if (hwloc_bitmap_taskset_asprintf(&mask, cpus) > 2)
        text_add(text, "%s", mask + strlen("0x"));
    return text_string(text);
}

int cpus_only(hwloc_const_bitmap_t cpus)
{
    return hwloc_bitmap_weight(cpus) == 1 ? hwloc_bitmap_first(cpus) : -1;
}
