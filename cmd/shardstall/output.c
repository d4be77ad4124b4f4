#include "shardstall/output.h"

#include "base/name.h"
#include "rules/report.h"

#include <inttypes.h>

#define FUNCTIONS_IN_A_LINE 4
#define GROUPS_AS_FINDINGS 3
#define NAMES_ADVICE "add -e BINARY, or -n NAME on the node, for functions and lines"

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

static void add_deepest_functions(struct text *line, const struct stacks *stacks, uint32_t stack)
{
    size_t shown = 0;
    for (struct walk walk = walk_begin(stacks, stack); shown < FUNCTIONS_IN_A_LINE && walk_next(&walk);) {
        if (walk_inlined(&walk))
            continue;
        text_add(line, shown++ ? " <- " : ": ");
        name_add_short(line, walk.frame->function);
    }
}

void print_stall(const struct stacks *stacks, const struct stall_set *stall, uint32_t stack)
{
    scoped_text struct text line = { 0 };
    text_add(&line, "%5" PRIu64 " ms", stall->max_ms);
    if (stall->shard >= 0)
        text_add(&line, " on shard %d", stall->shard);
    text_add(&line, "%s%s", *stall->group ? " in " : "", stall->group);
    add_deepest_functions(&line, stacks, stack);
    print_line("%s", text_string(&line));
    fflush(stdout);
}

static void describe_group(struct text *line, const struct stall_group *group)
{
    text_add(line, "%" PRIu64 " ms in %" PRIu64 " stall%s, the longest %" PRIu64 " ms", group->total_ms, group->count,
             plural(group->count), group->max_ms);
    array_each (shard, &group->shards)
        text_add(line, shard == group->shards.items ? "; shard%s %d" : ",%.0s%d", plural(group->shards.count), *shard);
    array_each (name, &group->scheduling_groups)
        text_add(line, name == group->scheduling_groups.items ? "; in %s" : ", %s", *name);
}

static void print_group(const struct style *style, const struct stall_log *log, const struct stall_group *group)
{
    scoped_text struct text line = { 0 };
    describe_group(&line, group);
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
        puts("\nnext: " NAMES_ADVICE);
}

static const char *deepest_user_function(const struct stacks *stacks, uint32_t stack)
{
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);)
        if (!walk.kernel && !walk_inlined(&walk))
            return walk.frame->function;
    return NULL;
}

int add_group_findings(const struct style *style, const stall_group_array *groups, sk_report *report, sk_error *error)
{
    const struct stacks *stacks = &report->window->trace->stacks;
    struct findings *findings = &report->findings;
    for (size_t i = 0; i < groups->count && i < GROUPS_AS_FINDINGS; i++) {
        const struct stall_group *group = &groups->items[i];
        scoped_text struct text message = { 0 };
        describe_group(&message, group);
        add_deepest_functions(&message, stacks, group->stack);
        struct finding *finding = findings_add(
            findings, (struct finding){ .id = "stalls",
                                        .severity = SK_WARNING,
                                        .shard = -1,
                                        .message = pool_string(&findings->strings, text_string(&message)),
                                        .advice = style->program ? "make that code yield" : NAMES_ADVICE });
        finding_add_text(finding, "function", deepest_user_function(stacks, group->stack));
    }
    return findings_finish(findings, error);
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
