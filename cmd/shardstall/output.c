#include "shardstall/output.h"

#include "base/name.h"

#include <inttypes.h>

#define FUNCTIONS_IN_A_LINE 4

void show_location(const struct style *style, const struct stacks *stacks, uint32_t index, json_t *frames)
{
    const struct location *location = &stacks->locations.items[index];
    const char *module = stacks->modules.items[location->module].path;
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, location->offset);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct source_frame *frame = &stacks->frames.items[location->first_frame + i];
        const bool inlined = i + 1 < location->frame_count;
        const char *owner = *module                                       ? module
                            : after_prefix(frame->function, LIBRARY_MARK) ? LIBRARY_MARK
                                                                          : style->program;
        scoped_text struct text name = { 0 };
        if (frames) {
            json_array_append_new(frames, json_pack("{ss so so so so sb}", "address", address, "module",
                                                    json_text(owner), "function",
                                                    json_text(location->unnamed && !inlined ? NULL : frame->function),
                                                    "file", json_text(*frame->file ? frame->file : NULL), "line",
                                                    json_from(frame->line, 1), "inlined", inlined));
            continue;
        }
        if (!style->full_names)
            name_add_short(&name, frame->function);
        const char *function = style->full_names ? frame->function : text_string(&name);
        const char *mark = inlined ? " (inlined)" : "";
        if (frame->line)
            print_line("    %-11s %s at %s:%u%s", i ? "" : address, function, frame->file, frame->line, mark);
        else if (location->unnamed && !inlined)
            print_line("    %s", frame->function);
        else
            print_line("    %-11s %s%s", i ? "" : address, function, mark);
    }
}

void print_stall(const struct stacks *stacks, const struct stall_set *stall, uint32_t stack)
{
    scoped_text struct text line = { 0 };
    text_add(&line, "%5" PRIu64 " ms", stall->max_ms);
    if (stall->shard >= 0)
        text_add(&line, " on shard %d", stall->shard);
    text_add(&line, "%s%s", *stall->group ? " in " : "", stall->group);
    size_t shown = 0;
    for (struct walk walk = walk_begin(stacks, stack); shown < FUNCTIONS_IN_A_LINE && walk_next(&walk);) {
        if (walk_inlined(&walk))
            continue;
        text_add(&line, shown++ ? " <- " : ": ");
        name_add_short(&line, walk.frame->function);
    }
    print_line("%s", text_string(&line));
    fflush(stdout);
}

static void print_group(const struct style *style, const struct stall_log *log, const struct stall_group *group)
{
    scoped_text struct text line = { 0 };
    text_add(&line, "%" PRIu64 " ms in %" PRIu64 " stall%s, the longest %" PRIu64 " ms", group->total_ms, group->count,
             plural(group->count), group->max_ms);
    array_each (shard, &group->shards)
        text_add(&line, shard == group->shards.items ? "; shard%s %d" : ",%.0s%d", plural(group->shards.count), *shard);
    array_each (name, &group->scheduling_groups)
        text_add(&line, name == group->scheduling_groups.items ? "; in %s" : ", %s", *name);
    putchar('\n');
    print_line("%s", text_string(&line));
    const struct stack *stack = stacks_get(&log->stacks, group->stack);
    for (uint32_t i = 0; i < stack->depth; i++)
        show_location(style, &log->stacks, stack->locations[i], NULL);
    if (!stack->depth)
        puts("    (the log has no trace)");
}

void print_groups(const struct style *style, const struct stall_log *log, const stall_group_array *groups, size_t most)
{
    if (log->reports)
        printf("%s%" PRIu64 " stall%s, at least %" PRIu64 " ms in all, from %" PRIu64 " report%s.\n",
               log->suppressed || log->journal_gaps || log->cut_files ? "At least " : "", log->stalls,
               plural(log->stalls), log->total_ms, log->reports, plural(log->reports));
    else
        puts("No stalls are reported.");
    if (log->suppressed)
        printf("The reactor's rate limit suppressed %" PRIu64 " more report%s.\n", log->suppressed,
               plural(log->suppressed));
    if (log->journal_gaps)
        printf("journald dropped %" PRIu64 " line%s, which may have held more.\n", log->journal_gaps,
               plural(log->journal_gaps));
    if (log->cut_files)
        printf("%" PRIu64 " gzip file%s ended early, and may have held more.\n", log->cut_files,
               plural(log->cut_files));
    for (size_t i = 0; i < groups->count && i < most; i++)
        print_group(style, log, &groups->items[i]);
    if (groups->count > most)
        printf("\nAnd %zu smaller groups; --top shows more.\n", groups->count - most);
    if (groups->count && !style->program)
        puts("\nnext: add -e BINARY, or -n NAME on the node, for functions and lines");
}

json_t *groups_json(const struct style *style, const struct stall_log *log, const stall_group_array *groups)
{
    json_t *list = json_array();
    array_each (group, groups) {
        const struct stack *stack = stacks_get(&log->stacks, group->stack);
        json_t *shards = json_array();
        json_t *frames = json_array();
        array_each (shard, &group->shards)
            json_array_append_new(shards, json_integer(*shard));
        for (uint32_t i = 0; frames && i < stack->depth; i++)
            show_location(style, &log->stacks, stack->locations[i], frames);
        json_array_append_new(list, json_pack("{sI sI sI so so so}", "count", (json_int_t)group->count, "total_ms",
                                              (json_int_t)group->total_ms, "max_ms", (json_int_t)group->max_ms,
                                              "shards", shards, "scheduling_groups",
                                              json_strings(&group->scheduling_groups), "frames", frames));
    }
    return json_pack("{si sI sI sI sI sI sI so}", "schema", JSON_SCHEMA, "reports", (json_int_t)log->reports, "stalls",
                     (json_int_t)log->stalls, "total_ms", (json_int_t)log->total_ms, "suppressed",
                     (json_int_t)log->suppressed, "journal_dropped", (json_int_t)log->journal_gaps, "cut_files",
                     (json_int_t)log->cut_files, "groups", list);
}
