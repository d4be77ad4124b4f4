#include "shardprof/print.h"

#include "base/clock.h"
#include "base/name.h"
#include "base/number.h"
#include "common/command.h"
#include "common/findings.h"
#include "common/table.h"
#include "ledger/call_tree.h"
#include "ledger/callers.h"

#include <ctype.h>
#include <inttypes.h>

#define FUNCTIONS_SHOWN 10
#define FUNCTIONS_ALWAYS_SHOWN 3
#define OTHERS_SHOWN 15
#define PLAIN_THREADS_SHOWN 3

/* A share that is worth a sentence. */
#define NOTABLE_PERCENT 1.0

static bool has_shards(const struct ledger *ledger)
{
    return ledger->shards.count && ledger->shards.items[0].thread->shard >= 0;
}

static bool has_pools(const struct ledger *ledger)
{
    array_each (shard, &ledger->shards)
        if (shard->thread->members)
            return true;
    return false;
}

static void print_heading(const struct ledger *ledger, const char *source)
{
    const struct observation *observation = ledger->observation;
    scoped_text struct text line = { 0 };
    text_add(&line, "%s", observation->pid || !source ? observation->name : source);
    if (observation->pid)
        text_add(&line, " (pid %d", observation->pid);
    if (observation->ns_pid != observation->pid)
        text_add(&line, ", %d in its container", observation->ns_pid);
    text_add(&line, "%s, %zu %s%s", observation->pid ? ")" : "", ledger->shards.count,
             has_shards(ledger)  ? "shard"
             : has_pools(ledger) ? "row"
                                 : "busy thread",
             plural(ledger->shards.count));
    if (observation_is_timed(observation))
        text_add(&line, ", %.1f s", seconds_of(observation->end_ns - observation->start_ns));
    else if (observation->event)
        text_add(&line, "; figures are shares of each thread's %s%s", observation->frequency_hz ? "samples of " : "",
                 observation->event);
    else
        text_add(&line, "; figures are shares of each thread's samples, not of time");
    if (observation->frequency_hz && observation_is_timed(observation))
        text_add(&line, " at %u Hz", observation->frequency_hz);
    if (!isnan(observation->own_cost.largest_shard_percent))
        text_add(&line, "; it cost the %s at most %.1f%%", has_shards(ledger) ? "shards" : "threads",
                 ceil(observation->own_cost.largest_shard_percent * 10) / 10);
    if (observation->endpoint)
        text_add(&line, "; metrics from %s", observation->endpoint);
    print_line("%s", text_string(&line));
}

static bool state_is_shown(const struct ledger *ledger, enum state state)
{
    const bool always = state != STATE_UNKNOWN && state != STATE_THROTTLED && state != STATE_BLOCKED;
    array_each (shard, &ledger->shards)
        if (!ledger->observation->event && shard->thread->profiled &&
            shard->time[state] >= (always ? 0 : VISIBLE_PERCENT))
            return true;
    return false;
}

static bool is_among_hottest(const struct ledger *ledger, const struct shard_ledger *shard, size_t count)
{
    size_t hotter = 0;
    array_each (other, &ledger->shards)
        hotter += or_zero(other->most_load) > or_zero(shard->most_load) ||
                  (or_zero(other->most_load) == or_zero(shard->most_load) && other < shard);
    return hotter < count;
}

static void print_ledger(const struct ledger *ledger, size_t most_rows)
{
    const bool timed = observation_is_timed(ledger->observation);
    const bool sharded = has_shards(ledger);
    bool shown[STATE_COUNT];
    struct table table = { 0 };
    table_column(&table, sharded ? "SHARD" : "TID", ALIGN_RIGHT);
    if (!sharded || !timed)
        table_column(&table, "THREAD", ALIGN_LEFT);
    table_column(&table, timed ? "CPU" : "SAMPLES", ALIGN_RIGHT);
    if (timed && sharded)
        table_column(&table, "UTIL", ALIGN_RIGHT);
    if (timed)
        table_column(&table, "LOAD", ALIGN_RIGHT);
    for (enum state state = 0; state < STATE_COUNT; state++) {
        char heading[16] = "";
        for (size_t i = 0; state_name(state)[i]; i++)
            heading[i] = (char)toupper(state_name(state)[i]);
        shown[state] = state_is_shown(ledger, state);
        if (shown[state])
            table_column(&table, heading, ALIGN_RIGHT);
    }
    scoped_text struct text list = { 0 };
    array_each (shard, &ledger->shards) {
        const struct observed_thread *thread = shard->thread;
        if (most_rows && !is_among_hottest(ledger, shard, most_rows))
            continue;
        if (thread->members)
            table_cell(&table, "pool of %u", thread->members);
        else
            table_id(&table, sharded ? thread->shard : thread->tid);
        if (!sharded || !timed)
            table_cell(&table, "%s", thread->name);
        if (timed)
            table_cell(&table, "%s", cpus_format(&list, thread->cpus, CPUS_KERNEL));
        else
            table_id(&table, thread->profiled ? (int64_t)shard->samples : -1);
        if (timed && sharded)
            table_figure(&table, shard->utilization, 1);
        if (timed)
            table_figure(&table, shard->load, 1);
        for (enum state state = 0; state < STATE_COUNT; state++)
            if (shown[state] && thread->profiled)
                table_figure(&table, shard->time[state], 1);
            else if (shown[state])
                table_cell(&table, "%s", "");
    }
    table_print(&table);
}

static void print_verdict(const sk_report *report, struct pool *strings)
{
    const struct shard_ledger *hottest = ledger_hottest(report->ledger, true);
    const bool asked = report->options.flags & SK_PROFILE_HOTTEST;
    const bool pegged = hottest && hottest->load >= report->options.threshold;
    const bool quiet = !findings_reach(&report->findings, SK_WARNING);
    const struct shard_ledger *doubtful = NULL;
    array_each (shard, &report->ledger->shards)
        if (may_be_hotter(shard, hottest) && (!doubtful || shard->most_load > doubtful->most_load))
            doubtful = shard;
    print_findings(&report->findings);
    if (doubtful)
        print_line("Which is the hottest cannot be told: the load of %s was not measured, and may be up to %.0f%%.",
                   shard_label(doubtful, strings), doubtful->most_load);
    else if (hottest && !pegged && (asked || quiet))
        print_line("%s%s is the hottest%s, at %.0f%%, and is not pegged.", quiet ? "No warnings: " : "",
                   shard_label(hottest, strings),
                   hottest == ledger_hottest(report->ledger, false) ? "" : " of those profiled", hottest->load);
    else if (quiet && !report->findings.list.count)
        print_line("No findings%s.",
                   observation_is_timed(report->observation) ? "" : "; without times, load cannot be judged");
}

static void print_groups(const struct shard_ledger *shard)
{
    scoped_text struct text line = { 0 };
    array_each (group, &shard->groups)
        if (group->running >= VISIBLE_PERCENT)
            text_join(&line, ", ", "%s %.1f%%", group->name, group->running);
    if (line.length)
        print_line("  by scheduling group: %s", text_string(&line));
}

static void print_causes(const struct shard_ledger *shard)
{
    scoped_text struct text line = { 0 };
    array_each (share, &shard->kernel)
        if (share->percent >= NOTABLE_PERCENT) {
            text_cut(&line, 0);
            describe_kernel_share(&line, share);
            print_line("%s %5.1f%%  %s", share == shard->kernel.items ? "  kernel time:" : "              ",
                       share->percent, text_string(&line));
        }
    array_each (block, &shard->blocks)
        if (block->percent >= NOTABLE_PERCENT) {
            text_cut(&line, 0);
            describe_block(&line, block);
            print_line("%s %5.1f%%  %s", block == shard->blocks.items ? "  blocked:    " : "              ",
                       block->percent, text_string(&line));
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
        scoped_text struct text name = { 0 };
        name_add_short(&name, node->function);
        if (kind == TREE_LINES)
            text_add(&name, node->line ? "  %s:%u" : "  (no line information)", node->file, node->line);
        print_line("  %5.1f%%  %*s%s", node->percent, (int)node->depth, "", text_string(&name));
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
    print_line("%c%s, %" PRIu64 " sample%s%s:", toupper(*label), label + 1, shard->samples, plural(shard->samples),
               with_polling || shard->never_spins || shard->method == METHOD_COUNTERS || shard->method == METHOD_BLIND
                   ? ""
                   : ", polling left out");
    size_t shown = 0;
    array_each (function, &shard->functions) {
        if (!(report->shown_states >> function->state & 1) || shown == FUNCTIONS_SHOWN ||
            function->percent < (shown < FUNCTIONS_ALWAYS_SHOWN ? VISIBLE_PERCENT : NOTABLE_PERCENT / 2))
            continue;
        shown++;
        scoped_text struct text name = { 0 };
        name_add_short(&name, function->function);
        print_line("  %5.1f%%  %-7s  %s%s%s", function->percent, state_name(function->state), text_string(&name),
                   *function->callers ? " <- " : "", function->callers);
    }
    if (!shown)
        print_line("  nothing to speak of");
    if (!report->observation->event)
        print_causes(shard);
    print_groups(shard);
    if (options->callers)
        print_tree(report, shard, TREE_CALLERS, options->callers);
    if (options->callees)
        print_tree(report, shard, TREE_CALLEES, options->callees);
    if (options->lines)
        print_tree(report, shard, TREE_LINES, "");
}

static void print_others(const struct ledger *ledger)
{
    if (hwloc_bitmap_iszero(ledger->observation->watched_cpus))
        return;
    printf("\nAlso on those CPUs:%s\n", ledger->others.count ? "" : " nothing.");
    for (size_t i = 0; i < ledger->others.count && i < OTHERS_SHOWN; i++) {
        const struct other_work *other = &ledger->others.items[i];
        print_line("  %5.1f%%  CPU %d  %s (pid %d%s)", other->tasks.percent, other->cpu, other->tasks.name,
                   other->tasks.pid, other->tasks.processes > 1 ? " and others" : "");
    }
}

static void print_caveats(const struct ledger *ledger)
{
    const struct observation *observation = ledger->observation;
    if (ledger->method == METHOD_NONE && observation->tallies.count)
        print_line(
            "No polling rules apply: all user time counts as work and all kernel time as kernel. See --runtime.");
    if (ledger->method == METHOD_LEARNED)
        print_line("No rule matches these functions, so polling was learned from an idle shard, and agrees with the "
                   "busy counter.");
    if (ledger->method == METHOD_COUNTERS)
        print_line("%s, so the busy counter splits work from polling, and the hot functions include both.",
                   runtime_polls(ledger->runtime, POLLING_COUNTERS) ? "Empty and full polls run the same functions"
                                                                    : "No rule matches these functions");
    if (has_pools(ledger))
        print_line("A pool's figures are the mean of its threads. One far above that mean has a row of its own.");
    array_each (share, &ledger->unnamed_modules)
        if (share->percent >= 5 * NOTABLE_PERCENT && *share->module->build_id && *share->module->path == '/')
            print_line("%.0f%% of samples are in %s, build ID %s, which has no names; see --debug-file.",
                       share->percent, share->module->path, share->module->build_id);
    if (observation->kernel_hidden) {
        double most = 0;
        array_each (shard, &ledger->shards)
            most = shard->thread->profiled ? fmax(most, shard->hidden_system) : most;
        print_line(
            "System time, up to %.1f%% of a CPU, was not seen and counts as unknown: run as root to sample the kernel.",
            most);
    }
    if (ledger->truncated >= NOTABLE_PERCENT)
        print_line(
            "Truncated stacks end before the thread's first function; --stack-size raises the copy from %u bytes.",
            observation->stack_bytes);
    if (!isnan(ledger->lost))
        print_line("Samples: %.1f%% lost, %.1f%% truncated, %.1f%% unnamed.", ledger->lost, or_zero(ledger->truncated),
                   or_zero(ledger->unnamed));
    else if (!isnan(ledger->unnamed))
        print_line("Samples: %.1f%% unnamed.", ledger->unnamed);
}

/* Among a few shards, one with a warning is worth a look even if it is not the hottest. */
static bool in_trouble(const sk_report *report, const struct shard_ledger *shard)
{
    const size_t few_findings = 4;
    for (size_t i = 0; i < report->findings.list.count && i < few_findings; i++)
        if (report->findings.list.items[i].severity >= SK_WARNING &&
            report->findings.list.items[i].tid == shard->thread->tid)
            return true;
    return false;
}

void print_report(const sk_report *report, const struct print_options *options)
{
    const struct ledger *ledger = report->ledger;
    scoped(pool_free) struct pool strings = { 0 };
    print_heading(ledger, options->source);
    putchar('\n');
    print_ledger(ledger, options->most_rows);
    putchar('\n');
    print_verdict(report, &strings);
    const struct shard_ledger *hottest = ledger_hottest(ledger, true);
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled &&
            (options->chosen ||
             (!hottest && (has_shards(ledger) || shard < ledger->shards.items + PLAIN_THREADS_SHOWN)) ||
             (ledger->observation->whole_tree && !has_shards(ledger) &&
              shard < ledger->shards.items + PLAIN_THREADS_SHOWN) ||
             shard == hottest || may_be_hotter(shard, hottest) || in_trouble(report, shard)))
            print_functions(report, shard, options, &strings);
    if (options->others)
        print_others(ledger);
    if (ledger->observation->tallies.count || ledger->observation->kernel_hidden)
        putchar('\n');
    print_caveats(ledger);
    if (!options->source && !options->brief && !ledger->observation->whole_tree && !options->chosen && hottest &&
        hottest->thread->shard >= 0 && !report->findings.list.count)
        print_line("next: shardprof -p %d -s SHARD shows any shard's functions", ledger->observation->pid);
}
