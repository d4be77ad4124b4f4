#include "rules/expectation.h"

#include "base/number.h"

static int parse_map(const char *text, struct expectation *expectation, sk_error *error)
{
    scoped_free char *copy = allocated(strdup(text), error);
    for (char *rest = copy; rest;) {
        const char *part = trim(strsep(&rest, ","));
        const char *cursor = part;
        uint64_t shard;
        uint64_t cpu;
        if (!scan_decimal(&cursor, &shard) || *(cursor += strspn(cursor, " ")) != '=' ||
            !parse_decimal(cursor + 1, &cpu) || shard >= CPUS_MAX || cpu >= CPUS_MAX)
            return fail(error, SK_BAD_INPUT, "'%.40s' in the map '%.200s' is not SHARD=CPU; write one such as 0=2,1=4",
                        part, text);
        if (array_find_id(&expectation->map, (int32_t)shard))
            return fail(error, SK_BAD_INPUT, "'%.40s' in the map '%.200s' names its shard a second time; keep one",
                        part, text);
        if (!array_add(&expectation->map, (struct shard_cpu){ (int32_t)shard, (int32_t)cpu }))
            return fail_memory(error);
        array_sort(&expectation->map, compare_ids);
    }
    return copy ? 0 : -1;
}

int expectation_parse(const char *text, bool mask, struct expectation *expectation, sk_error *error)
{
    if (!mask && strchr(text, '='))
        return parse_map(text, expectation, error);
    text += strspn(text, " \t");
    expectation->cpus = mask || after_prefix(text, "0x") || after_prefix(text, "0X") ? cpus_parse_mask(text, error)
                                                                                     : cpus_parse_list(text, error);
    if (expectation->cpus && hwloc_bitmap_iszero(expectation->cpus))
        return fail(error, SK_BAD_INPUT, "'%.200s' has no CPU in it; give at least one", text);
    return expectation->cpus ? 0 : -1;
}

void expectation_free(struct expectation *expectation)
{
    hwloc_bitmap_free(expectation->cpus);
    array_free(&expectation->map);
}
