#include "shardprof/top_table.h"

#include "base/cpus.h"
#include "base/number.h"
#include "shardprof/top_terminal.h"

#include <ctype.h>

/* From this width there is room for the states, beside half a minute of the strip. */
#define WIDE_COLUMNS 116
#define STATE_COLUMNS 8
#define CPU_COLUMNS 5
#define THREAD_COLUMNS 15

static const enum state wide_states[] = { STATE_WORK, STATE_KERNEL, STATE_POLLING, STATE_WAITING, STATE_BLOCKED };

const char *order_name(enum order order)
{
    static const char *const names[] = {
        [ORDER_TROUBLE] = "trouble", [ORDER_LOAD] = "load", [ORDER_STALLS] = "stalls", [ORDER_NUMBER] = "number"
    };
    return names[order];
}

static double longest_ms(const struct shard_row *row)
{
    return row->stalls.longest ? row->stalls.longest->longest_ms : 0;
}

/* Each reason outweighs all those after it. Load goes by tens, so that shards that are alike keep their places. */
static double trouble_rank(const struct shard_row *row, bool is_critical)
{
    const bool reasons[] = { row->shard->thread->profiled, is_critical, row->is_troubled,
                             longest_ms(row) >= MARKED_STALL_MS };
    double rank = 0;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        rank = rank * 2 + reasons[i];
    return rank * 100 + round(or_zero(row->shard->foreground_load) / 10);
}

static int highest_first(const void *left, const void *right)
{
    const struct shard_row *a = left;
    const struct shard_row *b = right;
    return a->rank != b->rank ? COMPARE(b->rank, a->rank) : COMPARE(history_key(a->shard), history_key(b->shard));
}

bool rows_build(shard_row_array *rows, const sk_report *report, const struct history *history, enum order order)
{
    rows->count = 0;
    array_each (shard, &report->ledger->shards) {
        struct shard_row row = { .shard = shard, .history = history_find(history, shard) };
        bool is_critical = false;
        row.stalls = history_stalls(history, row.history);
        array_each (finding, &report->findings.list) {
            row.is_troubled |= finding->row == shard && finding->severity >= SK_WARNING;
            is_critical |= finding->row == shard && finding->severity == SK_CRITICAL;
        }
        row.rank = order == ORDER_TROUBLE  ? trouble_rank(&row, is_critical)
                   : order == ORDER_LOAD   ? or_zero(shard->load)
                   : order == ORDER_STALLS ? longest_ms(&row)
                                           : 0;
        if (!array_add(rows, row))
            return false;
    }
    array_sort(rows, highest_first);
    return true;
}

static uint32_t strip_seconds(int32_t width, int32_t column)
{
    return (uint32_t)clamp(width - column, 0, HISTORY_SECONDS);
}

void rows_draw_heading(int32_t line, int32_t width, const struct ledger *ledger)
{
    scoped_text struct text heading = { 0 };
    if (!ledger->shards.count || ledger->shards.items[0].thread->shard >= 0)
        text_add(&heading, "  SHARD %*s  LOAD  PEAK STALLS  LONGEST", CPU_COLUMNS, "CPU");
    else
        text_add(&heading, "      TID %-*s  LOAD  PEAK", THREAD_COLUMNS, "THREAD");
    for (size_t i = 0; width >= WIDE_COLUMNS && i < COUNT_OF(wide_states); i++) {
        const char *name = state_name(wide_states[i]);
        text_add(&heading, "%*s", STATE_COLUMNS - (int)strlen(name), "");
        for (; *name; name++)
            text_add(&heading, "%c", toupper(*name));
    }
    const int32_t seconds = (int32_t)strip_seconds(width, (int32_t)heading.length + 1);
    const int32_t label_columns = (int32_t)strlen("60 s ago");
    if (seconds > label_columns + (int32_t)strlen("now"))
        text_add(&heading, " %2d s ago%*s", seconds, seconds - label_columns, "now");
    terminal_put(line, 0, STYLE_PLAIN, text_string(&heading));
    terminal_paint_row(line, STYLE_BAR);
}

static void add_percent(struct text *text, int32_t columns, double percent)
{
    if (isnan(percent))
        text_add(text, "%*s", columns, "n/a");
    else
        text_add(text, "%*.1f", columns, percent);
}

static void add_shard(struct text *text, const struct trace_thread *thread)
{
    scoped_text struct text cpus = { 0 };
    cpus_format(&cpus, thread->cpus, CPUS_KERNEL);
    text_add(text, "%5d %*s", thread->shard, CPU_COLUMNS,
             !cpus.length                ? "n/a"
             : cpus.length > CPU_COLUMNS ? "many"
                                         : text_string(&cpus));
}

static void add_thread(struct text *text, const struct trace_thread *thread)
{
    size_t bytes = strlen(thread->name);
    while (terminal_columns(thread->name, bytes) > THREAD_COLUMNS)
        do
            bytes--;
        while (bytes && (thread->name[bytes] & 0xc0) == 0x80);
    if (thread->members)
        text_add(text, "%7s", "pool");
    else
        text_add(text, "%7d", thread->tid);
    text_add(text, " %.*s%*s", (int)bytes, thread->name, THREAD_COLUMNS - terminal_columns(thread->name, bytes), "");
}

static void add_stalls(struct text *text, const struct shard_row *row)
{
    const double ms = longest_ms(row);
    if (!row->stalls.longest)
        text_add(text, " %6s %8s", row->shard->has_heartbeat ? "0" : "n/a", row->shard->has_heartbeat ? "-" : "n/a");
    else if (ms < 1000)
        text_add(text, " %6u %5.*f ms", row->stalls.count, ms < 100, ms);
    else
        text_add(text, " %6u %6.*f s", row->stalls.count, ms < 1e6, ms / 1000);
}

static const char *glyph_of(const struct history_second *second, bool has_blocks)
{
    static const char *const blocks[] = {
        "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588"
    };
    static const char *const tenths[] = { ".", "1", "2", "3", "4", "5", "6", "7", "8", "9", "#" };
    if (!second->seen)
        return " ";
    if (second->longest_ms >= MARKED_STALL_MS)
        return "!";
    if (isnan(second->load))
        return "?";
    const size_t steps = (has_blocks ? COUNT_OF(blocks) : COUNT_OF(tenths)) - 1;
    return (has_blocks ? blocks : tenths)[lround(clamp(second->load, 0, 100) / 100 * (double)steps)];
}

static void draw_strip(int32_t line, int32_t column, uint32_t seconds, const struct history *history,
                       const struct shard_history *shard)
{
    const bool has_blocks = terminal_has_blocks();
    for (uint32_t age = seconds; age-- > 0; column++) {
        const struct history_second *second = history_at(history, shard, age);
        const enum style style = second->longest_ms >= MARKED_STALL_MS ? STYLE_CRITICAL
                                 : second->longest_ms > 0              ? STYLE_WARNING
                                                                       : STYLE_PLAIN;
        terminal_put(line, column, style, glyph_of(second, has_blocks));
    }
}

void rows_draw(int32_t line, int32_t width, const struct history *history, const struct shard_row *row, bool chosen)
{
    const struct shard_ledger *shard = row->shard;
    const bool is_shard = shard->thread->shard >= 0;
    scoped_text struct text figures = { 0 };
    text_add(&figures, "%c%c", chosen ? '>' : ' ', row->is_troubled ? '*' : ' ');
    (is_shard ? add_shard : add_thread)(&figures, shard->thread);
    add_percent(&figures, 6, shard->load);
    add_percent(&figures, 6, shard->peak_load);
    if (is_shard)
        add_stalls(&figures, row);
    for (size_t i = 0; width >= WIDE_COLUMNS && i < COUNT_OF(wide_states); i++)
        add_percent(&figures, STATE_COLUMNS, shard->thread->profiled ? shard->time[wide_states[i]] : (double)NAN);
    /* The strip stays out of the bar, in which its blocks would be upside down. */
    terminal_put(line, 0, chosen ? STYLE_BAR : row->is_troubled ? STYLE_WARNING : STYLE_PLAIN, text_string(&figures));
    const int32_t column = terminal_columns(text_string(&figures), figures.length) + 1;
    draw_strip(line, column, strip_seconds(width, column), history, row->history);
}
