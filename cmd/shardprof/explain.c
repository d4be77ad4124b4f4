#include "shardprof/explain.h"

#include "analysis/explanation.h"
#include "base/name.h"
#include "common/command.h"
#include "rules/rules.h"
#include "shardprof/print.h"

#include <ctype.h>

#define STACKS_FOR_A_RULE 3
#define UNMATCHED_SHOWN 5
#define STACKS_IN_JSON 100
#define FRAMES_IN_A_LINE 4
/* Of a deep stack, the root's end matters most: that is where the loop and the tasks are. */
#define LEAF_FRAMES_SHOWN 6
#define ROOT_FRAMES_SHOWN 14
/* A name that is cut here, with a star, is still a pattern that matches and fits on a line of a description. */
#define PATTERN_BYTES 150

static const char *section_of(const struct frame_rule *rule)
{
    return rule->purpose == PURPOSE_WORK ? "work" : "polling";
}

static double share_of(const struct explanation *explanation, const struct frame_rule *rule)
{
    double percent = 0;
    array_each (stack, &explanation->stacks)
        percent += stack->rule == rule ? stack->percent : 0;
    return percent;
}

static void print_matched(const struct explained_stack *stack)
{
    scoped_text struct text line = { 0 };
    for (size_t i = 0; i < stack->frames.count; i++) {
        const char *function = stack->frames.items[i];
        if (i < FRAMES_IN_A_LINE || function == stack->matched) {
            text_join(&line, " <- ", "%s", i > FRAMES_IN_A_LINE ? "... <- " : "");
            name_add_short(&line, function);
        }
        if (function == stack->matched)
            break;
    }
    print_line("      %5.1f%%  %-7s  %s", stack->percent, state_name(stack->state), text_string(&line));
}

static void print_unmatched(const struct explained_stack *stack)
{
    print_line("      %5.1f%%  %s%s", stack->percent, state_name(stack->state),
               stack->truncated ? ", and truncated: try a larger --stack-size" : "");
    for (size_t i = 0; i < stack->frames.count; i++) {
        const char *function = stack->frames.items[i];
        if (i < LEAF_FRAMES_SHOWN || i + ROOT_FRAMES_SHOWN >= stack->frames.count)
            print_line("              %.*s%s", PATTERN_BYTES, function, strlen(function) > PATTERN_BYTES ? "*" : "");
        else if (i == LEAF_FRAMES_SHOWN)
            print_line("              ...");
    }
}

/* `rule` may be NULL, for the stacks that match none. */
static void print_stacks(const struct explanation *explanation, const struct frame_rule *rule)
{
    size_t shown = 0;
    array_each (stack, &explanation->stacks)
        if (stack->rule == rule && stack->percent >= VISIBLE_PERCENT &&
            shown++ < (rule ? STACKS_FOR_A_RULE : UNMATCHED_SHOWN))
            (rule ? print_matched : print_unmatched)(stack);
}

static void print_shard(const struct ledger *ledger, const struct shard_ledger *shard, struct map *used)
{
    scoped(explanation_free) struct explanation explanation = { 0 };
    scoped(pool_free) struct pool strings = { 0 };
    scoped(map_free) struct map shown = { 0 };
    if (!explain_shard(ledger, shard, &explanation))
        remark("out of memory, so the explanation is cut short");
    const char *label = shard_label(shard, &strings);
    putchar('\n');
    print_line("%c%s, by rule%s:", toupper(*label), label + 1,
               shard->classes == ledger->sleeper_classes ? "; it sleeps when idle, so its polling counts as work" : "");
    array_each (stack, &explanation.stacks) {
        const struct frame_rule *rule = stack->rule;
        if (!rule || map_get(&shown, (uintptr_t)rule) != NO_INDEX)
            continue;
        map_put(&shown, (uintptr_t)rule, 0);
        map_put(used, (uintptr_t)rule, 0);
        print_line("  %5.1f%%  [%s] frame = %s  (%s)", share_of(&explanation, rule), section_of(rule), rule->pattern,
                   rule->origin ? rule->origin : "recorded");
        print_stacks(&explanation, rule);
    }
    print_line("  %5.1f%%  matched no rule", share_of(&explanation, NULL));
    print_stacks(&explanation, NULL);
}

/* Only those of the description's own file: one that it extends has many for code that this program never runs. */
static void print_unused(const struct runtime *runtime, const struct map *used)
{
    const char *first = runtime && runtime->frames.count ? runtime->frames.items[0].origin : NULL;
    const char *colon = first ? strrchr(first, ':') : NULL;
    scoped_text struct text lines = { 0 };
    if (!colon)
        return;
    const size_t length = (size_t)(colon - first) + 1;
    array_each (rule, &runtime->frames)
        if (rule->origin && strncmp(rule->origin, first, length) == 0 && map_get(used, (uintptr_t)rule) == NO_INDEX)
            text_join(&lines, ", ", "%s", rule->origin + length);
    if (lines.length) {
        putchar('\n');
        print_line("Rules of %.*s that classified no sample, by line: %s.", (int)length - 1, first, lines.data);
    }
}

void print_explanation(const struct ledger *ledger)
{
    scoped(map_free) struct map used = { 0 };
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled && shard->samples)
            print_shard(ledger, shard, &used);
    print_unused(ledger->runtime, &used);
}

static json_t *stack_json(const struct explained_stack *stack)
{
    const struct frame_rule *rule = stack->rule;
    return json_pack("{so ss so so so so sb so}", "percent", json_figure(stack->percent), "class",
                     state_name(stack->state), "rule", json_text(rule ? rule->pattern : NULL), "section",
                     json_text(rule ? section_of(rule) : NULL), "origin", json_text(rule ? rule->origin : NULL),
                     "matched", json_text(stack->matched), "truncated", stack->truncated, "frames",
                     json_strings(&stack->frames));
}

json_t *explanation_json(const struct ledger *ledger)
{
    json_t *shards = json_array();
    array_each (shard, &ledger->shards) {
        scoped(explanation_free) struct explanation explanation = { 0 };
        if (!shard->thread->profiled || !explain_shard(ledger, shard, &explanation))
            continue;
        json_t *stacks = json_array();
        size_t listed[2] = { 0 };
        array_each (stack, &explanation.stacks)
            if (listed[!stack->rule]++ < STACKS_IN_JSON)
                json_array_append_new(stacks, stack_json(stack));
        json_array_append_new(shards, json_pack("{so so so so}", "shard", json_from(shard->thread->shard, 0), "tid",
                                                json_from(shard->thread->tid, 1), "unmatched",
                                                json_figure(share_of(&explanation, NULL)), "stacks", stacks));
    }
    return shards;
}
