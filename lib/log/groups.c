#include "log/groups.h"

const struct report_kind_name report_kind_names[REPORT_KINDS] = {
    [REPORT_STALL] = { "stall", "stall", "stalls", "ms" },
    [REPORT_CRASH] = { "crash", "crash", "crashes", NULL },
    [REPORT_FAILED_ALLOCATION] = { "failed-allocation", "failed allocation", "failed allocations", "bytes" },
    [REPORT_OVERSIZED_ALLOCATION] = { "oversized-allocation", "oversized allocation", "oversized allocations",
                                      "bytes" },
    [REPORT_IGNORED_FUTURE] = { "ignored-future", "ignored failed future", "ignored failed futures", NULL },
    [REPORT_LONG_QUEUE] = { "long-queue", "too long queue", "too long queues", "tasks" },
    [REPORT_OTHER] = { "other", "other backtrace", "other backtraces", NULL },
};

/* Of scheduling groups, hosts or builds in a group. */
#define NAME_LIMIT 1024

/* Inlined frames are left out, or a loop would be split by which helper it happened to be in. An address without a
 * name means something else in each build. */
static uint32_t group_index(const struct stall_log *log, const struct trace_set *set, uint32_t stack, struct pool *keys)
{
    const char *key[STACK_DEPTH_LIMIT + 2] = { set->detail };
    size_t count = 2;
    bool has_names = false;
    for (struct walk walk = walk_begin(&log->stacks, stack); walk_next(&walk);)
        if (!walk.kernel && !walk_inlined(&walk)) {
            key[count++] = walk.frame->function;
            has_names |= !walk.location->unnamed;
        }
    key[1] = !has_names && count > 2 && log->reader.build_ids.count > 1 ? set->build_id : NULL;
    return pool_add(keys, key, count * sizeof *key);
}

/* By what they hold, so that the order of the log does not show. */
static int compare_stacks(const struct stacks *stacks, uint32_t left, uint32_t right)
{
    const struct stack *a = stacks_get(stacks, left);
    const struct stack *b = stacks_get(stacks, right);
    for (uint32_t i = 0; i < a->depth && i < b->depth; i++) {
        const struct location *x = &stacks->locations.items[a->locations[i]];
        const struct location *y = &stacks->locations.items[b->locations[i]];
        const int names =
            strcmp(stacks->frames.items[x->first_frame].function, stacks->frames.items[y->first_frame].function);
        if (x->offset != y->offset || names)
            return x->offset != y->offset ? COMPARE(x->offset, y->offset) : names;
    }
    return COMPARE(a->depth, b->depth);
}

static bool add_name(string_array *names, const char *name)
{
    return !*name || names->count == NAME_LIMIT || strings_add_once(names, name);
}

static bool add_to_group(struct trace_group *group, const struct stacks *stacks, const struct trace_set *set,
                         uint32_t stack)
{
    if (!group->count || set->largest > group->largest ||
        (set->largest == group->largest && compare_stacks(stacks, stack, group->stack) > 0)) {
        group->largest = set->largest;
        group->stack = stack;
    }
    group->detail = set->detail;
    group->count += set->count;
    group->total += set->total;
    period_join(&group->period, set->period);
    return (set->shard < 0 || ids_add_once(&group->shards, set->shard)) &&
           add_name(&group->scheduling_groups, set->group) && add_name(&group->hosts, set->host) &&
           add_name(&group->build_ids, set->build_id);
}

struct ranking {
    const struct stacks *stacks;
    bool by_total;
};

static int most_first(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const struct trace_group *a = left;
    const struct trace_group *b = right;
    if (a->count != b->count && (!ranking->by_total || a->total == b->total))
        return COMPARE(b->count, a->count);
    const int stacks =
        a->total != b->total ? COMPARE(b->total, a->total) : compare_stacks(ranking->stacks, a->stack, b->stack);
    return stacks ? stacks : strcmp(a->detail, b->detail);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void rank(trace_group_array *groups, struct ranking ranking)
{
    array_each (group, groups) {
        array_sort(&group->scheduling_groups, compare_names);
        array_sort(&group->hosts, compare_names);
        array_sort(&group->build_ids, compare_names);
    }
    if (groups->count)
        qsort_r(groups->items, groups->count, sizeof *groups->items, most_first, &ranking);
}

static bool add_kind(struct stall_log *log, struct backtrace_decoder *decoder, enum report_kind kind,
                     struct trace_groups *groups)
{
    scoped(pool_free) struct pool keys = { 0 };
    trace_group_array *list = &groups->of_kind[kind];
    array_each (set, &log->sets) {
        if (set->kind != kind)
            continue;
        const struct decoded_trace trace = backtrace_decode(decoder, &log->stacks, set);
        const uint32_t index = trace.stack == NO_INDEX ? NO_INDEX : group_index(log, set, trace.stack, &keys);
        if (index == list->count)
            (void)array_add(list, (struct trace_group){ 0 });
        if (index >= list->count || !add_to_group(&list->items[index], &log->stacks, set, trace.stack) ||
            (trace.lacks_build && !add_name(&groups->lacking_build_ids, set->build_id)))
            return false;
        groups->counts[kind] += set->count;
        groups->lacking_build += trace.lacks_build * set->count;
        groups->misfits += trace.misfits * set->count;
        groups->of_other_boot += trace.is_other_boot;
    }
    rank(list, (struct ranking){ &log->stacks, kind == REPORT_STALL });
    return true;
}

int trace_groups_make(struct stall_log *log, struct backtrace_decoder *decoder, struct trace_groups *groups,
                      sk_error *error)
{

    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++)
        if (!add_kind(log, decoder, kind, groups))
            return fail_memory(error);
    return backtrace_decoder_check(decoder, error);
}

void trace_groups_free(struct trace_groups *groups)
{
    for (enum report_kind kind = 0; kind < REPORT_KINDS; kind++) {
        array_each (group, &groups->of_kind[kind]) {
            array_free(&group->shards);
            array_free(&group->scheduling_groups);
            array_free(&group->hosts);
            array_free(&group->build_ids);
        }
        array_free(&groups->of_kind[kind]);
    }
    array_free(&groups->lacking_build_ids);
}
