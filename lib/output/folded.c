#include "output/exports.h"

#include "analysis/ranking.h"

/* Neither a line end nor the separator may come from a name. */
static void add_name(struct text *line, const char *name)
{
    const size_t start = line->length;
    text_add_escaped(line, name, ESCAPE_CONTROL);
    for (size_t i = start; i < line->length; i++)
        if (line->data[i] == ';')
            line->data[i] = ',';
}

static bool add_stack(struct text *line, const struct stacks *stacks, uint32_t stack)
{
    scoped_array ARRAY(struct walk) frames = { 0 };
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);)
        if (!array_add(&frames, walk))
            return false;
    while (frames.count--) {
        const struct walk *walk = &frames.items[frames.count];
        text_add(line, ";");
        add_name(line, walk->frame->function);
        text_add(line, "%s", walk->kernel ? "_[k]" : walk_inlined(walk) ? "_[i]" : "");
    }
    return !line->exhausted;
}

bool export_folded(FILE *stream, const struct ledger *ledger, unsigned states)
{
    scoped(pool_free) struct pool lines = { 0 };
    scoped_ranking struct ranking ranking = { 0 };
    scoped_text struct text line = { 0 };
    array_each (shard, &ledger->shards)
        shard_each_count (counted, shard) {
            if (!is_shown(shard, counted, states))
                continue;
            text_cut(&line, 0);
            /* A line that starts with # is a comment. */
            text_add(&line, "%s", *shard->thread->name == '#' ? "_" : "");
            add_name(&line, *shard->thread->name ? shard->thread->name : "[unnamed]");
            if (!add_stack(&line, &ledger->trace->stacks, counted->stack))
                return false;
            ranking_add(&ranking, pool_string(&lines, line.data), 0, NULL, (double)counted->count);
        }
    if (!ranking_finish(&ranking) || lines.exhausted)
        return false;
    array_each (entry, &ranking.entries)
        fprintf(stream, "%s %.0f\n", entry->name, entry->weight);
    return true;
}
