#include "analysis/own_functions.h"

#include "analysis/ranking.h"
#include "base/name.h"

#define PASSED_ON_FRACTION 0.97

struct tally {
    const struct ledger *ledger;
    struct ranking totals; /* whose details are the callers */
    struct ranking selves;
    struct map glue_by_name; /* 1 or 0 */
};

static bool is_own(struct tally *tally, const struct walk *walk)
{
    const uintptr_t key = (uintptr_t)walk->frame->function;
    if (walk->kernel || is_c_library(walk->stacks->modules.items[walk->location->module].path))
        return false;
    if (map_get(&tally->glue_by_name, key) == NO_INDEX)
        map_put(&tally->glue_by_name, key, function_is_glue(tally->ledger->runtime, walk->frame->function));
    return map_get(&tally->glue_by_name, key) == 0;
}

static bool add_stack(struct tally *tally, uint32_t stack, const struct stack_class *class, double percent)
{
    const char *first = class->caller ? class->caller : class->function;
    scoped_array string_array chain = { 0 };
    bool reached = false;
    uint32_t depth = 0;
    if (!array_add(&chain, first))
        return false;
    for (struct walk walk = walk_begin(&tally->ledger->trace->stacks, stack);
         walk_next(&walk) && (!class->rule || depth <= class->task_depth); depth++) {
        if (reached && is_own(tally, &walk) && !strings_add_once(&chain, walk.frame->function))
            return false;
        reached |= walk.frame->function == first;
    }
    ranking_add(&tally->selves, first, 0, NULL, percent);
    for (size_t i = 0; i < chain.count; i++)
        ranking_add(&tally->totals, chain.items[i], 0, i + 1 < chain.count ? chain.items[i + 1] : NULL, percent);
    return true;
}

const struct own_function *own_function_named(const own_function_array *functions, const char *function)
{
    return array_find(own, functions, own->function == function);
}

static bool list_functions(const struct tally *tally, own_function_array *functions)
{
    scoped(map_free) struct map rows = { 0 };
    array_each (entry, &tally->totals.entries)
        if (!map_put(&rows, (uintptr_t)entry->name, functions->count) ||
            !array_add(functions, (struct own_function){
                                      .function = entry->name, .caller = entry->detail, .total = entry->weight }))
            return false;
    array_each (entry, &tally->selves.entries)
        if (map_get(&rows, (uintptr_t)entry->name) < functions->count)
            functions->items[map_get(&rows, (uintptr_t)entry->name)].self = entry->weight;
    array_each (entry, &tally->totals.entries) {
        const uint32_t row = map_get(&rows, (uintptr_t)entry->detail);
        if (row < functions->count && entry->detail_weight >= functions->items[row].total * PASSED_ON_FRACTION)
            functions->items[row].passes_on = true;
    }
    return true;
}

bool own_functions(const struct ledger *ledger, const struct shard_ledger *shard, unsigned states,
                   own_function_array *functions)
{
    struct tally tally = { .ledger = ledger };
    bool whole = true;
    shard_each_count (counted, shard)
        /* An interrupt is not the doing of the function that it lands in. */
        if (whole && is_shown(shard, counted, states) && shard->classes[counted->stack].cause != CAUSE_INTERRUPT)
            whole = add_stack(&tally, counted->stack, &shard->classes[counted->stack],
                              (double)counted->count * shard->per_sample);
    whole =
        whole && ranking_finish(&tally.totals) && ranking_finish(&tally.selves) && list_functions(&tally, functions);
    ranking_free(&tally.totals);
    ranking_free(&tally.selves);
    map_free(&tally.glue_by_name);
    return whole;
}
