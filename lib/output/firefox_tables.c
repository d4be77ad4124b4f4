#include "output/firefox_tables.h"

static uint32_t add_row(struct firefox_tables *tables, struct pool *table, uint32_t first, uint32_t second)
{
    const uint32_t row[] = { first, second };
    const uint32_t index = pool_add(table, row, sizeof row);
    tables->exhausted |= index == NO_INDEX;
    return index;
}

uint32_t firefox_add_string(struct firefox_tables *tables, const char *string)
{
    const uint32_t index = pool_add(&tables->strings, string, strlen(string));
    tables->exhausted |= index == NO_INDEX;
    return index;
}

static uint32_t add_resource(struct firefox_tables *tables, const struct stacks *stacks, uint32_t module)
{
    const char *path = stacks->modules.items[module].path;
    return *path ? add_row(tables, &tables->resources, firefox_add_string(tables, base_name(path)), module) : NO_INDEX;
}

static uint32_t add_frame(struct firefox_tables *tables, const char *name, uint32_t resource, enum state state)
{
    const uint32_t function = add_row(tables, &tables->functions, firefox_add_string(tables, name), resource);
    return add_row(tables, &tables->frames, function, state);
}

uint32_t firefox_add_stack(struct firefox_tables *tables, const struct stacks *stacks, uint32_t stack, enum state state)
{
    uint32_t node = map_get(&tables->node_by_stack, stack);
    if (node != NO_INDEX)
        return node;
    scoped_array index_array frames = { 0 };
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);) {
        const uint32_t resource = add_resource(tables, stacks, walk.location->module);
        tables->exhausted |= !array_add(&frames, add_frame(tables, walk.frame->function, resource, state));
    }
    /* The viewers do not count a sample without a frame. */
    if (!frames.count)
        tables->exhausted |= !array_add(&frames, add_frame(tables, "[no stack]", NO_INDEX, state));
    for (size_t i = frames.count; i-- > 0;)
        node = add_row(tables, &tables->nodes, node, frames.items[i]);
    tables->exhausted |= !map_put(&tables->node_by_stack, stack, node);
    return node;
}

void firefox_tables_free(struct firefox_tables *tables)
{
    pool_free(&tables->nodes);
    pool_free(&tables->frames);
    pool_free(&tables->functions);
    pool_free(&tables->resources);
    pool_free(&tables->strings);
    map_free(&tables->node_by_stack);
}
