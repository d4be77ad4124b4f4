#include "analysis/learn.h"

#define IDLE_LOAD_PERCENT 2.0
#define LEAST_IDLE_SAMPLES 100

/* The loop is the deepest function that nearly every idle sample is within. */
#define LOOP_SHARE 0.9

/* Polling is a smaller part of a busy shard than of an idle one. So a call that is much commoner there is work, even
 * if the idle shard also made it, in the little work that it had. */
#define COMMONER_FACTOR 3.0
#define COMMONER_MARGIN 0.02

/* A call site and the function that it led to; at the leaf, that function alone. */
struct edge {
    double idle_share, most_share, share;
};

struct lesson {
    const struct stacks *stacks;
    const char *loop;
    struct pool keys;
    ARRAY(struct edge) edges;
};

static bool is_teacher(const struct shard_ledger *shard)
{
    return shard->counter_load < IDLE_LOAD_PERCENT && shard->samples >= LEAST_IDLE_SAMPLES;
}

/* The function that holds an address, or NULL in the kernel. */
static const char *function_at(const struct stacks *stacks, uint32_t index)
{
    const struct location *location = &stacks->locations.items[index];
    return stacks->modules.items[location->module].kernel || !location->frame_count
               ? NULL
               : stacks->frames.items[location->first_frame + location->frame_count - 1].function;
}

/* Where the loop's outermost frame is in the stack, or -1. */
static int64_t find_function(const struct stacks *stacks, uint32_t stack_index, const char *function)
{
    const struct stack *stack = stacks_get(stacks, stack_index);
    int64_t position = (int64_t)stack->depth - 1;
    while (position >= 0 && function_at(stacks, stack->locations[position]) != function)
        position--;
    return position;
}

static const char *find_loop(const struct stacks *stacks, const struct shard_ledger *teacher)
{
    const struct event *commonest = teacher->counts;
    shard_each_count (counted, teacher)
        commonest = counted->count > commonest->count ? counted : commonest;
    const struct stack *stack = stacks_get(stacks, commonest->stack);
    const char *loop = NULL;
    for (uint32_t position = stack->depth; position-- > 0;) {
        const char *function = function_at(stacks, stack->locations[position]);
        double within = 0;
        shard_each_count (counted, teacher)
            within += function && find_function(stacks, counted->stack, function) >= 0 ? (double)counted->count : 0;
        if (within < LOOP_SHARE * (double)teacher->samples)
            break;
        /* A loop may spend nearly all its time in one callee, but unlike that it has samples elsewhere too. */
        if (within < (double)teacher->samples * 0.99 && loop)
            break;
        loop = function;
    }
    return loop;
}

/* The edge down from `position`, added if it is new. NULL when memory is exhausted. */
static struct edge *edge_at(struct lesson *lesson, const struct stack *stack, int64_t position, bool *at_leaf)
{
    const char *callee = position > 0 ? function_at(lesson->stacks, stack->locations[position - 1]) : NULL;
    const uint64_t key[] = { callee ? stack->locations[position] : NO_INDEX,
                             (uintptr_t)(callee ? callee : function_at(lesson->stacks, stack->locations[position])) };
    const uint32_t index = pool_add(&lesson->keys, key, sizeof key);
    *at_leaf = !callee;
    if (index == lesson->edges.count)
        (void)array_add(&lesson->edges, (struct edge){ 0 });
    return index < lesson->edges.count ? &lesson->edges.items[index] : NULL;
}

static void study(struct lesson *lesson, const struct shard_ledger *shard)
{
    shard_each_count (counted, shard) {
        bool at_leaf = false;
        for (int64_t position = find_function(lesson->stacks, counted->stack, lesson->loop); position >= 0 && !at_leaf;
             position--) {
            struct edge *edge = edge_at(lesson, stacks_get(lesson->stacks, counted->stack), position, &at_leaf);
            if (edge)
                edge->share += (double)counted->count / (double)shard->samples;
        }
    }
    array_each (edge, &lesson->edges) {
        double *kept = is_teacher(shard) ? &edge->idle_share : &edge->most_share;
        *kept = shard->samples >= LEAST_IDLE_SAMPLES ? fmax(*kept, edge->share) : *kept;
        edge->share = 0;
    }
}

static enum purpose purpose_of(struct lesson *lesson, uint32_t stack_index)
{
    const struct stack *stack = stacks_get(lesson->stacks, stack_index);
    int64_t position = find_function(lesson->stacks, stack_index, lesson->loop);
    /* A whole stack without the loop is a task's own. */
    if (position < 0)
        return stack->truncated ? PURPOSE_UNKNOWN : PURPOSE_WORK;
    for (bool at_leaf = false; position >= 0 && !at_leaf; position--) {
        const struct edge *edge = edge_at(lesson, stack, position, &at_leaf);
        if (!edge || edge->idle_share <= 0 || edge->most_share > edge->idle_share * COMMONER_FACTOR + COMMONER_MARGIN)
            return PURPOSE_WORK;
    }
    return PURPOSE_POLLING;
}

struct stack_class *learn_classes(const struct ledger *ledger)
{
    struct lesson lesson = { .stacks = &ledger->trace->stacks };
    array_each (shard, &ledger->shards)
        if (!lesson.loop && is_teacher(shard))
            lesson.loop = find_loop(lesson.stacks, shard);
    struct stack_class *classes = lesson.loop ? calloc(stacks_count(lesson.stacks), sizeof *classes) : NULL;
    if (!classes)
        return NULL;
    array_each (shard, &ledger->shards)
        study(&lesson, shard);
    for (uint32_t i = 0; i < stacks_count(lesson.stacks); i++) {
        classes[i] = ledger->classes[i];
        if (classes[i].state == STATE_UNKNOWN)
            classes[i].state = state_for(purpose_of(&lesson, i), classes[i].cause);
    }
    pool_free(&lesson.keys);
    array_free(&lesson.edges);
    return classes;
}
