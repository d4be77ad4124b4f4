#include "output/page_stacks.h"

static uint32_t add_name(struct page_stacks *table, const char *function, bool kernel)
{
    const struct page_name name = { .function = function, .kernel = kernel };
    return pool_add(&table->names, &name, sizeof name);
}

uint32_t page_stacks_add(struct page_stacks *table, uint32_t stack, enum state state, const char *call)
{
    /* Sleeps in different calls can have one stack, so those are not remembered. */
    const bool blocked = state == STATE_BLOCKED;
    const uint64_t key = key_of_pair(stack, state);
    uint32_t index = map_get(&table->by_source, key);
    if (index != NO_INDEX)
        return index;
    scoped_array index_array words = { 0 };
    bool whole = array_add(&words, state);
    if (blocked) {
        const char *leaf = call && *call ? pool_format(&table->strings, "[blocked in %s]", call) : "[blocked]";
        whole = whole && array_add(&words, add_name(table, leaf, false));
    }
    for (struct walk walk = walk_begin(table->source, stack); walk_next(&walk);)
        if (!frame_is_plumbing(&walk))
            whole = whole && array_insert(&words, 1, add_name(table, walk.frame->function, walk.kernel));
    index = whole ? pool_add(&table->stacks, words.items, words.count * sizeof *words.items) : NO_INDEX;
    table->stacks.exhausted |= index == NO_INDEX || (!blocked && !map_put(&table->by_source, key, index));
    return index;
}

bool page_stacks_are_whole(const struct page_stacks *table)
{
    return !table->names.exhausted && !table->stacks.exhausted && !table->strings.exhausted;
}

void page_stacks_free(struct page_stacks *table)
{
    pool_free(&table->names);
    pool_free(&table->stacks);
    pool_free(&table->strings);
    map_free(&table->by_source);
}
