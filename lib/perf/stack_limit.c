#include "perf/stack_limit.h"

#define HIT_SLOTS 65536
/* A stack is common if it comes this often while a quarter of the slots fill. */
#define COMMON_HITS 5

#define LEAF_FRAMES 2
#define ROOT_FRAMES 2

static uint32_t find_stack(struct symbolizer *symbolizer, const struct code_address *frames, size_t count,
                           bool truncated)
{
    union stack_buffer buffer = { .stack = { .truncated = truncated, .depth = (uint32_t)count } };
    for (size_t i = 0; i < count; i++)
        buffer.stack.locations[i] = symbolizer_location(symbolizer, &frames[i], false);
    return stacks_find(symbolizer->stacks, &buffer.stack);
}

static bool is_common(struct stack_limit *limit, const struct code_address *frames, size_t count)
{
    if (!limit->hits && !(limit->hits = calloc(HIT_SLOTS, 1)))
        return false;
    if (++limit->hit_count % (HIT_SLOTS / 4) == 0)
        memset(limit->hits, 0, HIT_SLOTS);
    return ++limit->hits[hash_bytes(frames, count * sizeof *frames) % HIT_SLOTS] >= COMMON_HITS;
}

static bool matches_a_rule(struct stack_limit *limit, struct symbolizer *symbolizer, uint32_t index)
{
    if (limit->matched_rules != limit->rules)
        map_free(&limit->matches_by_location);
    limit->matched_rules = limit->rules;
    if (!limit->rules || index == NO_INDEX)
        return false;
    const uint32_t known = map_get(&limit->matches_by_location, index);
    if (known != NO_INDEX || !symbolizer_name_location(symbolizer, index))
        return known == 1;
    const struct stacks *stacks = symbolizer->stacks;
    const struct location *location = &stacks->locations.items[index];
    bool matches = false;
    for (uint32_t i = 0; i < location->frame_count; i++)
        matches |= runtime_match_frame(limit->rules, stacks->frames.items[location->first_frame + i].function) != NULL;
    map_put(&limit->matches_by_location, index, matches);
    return matches;
}

/* When `full`, no address is added, and all that stays is whether it was in the kernel and which rule it matched. */
static uint32_t join(struct stack_limit *limit, struct symbolizer *symbolizer, const struct code_address *frames,
                     size_t count, bool truncated, bool full)
{
    size_t user = 0;
    while (user < count && !frames[user].module)
        user++;
    size_t matched = full ? user : 0;
    while (matched < count &&
           !matches_a_rule(limit, symbolizer, symbolizer_location(symbolizer, &frames[matched], !full)))
        matched++;
    const size_t root = matched < count || count < ROOT_FRAMES ? matched : count - ROOT_FRAMES;
    const size_t leaf_end = full ? user : user + LEAF_FRAMES;
    union stack_buffer buffer = { .stack.truncated = truncated };
    struct stack *stack = &buffer.stack;
    for (size_t i = 0; i < count; i++) {
        const bool kept = full ? i + 1 == user || i == matched : i < leaf_end || i >= root;
        const uint32_t location = kept ? symbolizer_location(symbolizer, &frames[i], !full || i + 1 == user) : NO_INDEX;
        if (kept || i == leaf_end)
            stack->locations[stack->depth++] = kept ? location : stacks_add_marker(symbolizer->stacks, JOINED_FRAME);
    }
    limit->joined++;
    return stacks_add(symbolizer->stacks, stack);
}

uint32_t stack_limit_add(struct stack_limit *limit, struct symbolizer *symbolizer, uint64_t used_bytes,
                         const struct code_address *frames, size_t count, bool truncated)
{
    if (!limit->bytes || used_bytes < limit->bytes / 2)
        return symbolizer_add_stack(symbolizer, frames, count, truncated);
    const uint32_t known = find_stack(symbolizer, frames, count, truncated);
    if (known != NO_INDEX)
        return known;
    return used_bytes < limit->bytes / 4 * 3 && is_common(limit, frames, count)
               ? symbolizer_add_stack(symbolizer, frames, count, truncated)
               : join(limit, symbolizer, frames, count, truncated, used_bytes >= limit->bytes);
}

void stack_limit_free(struct stack_limit *limit)
{
    free(limit->hits);
    map_free(&limit->matches_by_location);
}
