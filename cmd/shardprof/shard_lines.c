#include "shardprof/shard_lines.h"

#include "analysis/callers.h"
#include "analysis/own_functions.h"
#include "base/name.h"
#include "output/summary.h"
#include "shardprof/print.h"

#define FUNCTIONS_ALWAYS_SHOWN 3
#define CALLERS_SHOWN 3
#define OTHERS_SHOWN 15

#define add_line(lines, about, ...) \
    (void)array_add(&(lines)->list, (struct shard_line){ pool_format(&(lines)->strings, __VA_ARGS__), about })

void shard_lines_free(struct shard_lines *lines)
{
    array_free(&lines->list);
    pool_free(&lines->strings);
}

size_t shard_lines_add_leaves(struct shard_lines *lines, const sk_report *report, const struct shard_ledger *shard,
                              size_t most)
{
    size_t shown = 0;
    array_each (function, &shard->functions) {
        if (!(report->shown_states >> function->state & 1) || shown == most ||
            function->percent < (shown < FUNCTIONS_ALWAYS_SHOWN ? VISIBLE_PERCENT : NOTABLE_PERCENT / 2))
            continue;
        shown++;
        scoped_text struct text name = { 0 };
        name_add_short(&name, function->function);
        add_line(lines, function->function, "  %5.1f%%  %-7s  %s%s%s", function->percent, state_name(function->state),
                 text_string(&name), *function->callers ? " <- " : "", function->callers);
    }
    return shown;
}

size_t shard_lines_add_functions(struct shard_lines *lines, const sk_report *report, const struct shard_ledger *shard,
                                 size_t most, double least_percent)
{
    scoped_array own_function_array functions = { 0 };
    /* Stalls are a small part of the time, and all of interest. */
    const double least = report->ledger->shows_stalls ? VISIBLE_PERCENT : least_percent;
    size_t shown = 0;
    if (!own_functions(report->ledger, shard, report->shown_states, &functions))
        add_line(lines, NULL, "  out of memory, so the functions are cut short");
    array_each (function, &functions) {
        if (function->passes_on || function->total < least || shown == most)
            continue;
        if (!shown++)
            add_line(lines, NULL, "   TOTAL    SELF");
        scoped_text struct text chain = { 0 };
        const struct own_function *link = function;
        for (unsigned i = 0; link && i <= CALLERS_SHOWN; i++, link = own_function_named(&functions, link->caller)) {
            text_join(&chain, " <- ", "%s", "");
            name_add_short(&chain, link->function);
        }
        add_line(lines, function->function, "  %5.1f%%  %5.1f%%  %s", function->total, function->self,
                 text_string(&chain));
    }
    return shown;
}

static void add_overheads(struct shard_lines *lines, const struct shard_ledger *shard)
{
    const char *title = "  overheads:  ";
    for (enum overhead kind = OVERHEAD_EXCEPTIONS; kind < OVERHEAD_COUNT; kind++) {
        const struct overhead_share *share = &shard->overheads[kind];
        if (share->percent < NOTABLE_PERCENT)
            continue;
        add_line(lines, NULL, "%s %5.1f%%  %s%s%s", title, share->percent, overhead_names[kind],
                 !share->stack                                ? ""
                 : share->caller_percent < share->percent / 2 ? ", some in "
                                                              : ", most in ",
                 share->stack ? share->stack : "");
        title = "              ";
    }
}

static void add_kernel_and_blocks(struct shard_lines *lines, const struct shard_ledger *shard)
{
    scoped_text struct text line = { 0 };
    array_each (share, &shard->kernel)
        if (share->percent >= NOTABLE_PERCENT) {
            text_cut(&line, 0);
            describe_kernel_share(&line, share);
            add_line(lines, NULL, "%s %5.1f%%  %s", share == shard->kernel.items ? "  kernel time:" : "              ",
                     share->percent, text_string(&line));
        }
    array_each (block, &shard->blocks)
        if (block->percent >= NOTABLE_PERCENT) {
            text_cut(&line, 0);
            describe_block(&line, block);
            add_line(lines, NULL, "%s %5.1f%%  %s", block == shard->blocks.items ? "  blocked:    " : "              ",
                     block->percent, text_string(&line));
        }
}

void shard_lines_add_causes(struct shard_lines *lines, const struct ledger *ledger, const struct shard_ledger *shard)
{
    if (!ledger->trace->event)
        add_kernel_and_blocks(lines, shard);
    if (!ledger->shows_stalls)
        add_overheads(lines, shard);
}

void shard_lines_add_shares(struct shard_lines *lines, const struct ledger *ledger, const struct shard_ledger *shard)
{
    scoped_text struct text activities = { 0 };
    scoped_text struct text groups = { 0 };
    array_each (rate, &shard->io)
        if (rate->operations_per_second >= 1 && !isnan(rate->queue_ms + rate->disk_ms + rate->bytes_per_second))
            add_line(lines, NULL, "  disk, %s: %.0f requests and %.1f MB a second; %.2f ms queued, %.2f ms in the disk",
                     rate->class, rate->operations_per_second, rate->bytes_per_second / 1e6, rate->queue_ms,
                     rate->disk_ms);
    array_each (share, &shard->activities)
        if (!ledger->trace->event && share->percent >= NOTABLE_PERCENT / 2 && activities_tell_much(&shard->activities))
            text_join(&activities, ", ", "%s %.1f%%", share->name, share->percent);
    array_each (group, &shard->groups)
        if (group->running >= VISIBLE_PERCENT)
            text_join(&groups, ", ", "%s %.1f%%", group->name, group->running);
    if (activities.length)
        add_line(lines, NULL, "  by activity: %s", text_string(&activities));
    if (groups.length)
        add_line(lines, NULL, "  by scheduling group: %s", text_string(&groups));
}

void shard_lines_add_others(struct shard_lines *lines, const struct ledger *ledger, double least_percent)
{
    array_each (other, &ledger->others)
        if (other < ledger->others.items + OTHERS_SHOWN && other->tasks.percent >= least_percent)
            add_line(lines, NULL, "  %5.1f%%  CPU %d  %s (pid %d%s)", other->tasks.percent, other->cpu,
                     other->tasks.name, other->tasks.pid, other->tasks.processes > 1 ? " and others" : "");
}
