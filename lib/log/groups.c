#include "log/groups.h"

/* Seastar allows a few dozen. */
#define GROUP_NAME_LIMIT 256

int stall_check_build(const struct stall_log *log, const struct backtrace_decoder *decoder, sk_error *error)
{
    array_each (build_id, &log->build_ids)
        if (decoder->binary && !equal(*build_id, decoder->binary->build_id))
            return fail(
                error, SK_BAD_INPUT,
                "the log is from build ID %s, and %s has %s; give -e that very build, or drop it to group by address",
                *build_id, decoder->path, *decoder->binary->build_id ? decoder->binary->build_id : "none");
    return 0;
}

uint32_t stall_shown_stack(struct stall_log *log, struct backtrace_decoder *decoder, const struct stall_set *stall)
{
    const int64_t hidden = backtrace_decoder_name_trace(decoder, &log->stacks, stall->stack);
    const struct stack *user = stacks_get(&log->stacks, stall->stack);
    const struct stack *kernel = stall->kernel_stack == NO_INDEX ? NULL : stacks_get(&log->stacks, stall->kernel_stack);
    union stack_buffer buffer;
    buffer.stack.truncated = buffer.stack.depth = 0;
    if (hidden < 0)
        return NO_INDEX;
    for (uint32_t i = 0; kernel && i < kernel->depth; i++)
        buffer.stack.locations[buffer.stack.depth++] =
            backtrace_decoder_name(decoder, &log->stacks, kernel->locations[i], false) ? kernel->locations[i]
                                                                                       : NO_INDEX;
    for (uint32_t i = (uint32_t)hidden; i < user->depth; i++)
        buffer.stack.locations[buffer.stack.depth++] = user->locations[i];
    return stacks_add(&log->stacks, &buffer.stack);
}

/* Inlined frames are left out, or a loop would be split by which helper it happened to be in. */
static uint32_t group_index(const struct stacks *stacks, uint32_t stack, struct pool *keys)
{
    const char *functions[STACK_DEPTH_LIMIT];
    size_t count = 0;
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);)
        if (!walk.kernel && !walk_inlined(&walk))
            functions[count++] = walk.frame->function;
    return pool_add(keys, functions, count * sizeof *functions);
}

static bool add_to_group(struct stall_group *group, const struct stall_set *set, uint32_t stack)
{
    if (set->max_ms > group->max_ms || !group->count) {
        group->max_ms = set->max_ms;
        group->stack = stack;
    }
    group->count += set->count;
    group->total_ms += set->total_ms;
    if (set->shard >= 0 && !ids_add_once(&group->shards, set->shard))
        return false;
    return !*set->group || group->scheduling_groups.count == GROUP_NAME_LIMIT ||
           strings_add_once(&group->scheduling_groups, set->group);
}

static int largest_total_first(const void *left, const void *right)
{
    const struct stall_group *a = left;
    const struct stall_group *b = right;
    return a->total_ms != b->total_ms ? COMPARE(b->total_ms, a->total_ms) : COMPARE(a->stack, b->stack);
}

int stall_group(struct stall_log *log, struct backtrace_decoder *decoder, stall_group_array *groups, sk_error *error)
{
    scoped(pool_free) struct pool keys = { 0 };
    if (stall_check_build(log, decoder, error) < 0)
        return -1;
    array_each (set, &log->sets) {
        const uint32_t stack = stall_shown_stack(log, decoder, set);
        const uint32_t index = stack == NO_INDEX ? NO_INDEX : group_index(&log->stacks, stack, &keys);
        if (index == groups->count)
            (void)array_add(groups, (struct stall_group){ 0 });
        if (index >= groups->count || !add_to_group(&groups->items[index], set, stack))
            return fail_memory(error);
    }
    array_sort(groups, largest_total_first);
    return 0;
}

void stall_groups_free(stall_group_array *groups)
{
    array_each (group, groups) {
        array_free(&group->shards);
        array_free(&group->scheduling_groups);
    }
    array_free(groups);
}
