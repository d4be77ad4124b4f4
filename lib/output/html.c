/* One page that holds its own data, style and script. page.js says what the data means. */
#include "output/exports.h"

#include "base/name.h"
#include "base/number.h"
#include "output/profile_json.h"

#define TIME_SLOTS 100

/* With fewer samples than this in a cell, the heat map shows chance. */
#define LEAST_SAMPLES_IN_SLOT 10

static const char page_start[] =
#include "page.html.inc"
    ;
static const char page_script[] =
#include "page.js.inc"
    ;

struct page_data {
    const struct ledger *ledger;
    unsigned states;
    struct pool names, stacks, cells;
    ARRAY(uint64_t) counts;
    json_t *name_list, *stack_list;
    uint32_t *page_stack; /* by the window's stack and its state, plus one */
};

static uint32_t name_index(struct page_data *data, const char *function)
{
    const size_t known = data->names.entries.count;
    const uint32_t index = pool_add(&data->names, &function, sizeof function);
    if (index == known) {
        scoped_text struct text brief = { 0 };
        name_add_short(&brief, function);
        json_array_append_new(data->name_list, json_pack("[o o]", json_text(text_string(&brief)), json_text(function)));
    }
    return index;
}

/* Stacks that differ only in their addresses are one on the page: a state, then names from the leaf to the root. */
static uint32_t stack_index(struct page_data *data, uint32_t stack, enum state state)
{
    uint32_t *known_index = &data->page_stack[(size_t)stack * ON_CPU_STATES + state];
    if (*known_index)
        return *known_index - 1;
    scoped_array ARRAY(uint32_t) words = { 0 };
    data->stacks.exhausted |= !array_add(&words, state);
    for (struct walk walk = walk_begin(&data->ledger->trace->stacks, stack); walk_next(&walk);)
        if (!frame_is_plumbing(&walk))
            data->stacks.exhausted |= !array_add(&words, name_index(data, walk.frame->function));
    const size_t known = data->stacks.entries.count;
    const uint32_t index =
        words.count ? pool_add(&data->stacks, words.items, words.count * sizeof *words.items) : NO_INDEX;
    if (index == known) {
        json_t *list = json_array();
        array_each (word, &words)
            json_array_append_new(list, json_integer(*word));
        json_array_append_new(data->stack_list, list);
    }
    *known_index = index + 1;
    return index;
}

static void count_cell(struct page_data *data, uint32_t row, uint32_t slot, uint32_t stack, uint64_t count)
{
    const enum state state = data->ledger->shards.items[row].classes[stack].state;
    if (!(data->states >> state & 1))
        return;
    const uint32_t key[] = { row, slot, stack_index(data, stack, state) };
    const uint32_t index = pool_add(&data->cells, key, sizeof key);
    if (index < data->counts.count)
        data->counts.items[index] += count;
    else
        data->cells.exhausted |= !array_add(&data->counts, count);
}

/* Samples that were merged are shared out evenly over the slots of their time. */
static void spread(struct page_data *data, uint32_t row, uint32_t slots, const struct event *sample)
{
    const struct window *window = data->ledger->window;
    const uint64_t times_ns[] = { sample->start_ns, sample->end_ns };
    uint32_t ends[2];
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const uint64_t offset_ns = less_or_zero(trace_offset_ns(window->trace, times_ns[i]), window->range.from_ns);
        ends[i] = (uint32_t)fmin(slots - 1, (double)offset_ns / (window_ns(window) + 1) * slots);
    }
    uint64_t left = sample->count;
    for (uint32_t slot = ends[0]; slot <= ends[1]; slot++) {
        const uint64_t count = left / (ends[1] - slot + 1);
        if (count)
            count_cell(data, row, slot, sample->stack, count);
        left -= count;
    }
}

static uint32_t count_cells(struct page_data *data)
{
    const struct ledger *ledger = data->ledger;
    const struct window *window = ledger->window;
    scoped(map_free) struct map row_by_thread = { 0 };
    const double fitting = window_ns(window) / 1e9 *
                           (window->trace->frequency_hz ? window->trace->frequency_hz : 1000) / LEAST_SAMPLES_IN_SLOT;
    const uint32_t slots = window_ns(window) > 0 && ledger->samples && !ledger->shows_stalls
                               ? (uint32_t)fmax(1, fmin(TIME_SLOTS, fitting))
                               : 0;
    array_each (shard, &ledger->shards) {
        const uint32_t row = (uint32_t)(shard - ledger->shards.items);
        if (!shard->thread->profiled)
            continue;
        map_put(&row_by_thread, (uint64_t)(shard->thread - window->threads.items), row);
        shard_each_count (counted, shard)
            if (!slots)
                count_cell(data, row, 0, counted->stack, counted->count);
    }
    trace_each_event (event, ledger->trace) {
        struct event sample = *event;
        const uint32_t row = map_get(&row_by_thread, window_row_of(window, sample.thread));
        if (slots && sample.kind == EVENT_SAMPLE && row != NO_INDEX && window_clip(window, &sample))
            spread(data, row, slots, &sample);
    }
    return slots;
}

static json_t *build_data(struct page_data *data, const struct findings *findings)
{
    const uint32_t slots = count_cells(data);
    json_t *cells = json_array();
    for (size_t i = 0; i < data->counts.count && !data->cells.exhausted; i++) {
        const uint32_t *key = (const void *)data->cells.entries.items[i].bytes;
        json_array_append_new(
            cells, json_pack("[i i i I]", (int)key[0], (int)key[1], (int)key[2], (json_int_t)data->counts.items[i]));
    }
    return json_pack("{so sI si so so so}", "report", profile_json(data->ledger, findings, 0), "unix_time",
                     (json_int_t)data->ledger->trace->origin.started_unix_ms / 1000, "slots", (int)slots, "names",
                     data->name_list, "stacks", data->stack_list, "cells", cells);
}

bool export_html(FILE *stream, const struct ledger *ledger, const struct findings *findings, unsigned states)
{
    scoped_free uint32_t *page_stack =
        calloc(stacks_count(&ledger->trace->stacks) + 1, ON_CPU_STATES * sizeof *page_stack);
    if (!page_stack)
        return false;
    struct page_data data = { .ledger = ledger,
                              .states = states,
                              .name_list = json_array(),
                              .stack_list = json_array(),
                              .page_stack = page_stack };
    scoped_free char *json = json_finish(build_data(&data, findings), NULL);
    const bool whole = json && !data.names.exhausted && !data.stacks.exhausted && !data.cells.exhausted;
    pool_free(&data.names);
    pool_free(&data.stacks);
    pool_free(&data.cells);
    array_free(&data.counts);
    if (!whole)
        return false;
    fprintf(stream, "%s<script id=\"data\" type=\"application/json\">", page_start);
    /* With no "<" in it, no name can end the element. */
    for (const char *next = json; *next; next++)
        if (*next == '<')
            fputs("\\u003c", stream);
        else
            putc(*next, stream);
    fprintf(stream, "</script>\n<script>\n%s</script>\n", page_script);
    return true;
}
