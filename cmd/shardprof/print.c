#include "shardprof/print.h"

#include "analysis/call_tree.h"
#include "base/number.h"
#include "common/command.h"
#include "common/findings.h"
#include "common/wrap.h"
#include "output/summary.h"
#include "shardprof/ledger_table.h"
#include "shardprof/shard_lines.h"

#include <ctype.h>
#include <inttypes.h>

#define HANGING_INDENT 4
#define PLAIN_THREADS_SHOWN 3

static bool has_shards(const struct ledger *ledger)
{
    return ledger->shards.count && ledger->shards.items[0].thread->shard >= 0;
}

static void print_heading(const struct ledger *ledger, const char *source)
{
    const struct window *window = ledger->window;
    scoped_text struct text line = { 0 };
    text_add(&line, "%s", window->trace->pid || !source ? window->trace->name : source);
    if (window->trace->pid)
        text_add(&line, " (pid %d", window->trace->pid);
    if (!ledger->shards.count && window->trace->counts_only) {
        print_line("%s, by its log alone", text_string(&line));
        return;
    }
    if (window->trace->ns_pid != window->trace->pid)
        text_add(&line, ", %d in its container", window->trace->ns_pid);
    text_add(&line, "%s, %zu %s%s", window->trace->pid ? ")" : "", ledger->shards.count,
             has_shards(ledger)         ? "shard"
             : ledger_has_pools(ledger) ? "row"
                                        : "busy thread",
             plural(ledger->shards.count));
    if (window->trace->is_instant)
        text_add(&line, "; one scrape, so only its gauges are judged");
    else if (window_is_timed(window))
        text_add(&line, ", %.1f s", window_seconds(window));
    else if (window->trace->event)
        text_add(&line, "; figures are shares of each thread's %s%s", window->trace->frequency_hz ? "samples of " : "",
                 window->trace->event);
    else
        text_add(&line, "; figures are shares of each thread's %s, not of time",
                 ledger->sample_weight > 1 ? "weight" : "samples");
    if (window->trace->frequency_hz && window_is_timed(window))
        text_add(&line, " at %u Hz", window->trace->frequency_hz);
    if (!isnan(window->trace->own_cost.largest_shard_percent))
        text_add(&line, "; it cost the %s at most %.1f%% of their time", has_shards(ledger) ? "shards" : "threads",
                 ceil(window->trace->own_cost.largest_shard_percent * 10) / 10);
    /* A report that was made slowly, or of a part of a recording, has a mean over much more than its window. */
    if (window->trace->own_cost.seconds > window_seconds(window) + 2)
        text_add(&line, " over %.0f s", window->trace->own_cost.seconds);
    if (window->trace->only_metrics)
        text_add(&line, "%s", window->trace->is_instant ? "" : " between two scrapes");
    else if (window->endpoint)
        text_add(&line, "; metrics from %s", window->endpoint);
    print_wrapped(0, 0, text_string(&line));
}

static void print_shard_lines(struct shard_lines *lines)
{
    array_each (line, &lines->list)
        print_wrapped(0, HANGING_INDENT, line->text);
    lines->list.count = 0;
}

static void print_stalls(const struct shard_ledger *shard)
{
    const struct stall *longest = longest_stall(shard);
    scoped_text struct text line = { 0 };
    if (!longest)
        return;
    text_add(&line, "  stalls: %zu, the longest %.1f ms (%s%s%s)%s%s", shard->stalls.count, longest->length_ms,
             stall_cause_name(longest->cause), longest->culprit.name ? ", by " : "",
             longest->culprit.name ? longest->culprit.name : "", longest->stack ? ": " : "",
             longest->stack ? longest->stack : "");
    drop_callers(&line, output_columns());
    print_wrapped(0, HANGING_INDENT, text_string(&line));
    text_cut(&line, 0);
    if (longest->kernel_stack) {
        text_add(&line, "  in the kernel: %s", longest->kernel_stack);
        print_wrapped(0, HANGING_INDENT, text_string(&line));
    }
}

static void print_tree(const sk_report *report, const struct shard_ledger *shard, enum tree_kind kind,
                       const char *pattern)
{
    static const char *const titles[] = {
        [TREE_CALLEES] = "callees", [TREE_CALLERS] = "callers", [TREE_LINES] = "source lines"
    };
    scoped_array tree_array tree = { 0 };
    if (!call_tree(report->ledger, shard, kind, *pattern ? pattern : NULL, report->shown_states, NOTABLE_PERCENT / 2,
                   &tree))
        remark("out of memory, so the tree is cut short");
    print_line("  %s%s%s:%s", titles[kind], *pattern ? " of " : "", pattern,
               tree.count ? "" : " none with 0.5% or more");
    array_each (node, &tree) {
        scoped_text struct text line = { 0 };
        text_add(&line, "  %5.1f%%  %*s", node->percent, (int)least_of(node->depth, output_columns() / 3), "");
        add_fitted_chain(&line, node->function, "", output_columns());
        if (kind == TREE_LINES)
            text_add(&line, node->line ? "  %s:%u" : "  (no line information)", node->file, node->line);
        print_wrapped(0, HANGING_INDENT, text_string(&line));
    }
}

static void print_functions(const sk_report *report, const struct shard_ledger *shard,
                            const struct print_options *options, struct pool *strings)
{
    const bool with_polling = report->shown_states >> STATE_POLLING & 1;
    const char *label = shard_label(shard, strings);
    if (!shard->thread->sampled && !shard->blocks.count)
        return;
    putchar('\n');
    scoped_text struct text heading = { 0 };
    text_add(&heading, "%c%s", toupper(*label), label + 1);
    if (report->ledger->shows_stalls)
        text_add(&heading, ", within its stalls");
    else if (report->ledger->sample_weight <= 1)
        text_add(&heading, ", %" PRIu64 " sample%s", shard->samples, plural(shard->samples));
    if (!report->ledger->shows_stalls && !with_polling && !shard->never_spins && shard->method != METHOD_COUNTERS &&
        shard->method != METHOD_BLIND)
        text_add(&heading, ", polling left out");
    print_line("%s:", text_string(&heading));
    scoped(shard_lines_free) struct shard_lines lines = { .columns = output_columns() };
    if (!(options->leaves ? shard_lines_add_leaves(&lines, report, shard, TREE_ROWS)
                          : shard_lines_add_functions(&lines, report, shard, TREE_ROWS)))
        print_line("  %s", report->ledger->shows_stalls && !shard->has_heartbeat ? "n/a: it has no heartbeat"
                                                                                 : "nothing to speak of");
    shard_lines_add_causes(&lines, report->ledger, shard);
    print_shard_lines(&lines);
    print_stalls(shard);
    shard_lines_add_shares(&lines, report->ledger, shard);
    print_shard_lines(&lines);
    if (options->callers)
        print_tree(report, shard, TREE_CALLERS, options->callers);
    if (options->callees)
        print_tree(report, shard, TREE_CALLEES, options->callees);
    if (options->lines)
        print_tree(report, shard, TREE_LINES, "");
}

static void print_others(const struct ledger *ledger)
{
    if (hwloc_bitmap_iszero(ledger->trace->watched_cpus))
        return;
    printf("\nAlso on those CPUs:%s\n", ledger->others.count ? "" : " nothing.");
    scoped(shard_lines_free) struct shard_lines lines = { .columns = output_columns() };
    shard_lines_add_others(&lines, ledger, 0);
    print_shard_lines(&lines);
}

static void print_lines(struct pool *lines)
{
    array_each (line, &lines->entries)
        print_wrapped(0, 0, line->bytes);
    pool_free(lines);
}

void print_report(const sk_report *report, const struct print_options *options)
{
    const struct ledger *ledger = report->ledger;
    scoped(pool_free) struct pool strings = { 0 };
    scoped(pool_free) struct pool summary = { 0 };
    print_heading(ledger, options->source);
    describe_requests(ledger, &summary);
    print_lines(&summary);
    putchar('\n');
    print_findings(&report->findings, options->all);
    describe_verdict(report, &summary);
    describe_activities(ledger, &summary);
    if (report->findings.list.count || summary.entries.count) {
        print_lines(&summary);
        putchar('\n');
    }
    if (ledger->shards.count || !ledger->trace->counts_only)
        print_ledger(report, options);
    const struct shard_ledger *hottest = ledger_hottest(ledger, true);
    array_each (shard, &ledger->shards)
        if (options->has_only_shard
                ? shard->thread->shard == options->only_shard
                : shard->thread->profiled &&
                      (options->chosen ||
                       (!hottest && (has_shards(ledger) || shard < ledger->shards.items + PLAIN_THREADS_SHOWN)) ||
                       (ledger->trace->whole_tree && !has_shards(ledger) &&
                        shard < ledger->shards.items + PLAIN_THREADS_SHOWN) ||
                       shard == hottest || (ledger->shows_stalls && shard->counts_length) ||
                       may_be_hotter(shard, hottest) || is_in_trouble(report, shard)))
            print_functions(report, shard, options, &strings);
    if (options->others)
        print_others(ledger);
    if (ledger->window->events[EVENT_SAMPLE].count || ledger->trace->kernel_hidden)
        putchar('\n');
    describe_caveats(ledger, &summary);
    print_lines(&summary);
    if (!options->source && !options->brief && !ledger->trace->whole_tree && !options->chosen && hottest &&
        hottest->thread->shard >= 0 && !report->findings.list.count)
        print_line("next: shardprof -p %d -s SHARD shows any shard's functions", ledger->trace->pid);
}
