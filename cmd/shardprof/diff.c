/* shardprof diff: two profiles, or two sets of shards in one. */
#include "shardprof/request.h"

#include "analysis/comparison.h"
#include "base/name.h"
#include "common/table.h"
#include "output/comparison_json.h"
#include "output/summary.h"

#include <inttypes.h>

#define FUNCTIONS_SHOWN 20
#define NOTABLE_POINTS 0.5

static void add_row(struct table *table, double a, double b, double noise, const char *class, const char *what)
{
    table_figure(table, a, 1);
    table_figure(table, b, 1);
    table_cell(table, isnan(a - b) ? "n/a" : "%+.1f", a - b);
    table_figure(table, noise, 1);
    table_cell(table, "%s", class);
    table_cell(table, "%s", what);
}

static void add_totals(struct table *table, const struct comparison *comparison, bool timed)
{
    if (timed)
        add_row(table, comparison->load[0], comparison->load[1], comparison->load_noise, "load", "");
    if (!isnan(comparison->stalls[0]) || !isnan(comparison->stalls[1])) {
        add_row(table, comparison->stalls[0], comparison->stalls[1], NAN, "stalls", "(how many)");
        add_row(table, comparison->p99_ms[0], comparison->p99_ms[1], NAN, "delay", "(p99, in ms)");
    }
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (fmax(comparison->time[0][state], comparison->time[1][state]) >= NOTABLE_POINTS)
            add_row(table, comparison->time[0][state], comparison->time[1][state], comparison->time_noise[state],
                    state_name(state), "(all)");
}

static void add_functions(struct table *table, const struct comparison *comparison)
{
    size_t shown = 0;
    array_each (row, &comparison->functions) {
        if (!is_significant(row->percent[0], row->percent[1], row->noise) || shown++ >= FUNCTIONS_SHOWN)
            continue;
        scoped_text struct text name = { 0 };
        name_add_short(&name, row->function);
        text_add(&name, "%s%s", *row->callers ? " <- " : "", row->callers);
        add_row(table, row->percent[0], row->percent[1], row->noise, state_name(row->state), text_string(&name));
    }
}

static const char *conclusion(const struct comparison *comparison)
{
    if (comparison_functions_differ(comparison))
        return "Functions that differ by no more than the noise are left out.";
    return comparison_states_differ(comparison)
               ? "No function differs by more than the noise, but the load or a class does."
               : "No function differs by more than the noise, nor does a class: no differences.";
}

static void print_requests(const struct comparison *comparison, size_t side, const char *title)
{
    scoped_text struct text text = { 0 };
    text_add_requests(&text, comparison->requests[side]);
    if (!comparison->requests[0]->lack || !comparison->requests[1]->lack)
        print_line("%s: %s.", title, comparison->requests[side]->lack ? "n/a" : text_string(&text));
}

static void print_comparison(const struct comparison *comparison, const char *const labels[SIDES], bool timed)
{
    struct table table = { 0 };
    for (size_t side = 0; side < SIDES; side++)
        print_line("%c: %s%s", "AB"[side], labels[side], comparison -> shard_count[side] > 1 ? ", as a mean" : "");
    const bool is_one_window = comparison->requests[0] == comparison->requests[1];
    print_requests(comparison, 0, is_one_window ? "Requests, on all shards" : "Requests of A");
    if (!is_one_window)
        print_requests(comparison, 1, "Requests of B");
    printf("Figures are shares of a shard's %s.\n", timed ? "time" : "samples");
    printf("NOISE is the most that chance explains, with %" PRIu64 " and %" PRIu64 " samples.\n\n",
           comparison->samples[0], comparison->samples[1]);
    table_columns(&table, "A B A-B NOISE <CLASS <FUNCTION");
    add_totals(&table, comparison, timed);
    add_functions(&table, comparison);
    table_print(&table);
    printf("\n%s\n", conclusion(comparison));
}

static int compare_reports(const struct request *request, sk_report *const reports[SIDES], hwloc_bitmap_t sets[SIDES])
{
    sk_error error;
    scoped(pool_free) struct pool strings = { 0 };
    scoped(comparison_free) struct comparison comparison = { 0 };
    if (!reports[1] &&
        split_shards(reports[0]->ledger, request->selection.profile.shards, request->against, sets, &error) < 0)
        return trouble("%s", error.message);
    const struct side sides[SIDES] = { { reports[0]->ledger, sets[0] },
                                       { reports[reports[1] != NULL]->ledger, sets[1] } };
    const char *labels[SIDES];
    for (size_t side = 0; side < SIDES; side++) {
        scoped_text struct text list = { 0 };
        if (reports[1] && request->times.count)
            text_add_window(&list, reports[side]->window);
        labels[side] = list.length ? pool_string(&strings, list.data)
                       : reports[1]
                           ? request->operands[side]
                           : pool_format(&strings, "shard%s %s", plural((uint64_t)hwloc_bitmap_weight(sets[side])),
                                         cpus_format(&list, sets[side], CPUS_KERNEL));
    }
    if (compare_sides(sides, request->states ? request->states : reports[0]->shown_states, &comparison, &error) < 0)
        return trouble("%s", error.message);
    for (size_t side = 0; side < SIDES; side++)
        if (comparison.period[side] > 1)
            remark("the counts of %s look like perf's periods, so its noise is that of about %.0f samples; to be sure, "
                   "fold it with a count of 1 for each sample",
                   labels[side], (double)comparison.samples[side] / comparison.period[side]);
    if (request->selection.json)
        return command_finish(print_json(comparison_json(&comparison, labels)));
    print_comparison(&comparison, labels, window_is_timed(reports[0]->window));
    return command_finish(EXIT_DONE);
}

static int run_diff(struct request *request)
{
    const size_t operands = (size_t)request->operand_count;
    const size_t count = operands > request->times.count ? operands : request->times.count;
    if (!operands || count > SIDES || (count == SIDES && request->against))
        return trouble("diff takes two files, a folder with --at twice, or one with -s SHARD --against others; see "
                       "'shardprof diff --help'");
    raise_file_limit();
    memory_limit_enforce();
    sk_report *reports[SIDES] = { NULL };
    hwloc_bitmap_t sets[SIDES] = { NULL };
    int status = EXIT_DONE;
    for (size_t i = 0; i < count && status == EXIT_DONE; i++) {
        const char *path = request->operands[i % operands];
        reports[i] = read_operand(request, path,
                                  request->times.count ? request->times.items[i % request->times.count] : NULL, NULL);
        if (!reports[i])
            status = EXIT_TROUBLE;
        else if (reports[i]->window->trace->incomplete)
            remark("%s is incomplete", path);
        if (reports[i] && reports[i]->window->trace->reopened_by)
            print_remarks(reports[i]);
        if (reports[i])
            apply_view(request, reports[i]);
    }
    if (status == EXIT_DONE && operands == 1 && reports[0] && reports[1] &&
        window_start_ms(reports[0]->window) == window_start_ms(reports[1]->window))
        status = trouble("both times are in one incident; give one that is outside it");
    if (status == EXIT_DONE && reports[0])
        status = compare_reports(request, reports, sets);
    for (size_t side = 0; side < SIDES; side++) {
        sk_report_free(reports[side]);
        hwloc_bitmap_free(sets[side]);
    }
    return status;
}

// clang-format off
static const struct command_option options[] = {
    PART_OPTIONS,
    { 0, "against", "LIST|others", INTO(TEXT, against), "the shards to compare those of -s with (default others)" },
    HEADING("Output"), JSON_OPTION, CLASS_OPTIONS, SYMBOL_OPTIONS, HEADING("General"), RUNTIME_OPTION, LAST_OPTIONS,
};
// clang-format on

const struct command diff_form = {
    .name = "shardprof diff",
    .word = "diff",
    .usage = "shardprof diff [OPTION]... FILE|DIR [FILE]",
    .summary = "Compare two profiles, two times, or a shard and its peers.",
    .examples = "  shardprof diff slow.shardprof fast.shardprof  # two profiles\n"
                "  shardprof diff run.shardprof -s 3             # shard 3 and the others\n"
                "  shardprof diff DIR --at 03:12 --at 02:00      # two times in a folder\n",
    .options = options,
    .run = run_diff,
};
