#include "log/stall_log.h"

#include "base/clock.h"

#define LINE_LIMIT_BYTES 65536

/* How many other lines may come between two of a trace. */
#define STRANGER_LIMIT 8

/* The first interval is the threshold and more, so the second report is a little under twice the first. */
#define LEAST_GROWTH 1.4
#define MOST_GROWTH 2.6

#define SECONDS_PER_DAY 86400

static void settle(struct stall_log *log, struct open_stall *open)
{
    const struct stall_set *stall = &open->stall;
    if (!stall->count)
        return;
    const uint64_t key[] = { key_of_pair(stall->stack, (uint32_t)stall->shard), (uintptr_t)stall->group };
    const uint32_t index = pool_add(&log->set_keys, key, sizeof key);
    if (index == log->sets.count)
        (void)array_add(&log->sets, (struct stall_set){ .stack = stall->stack,
                                                        .kernel_stack = NO_INDEX,
                                                        .shard = stall->shard,
                                                        .group = stall->group });
    log->exhausted |= index >= log->sets.count || stall->stack == NO_INDEX;
    if (log->exhausted)
        return;
    struct stall_set *set = &log->sets.items[index];
    if (stall->max_ms > set->max_ms || set->kernel_stack == NO_INDEX)
        set->kernel_stack = stall->kernel_stack;
    set->max_ms = stall->max_ms > set->max_ms ? stall->max_ms : set->max_ms;
    set->count += stall->count;
    set->total_ms += stall->count * stall->max_ms;
    log->stalls += stall->count;
    log->total_ms += stall->count * stall->max_ms;
    if (log->on_stall)
        log->on_stall(log->context, stall);
    open->stall.count = 0;
}

/* A trace stops short of the callers in a library that has no unwind table, wherever the task is in it. */
static bool given_up_in_one_library(const struct stacks *stacks, const struct stack *a, const struct stack *b)
{
    const uint32_t module = stacks->locations.items[a->locations[a->depth - 1]].module;
    return module == stacks->locations.items[b->locations[b->depth - 1]].module && *stacks->modules.items[module].path;
}

/* The task moves on between two reports, but stays under the same callers. */
static bool could_be_one_task(const struct stall_log *log, uint32_t first, uint32_t second)
{
    const struct stack *a = stacks_get(&log->stacks, first);
    const struct stack *b = stacks_get(&log->stacks, second);
    const uint32_t shorter = a->depth < b->depth ? a->depth : b->depth;
    /* The log may end within a trace. */
    if (memcmp(a->locations, b->locations, shorter * sizeof *a->locations) == 0)
        return true;
    uint32_t shared = 0;
    while (shared < shorter && a->locations[a->depth - 1 - shared] == b->locations[b->depth - 1 - shared])
        shared++;
    /* Deep traces are cut at the root, and then share nothing there. */
    const uint32_t cut_depth = 64;
    return shared * 3 >= shorter || shared >= 5 || a->depth >= cut_depth || b->depth >= cut_depth || log->cut ||
           (!shared && given_up_in_one_library(&log->stacks, a, b));
}

static bool continues(const struct stall_log *log, const struct open_stall *earlier, const struct open_stall *later)
{
    if (earlier->stall.count != 1 || later->stall.count != 1)
        return false;
    const double growth = (double)later->stall.max_ms / (double)earlier->stall.max_ms;
    const int64_t apart = (later->second_of_day - earlier->second_of_day + SECONDS_PER_DAY) % SECONDS_PER_DAY;
    const bool in_time =
        earlier->second_of_day < 0 || later->second_of_day < 0 || apart <= (int64_t)(later->stall.max_ms / 1000) + 2;
    const bool same_group = earlier->stall.group == later->stall.group || !*later->stall.group ||
                            (log->cut && after_prefix(earlier->stall.group, later->stall.group));
    return later->stall.shard >= 0 && growth >= LEAST_GROWTH && growth <= MOST_GROWTH && in_time && same_group &&
           could_be_one_task(log, earlier->stall.stack, later->stall.stack);
}

/* A last line that was cut short has the start of a trace, and perhaps half an address. */
static uint32_t complete_trace(struct stall_log *log, const struct stack *start)
{
    const size_t sure = start->depth ? start->depth - 1 : 0;
    for (uint32_t i = (uint32_t)stacks_count(&log->stacks); sure && i-- > 0;) {
        const struct stack *known = stacks_get(&log->stacks, i);
        if (known->depth >= start->depth &&
            memcmp(known->locations, start->locations, sure * sizeof *start->locations) == 0)
            return i;
    }
    return stacks_add(&log->stacks, start);
}

/* A last line that was cut before its shard must not count a stall twice, so it is the shard's that it would continue.
 */
static int32_t guess_shard(const struct stall_log *log, struct open_stall report)
{
    array_each (open, &log->open) {
        report.stall.shard = open->stall.shard;
        if (continues(log, open, &report))
            return report.stall.shard;
    }
    return -1;
}

static void end_report(struct stall_log *log)
{
    if (!log->reading)
        return;
    log->reading = false;
    struct open_stall *report = &log->report;
    report->stall.stack =
        log->cut ? complete_trace(log, &log->trace.stack) : stacks_add(&log->stacks, &log->trace.stack);
    if (log->cut && report->stall.shard < 0 && report->stall.stack != NO_INDEX)
        report->stall.shard = guess_shard(log, *report);
    const uint64_t key = key_of_pair((uint32_t)log->report_pid, (uint32_t)report->stall.shard);
    if (map_get(&log->open_by_shard, key) == NO_INDEX && array_add(&log->open, (struct open_stall){ 0 }))
        map_put(&log->open_by_shard, key, log->open.count - 1);
    const uint32_t index = map_get(&log->open_by_shard, key);
    log->exhausted |= index == NO_INDEX || report->stall.stack == NO_INDEX;
    if (log->exhausted)
        return;
    struct open_stall *open = &log->open.items[index];
    if (!continues(log, open, report))
        settle(log, open);
    else if (!log->trace.stack.depth || log->cut)
        report->stall = (struct stall_set){ .stack = open->stall.stack,
                                            .kernel_stack = open->stall.kernel_stack,
                                            .shard = open->stall.shard,
                                            .group = open->stall.group,
                                            .count = 1,
                                            .max_ms = report->stall.max_ms };
    *open = *report;
    log->latest_open = index + 1;
}

static void add_frames(struct stall_log *log, struct stack *stack, const struct stall_line *line, bool kernel)
{
    const char *last_path = NULL;
    uint32_t module = NO_INDEX;
    for (size_t i = 0; i < line->frame_count && stack->depth < TRACE_LIMIT; i++) {
        if (line->frames[i].module != last_path)
            module = stacks_add_module(&log->stacks, kernel ? "[kernel]" : line->frames[i].module, "", kernel);
        last_path = line->frames[i].module;
        stack->locations[stack->depth++] = stacks_add_location(&log->stacks, module, line->frames[i].address);
    }
}

static void begin_report(struct stall_log *log, const struct stall_line *line)
{
    end_report(log);
    log->latest_open *= !log->shards || cpus_has(log->shards, line->shard);
    if (log->shards && !cpus_has(log->shards, line->shard))
        return;
    log->reports += line->count;
    log->reading = true;
    log->in_trace = log->wrapped = line->has_trace;
    log->strangers = 0;
    log->report_pid = line->pid;
    log->report = (struct open_stall){ .stall = { .kernel_stack = NO_INDEX,
                                                  .shard = line->shard,
                                                  .group = pool_string(&log->stacks.strings, line->group),
                                                  .count = line->count,
                                                  .max_ms = line->duration_ms },
                                       .second_of_day = line->second_of_day,
                                       .seen_ns = log->on_stall ? now_ns() : 0 };
    log->trace.stack.depth = 0;
    add_frames(log, &log->trace.stack, line, false);
    log->wrapped &= line->frame_count > 0;
    const char *build_id = pool_string(&log->stacks.strings, line->build_id);
    if (*build_id && (!log->build_ids.count || *array_last(&log->build_ids) != build_id))
        log->exhausted |= !array_add(&log->build_ids, build_id);
}

/* The line names no shard, so it is taken for the latest report's. */
static void add_kernel_trace(struct stall_log *log, const struct stall_line *line)
{
    end_report(log);
    union stack_buffer buffer;
    buffer.stack.truncated = buffer.stack.depth = 0;
    struct stall_set *latest = log->latest_open ? &log->open.items[log->latest_open - 1].stall : NULL;
    if (!latest || !line->frame_count || latest->kernel_stack != NO_INDEX)
        return;
    add_frames(log, &buffer.stack, line, true);
    latest->kernel_stack = stacks_add(&log->stacks, &buffer.stack);
}

static void take_line(struct stall_log *log, char *text)
{
    struct stall_line line;
    stall_line_parse(text, &line);
    const bool ours = log->reading && (!line.pid || !log->report_pid || line.pid == log->report_pid);
    if (line.kind == LINE_REPORT) {
        begin_report(log, &line);
    } else if (line.kind == LINE_KERNEL_TRACE) {
        add_kernel_trace(log, &line);
    } else if (line.kind == LINE_SUPPRESSED || line.kind == LINE_JOURNAL_GAP) {
        *(line.kind == LINE_SUPPRESSED ? &log->suppressed : &log->journal_gaps) += line.count;
    } else if (ours && line.kind == LINE_TRACE_START && !log->in_trace) {
        log->in_trace = true;
        log->strangers = 0;
    } else if (ours && log->in_trace && (line.kind == LINE_ADDRESSES || (line.kind == LINE_FRAME && !log->wrapped))) {
        add_frames(log, &log->trace.stack, &line, false);
        log->strangers = 0;
    } else if (log->wrapped || (ours && line.kind == LINE_TRACE_START) || ++log->strangers > STRANGER_LIMIT) {
        end_report(log);
    }
}

static void add_to_line(struct stall_log *log, const char *bytes, size_t length)
{
    log->line_too_long |= log->partial_line.length + length > LINE_LIMIT_BYTES;
    text_add_bytes(&log->partial_line, bytes, log->line_too_long ? 0 : length);
    log->exhausted |= log->partial_line.exhausted;
}

static void end_line(struct stall_log *log)
{
    if (log->partial_line.data && !log->line_too_long)
        take_line(log, trim(log->partial_line.data));
    text_cut(&log->partial_line, 0);
    log->line_too_long = false;
}

/* The start of the next line that holds a needle, or else of the last line. `found` remembers where each one is. */
static const char *skip_quiet_lines(const char *next, const char *end, const char *found[STALL_NEEDLES])
{
    const char *first = end;
    for (size_t i = 0; i < STALL_NEEDLES; i++) {
        if (!found[i] || found[i] < next)
            found[i] = memmem(next, (size_t)(end - next), stall_needles[i], strlen(stall_needles[i]));
        found[i] = found[i] ? found[i] : end;
        first = found[i] < first ? found[i] : first;
    }
    const char *line_end = memrchr(next, '\n', (size_t)(first - next));
    return line_end ? line_end + 1 : next;
}

int stall_log_feed(struct stall_log *log, const char *bytes, size_t length, sk_error *error)
{
    const char *found[STALL_NEEDLES] = { NULL };
    for (const char *next = bytes, *end = bytes + length; next < end && !log->exhausted;) {
        if (!log->reading && !log->partial_line.length && !log->line_too_long)
            next = skip_quiet_lines(next, end, found);
        const char *line_end = memchr(next, '\n', (size_t)(end - next));
        add_to_line(log, next, (size_t)((line_end ? line_end : end) - next));
        if (!line_end)
            break;
        end_line(log);
        next = line_end + 1;
    }
    return log->exhausted
               ? fail_memory(error)
               : stacks_check_size(
                     &log->stacks,
                     log->set_keys.bytes + (log->open.count + log->build_ids.count) * sizeof(struct open_stall), error);
}

void stall_log_settle(struct stall_log *log)
{
    if (log->reading && now_ns() - log->report.seen_ns > NS_PER_SECOND / 2)
        end_report(log);
    array_each (open, &log->open)
        if (now_ns() - open->seen_ns > NS_PER_SECOND + 2 * open->stall.max_ms * NS_PER_MS)
            settle(log, open);
}

int stall_log_end_file(struct stall_log *log, sk_error *error)
{
    const bool unfinished = log->partial_line.length;
    const uint64_t reports = log->reports;
    const uint32_t depth = log->trace.stack.depth;
    if (unfinished)
        end_line(log);
    log->cut = unfinished && (log->reports != reports || log->trace.stack.depth != depth);
    end_report(log);
    log->cut = false;
    log->latest_open = 0;
    array_each (open, &log->open)
        settle(log, open);
    return log->exhausted ? fail_memory(error) : 0;
}

void stall_log_free(struct stall_log *log)
{
    array_free(&log->build_ids);
    stacks_free(&log->stacks);
    array_free(&log->sets);
    pool_free(&log->set_keys);
    array_free(&log->open);
    map_free(&log->open_by_shard);
    text_free(&log->partial_line);
}
