#include "analysis/explanation.h"

#include "analysis/kernel_frames.h"

static bool list_frames(const struct ledger *ledger, uint32_t index, struct explained_stack *stack)
{
    const struct stack_class *class = &ledger->classes[index];
    uint32_t depth = 0;
    for (struct walk walk = walk_begin(&ledger->trace->stacks, index); walk_next(&walk); depth++) {
        const char *function = walk.frame->function;
        const bool matches = class->rule && depth == class->rule_depth;
        const bool is_call = class->call && kernel_frame_call(function) == class->call;
        if (matches)
            stack->matched = function;
        if ((!walk.kernel || matches || is_call) && !array_add(&stack->frames, function))
            return false;
    }
    return true;
}

static bool add_tally(const struct ledger *ledger, const struct shard_ledger *shard, const struct event *counted,
                      struct explanation *explanation)
{
    const struct stack_class *class = &shard->classes[counted->stack];
    struct explained_stack stack = { .rule = class->rule, .state = class->state, .truncated = class->truncated };
    scoped_text struct text key = { 0 };
    const bool listed = list_frames(ledger, counted->stack, &stack);
    text_add(&key, "%d %d ", stack.state, stack.truncated);
    text_add_bytes(&key, stack.frames.items, stack.frames.count * sizeof *stack.frames.items);
    const uint32_t index = listed && !key.exhausted ? pool_add(&explanation->keys, key.data, key.length) : NO_INDEX;
    if (index != explanation->stacks.count || !array_add(&explanation->stacks, stack))
        array_free(&stack.frames);
    if (index >= explanation->stacks.count)
        return false;
    explanation->stacks.items[index].percent += (double)counted->count * shard->per_sample;
    return true;
}

static int largest_first(const void *left, const void *right)
{
    return COMPARE(((const struct explained_stack *)right)->percent, ((const struct explained_stack *)left)->percent);
}

bool explain_shard(const struct ledger *ledger, const struct shard_ledger *shard, struct explanation *explanation)
{
    shard_each_count (counted, shard)
        if (!add_tally(ledger, shard, counted, explanation))
            return false;
    array_sort(&explanation->stacks, largest_first);
    return true;
}

void explanation_free(struct explanation *explanation)
{
    array_each (stack, &explanation->stacks)
        array_free(&stack->frames);
    array_free(&explanation->stacks);
    pool_free(&explanation->keys);
}
