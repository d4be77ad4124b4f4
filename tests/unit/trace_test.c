/* Properties of windows, compaction and recordings, on random traces. */
#include "support.h"

#include "output/profile_json.h"
#include "recording/reader.h"
#include "sink/backlog.h"
#include "trace/compact.h"

#define SHARDS 3
#define STEPS 120
#define STEP_NS (200 * NS_PER_MS)
#define ROUNDS 25

/* What one shard did in one step. */
struct deed {
    uint64_t run_ns, wait_ns, busy_ms;
    uint32_t samples[3], asleep_looks;
    bool stopped;
};

static struct {
    bool paused_before;
    struct deed shards[SHARDS];
} steps[STEPS];

/* Each shard keeps a mood for a while, so that windows have findings. */
static void draw_steps(void)
{
    uint64_t running[SHARDS] = { 0 };
    for (size_t i = 0; i < STEPS; i++) {
        steps[i].paused_before = i && !random_below(15);
        for (size_t shard = 0; shard < SHARDS; shard++) {
            running[shard] = i && random_below(20) ? running[shard] : least_of(100, random_below(140));
            struct deed *deed = &steps[i].shards[shard];
            *deed = (struct deed){ .run_ns = STEP_NS / 100 * running[shard],
                                   .busy_ms = random_below(200),
                                   .stopped = !random_below(30) };
            deed->wait_ns = random_below(STEP_NS - deed->run_ns + 1);
            deed->asleep_looks = (uint32_t)((STEP_NS - deed->run_ns - deed->wait_ns) * 20 / STEP_NS);
            for (size_t stack = 0; stack < COUNT_OF(deed->samples); stack++)
                deed->samples[stack] = (uint32_t)random_below(running[shard] / 8 + 1);
        }
    }
}

static void add_totals(struct trace *trace, const struct deed totals[SHARDS])
{
    for (int32_t shard = 0; shard < SHARDS; shard++) {
        trace_add_point(trace, THREAD_RUN, shard, NULL, trace_end_ns(trace), (double)totals[shard].run_ns);
        trace_add_point(trace, THREAD_WAIT, shard, NULL, trace_end_ns(trace), (double)totals[shard].wait_ns);
        trace_add_point(trace, SHARD_BUSY, shard, NULL, trace_end_ns(trace), (double)totals[shard].busy_ms / 1024);
    }
}

static void add_deed(struct trace *trace, uint32_t shard, const struct deed *deed)
{
    struct event event = {
        .thread = shard, .cpu = (int32_t)shard, .count = 1, .start_ns = trace_end_ns(trace) - STEP_NS
    };
    for (event.stack = 0; event.stack < COUNT_OF(deed->samples); event.stack++)
        for (uint32_t i = 0; i < deed->samples[event.stack]; i++) {
            event.start_ns += 4 * NS_PER_MS;
            trace_add_event(trace, event);
        }
    const uint64_t middle_ns = trace_end_ns(trace) - STEP_NS / 2;
    trace_add_event(trace, (struct event){ .kind = EVENT_LOOK, .thread = shard, .start_ns = middle_ns, .count = 20 });
    trace_add_event(trace, (struct event){ .kind = EVENT_SLEEP,
                                           .thread = shard,
                                           .start_ns = middle_ns,
                                           .count = deed->asleep_looks,
                                           .call = pool_string(&trace->strings, "fsync") });
    trace_add_point(trace, THREAD_STOPPED, (int32_t)shard, NULL, trace_end_ns(trace), deed->stopped);
}

/* Of the steps from `first` up to `last`. With a retention, it is compacted as it grows. */
static struct trace *trace_of(size_t first, size_t last, const struct retention *retention)
{
    struct trace *trace =
        scene(SHARDS, "scylla;" TASK ";merge 1\nreactor-1;" LOOP " 1\nreactor-2;" TASK SYSCALL("read") " 1\n");
    struct deed totals[SHARDS] = { 0 };
    array_each (series, &trace->series.list)
        series->latest.value = NAN;
    trace_slide(trace, (first + 1) * NS_PER_SECOND);
    trace->retention = retention ? *retention : trace->retention;
    add_totals(trace, totals);
    for (size_t i = first; i < last; i++) {
        if (steps[i].paused_before && i > first) {
            trace_begin_segment(trace, trace_end_ns(trace) + NS_PER_SECOND);
            for (size_t shard = 0; shard < SHARDS; shard++)
                totals[shard] = (struct deed){ totals[shard].run_ns + NS_PER_SECOND,
                                               totals[shard].wait_ns,
                                               totals[shard].busy_ms + 1000,
                                               { 0 },
                                               0,
                                               false };
            add_totals(trace, totals);
        }
        trace_extend(trace, trace_end_ns(trace) + STEP_NS);
        for (uint32_t shard = 0; shard < SHARDS; shard++) {
            add_deed(trace, shard, &steps[i].shards[shard]);
            totals[shard].run_ns += steps[i].shards[shard].run_ns;
            totals[shard].wait_ns += steps[i].shards[shard].wait_ns;
            totals[shard].busy_ms += steps[i].shards[shard].busy_ms;
        }
        add_totals(trace, totals);
        if (retention)
            trace_compact(trace);
    }
    return trace;
}

static sk_report *report_on(struct trace *trace, struct time_range range)
{
    return report_adopt(trace, &(struct report_options){ .runtime = runtime_named("scylla"), .range = range }, NULL);
}

/* But for why checks were skipped, which may say that it is a part. */
static void assert_same(const sk_report *a, const sk_report *b)
{
    const sk_report *const reports[] = { a, b };
    char *lines[2];
    for (size_t i = 0; i < 2; i++) {
        json_t *document = profile_json(reports[i]->ledger, &reports[i]->findings, ALL_STATES);
        json_object_del(document, "skipped");
        lines[i] = json_finish(document, NULL);
    }
    assert_string_equal(lines[0], lines[1]);
    free(lines[0]);
    free(lines[1]);
}

static struct time_range draw_range(size_t *first, size_t *last)
{
    *first = random_below(STEPS - 1);
    *last = *first + 1 + random_below(STEPS - *first);
    return (struct time_range){ *first * STEP_NS, *last * STEP_NS };
}

static void a_window_gives_what_a_trace_of_that_time_alone_gives(void **state)
{
    size_t findings = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t first;
        size_t last;
        draw_steps();
        const struct time_range range = draw_range(&first, &last);
        scoped(sk_report_free_scoped) sk_report *alone =
            report_on(trace_of(first, last, NULL), (struct time_range){ 0 });
        scoped(sk_report_free_scoped) sk_report *part = report_on(trace_of(0, STEPS, NULL), range);
        scoped(sk_report_free_scoped) sk_report *compacted =
            report_on(trace_of(0, STEPS, &(struct retention){ .range = range }), range);
        assert_same(part, alone);
        /* Merged samples give no peak load. */
        struct trace *coarse = trace_of(first, last, NULL);
        coarse->retention.resolution_ns = UINT64_MAX;
        scoped(sk_report_free_scoped) sk_report *coarse_alone = report_on(coarse, (struct time_range){ 0 });
        assert_same(compacted, coarse_alone);
        uint64_t samples = 0;
        for (size_t i = first; i < last; i++)
            for (size_t shard = 0; shard < SHARDS; shard++)
                for (size_t stack = 0; stack < 3; stack++)
                    samples += steps[i].shards[shard].samples[stack];
        assert_int_equal(part->ledger->samples, samples);
        assert_true(trace_item_bytes(compacted->window->trace) < trace_item_bytes(part->window->trace));
        findings += alone->findings.list.count;
    }
    assert_true(findings > ROUNDS);
}

static sk_report *save_and_open(sk_report *report, struct time_range range)
{
    char path[] = "/tmp/trace_test.XXXXXX.shardprof";
    close(mkstemps(path, strlen(".shardprof")));
    assert_int_equal(report_save(report, path, ALL_STATES, NULL), 0);
    scoped_file FILE *file = fopen(path, "r");
    unlink(path);
    struct trace *trace = trace_new(NULL);
    struct recorded recorded = { 0 };
    trace->retention.most_items = 1 << 20;
    scoped(input_close_scoped) struct input *input =
        input_open(&(struct input_source){ .name = path, .file = file }, NULL);
    assert_int_equal(recording_read(input, trace, &recorded, NULL), 0);
    runtime_free(recorded.runtime);
    return report_on(trace, range);
}

static void saving_and_opening_again_changes_nothing(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        draw_steps();
        const struct time_range all = { 0 };
        const struct time_range range = draw_range(&(size_t){ 0 }, &(size_t){ 0 });
        scoped(sk_report_free_scoped) sk_report *whole = report_on(trace_of(0, STEPS, NULL), all);
        scoped(sk_report_free_scoped) sk_report *part = report_on(trace_of(0, STEPS, NULL), range);
        scoped(sk_report_free_scoped) sk_report *opened = save_and_open(whole, all);
        scoped(sk_report_free_scoped) sk_report *part_of_opened = save_and_open(opened, range);
        scoped(sk_report_free_scoped) sk_report *opened_part = save_and_open(part, all);
        assert_same(opened, whole);
        assert_same(part_of_opened, part);
        assert_same(opened_part, part);
    }
}

static void memory_stays_flat_however_long_the_run(void **state)
{
    const uint64_t length = 400000;
    for (size_t most_items = 0; most_items <= 8192; most_items += 8192) {
        struct trace *trace = scene(1, "scylla;" TASK " 1\n");
        uint64_t most_bytes = 0;
        trace->retention.most_items = most_items;
        for (uint64_t i = 1; i <= length; i++) {
            trace_extend(trace, trace_end_ns(trace) + STEP_NS);
            trace_add_event(trace, (struct event){ .start_ns = trace_end_ns(trace), .count = 1, .cpu = -1 });
            trace_add_point(trace, THREAD_RUN, 0, NULL, trace_end_ns(trace), 1e10 + (double)(i * STEP_NS) / 2);
            trace_compact(trace);
            most_bytes = most_of(most_bytes, trace_item_bytes(trace));
        }
        const sk_report *report = scene_report(trace);
        assert_in_range(most_bytes, 1, 1 << 20);
        assert_int_equal(report->ledger->samples, length + 1);
        assert_near(report->ledger->shards.items[0].running, 50, 0.01);
    }
}

/* The steps come round and round, each as a window that the trace then forgets. */
static void a_backlog_has_the_last_windows_of_a_sliding_trace(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        draw_steps();
        const size_t count = 1 + random_below(500);
        const size_t wanted = 1 + random_below(least_of(count, 150));
        scoped(trace_free_scoped) struct trace *live = trace_of(0, 0, &(struct retention){ .most_items = 1 << 20 });
        scoped(backlog_free) struct backlog backlog = { 0 };
        struct deed totals[SHARDS] = { 0 };
        uint64_t samples = 0;
        uint64_t run_ns = 0;
        for (size_t i = 0; i < count; i++) {
            const struct deed *deeds = steps[i % STEPS].shards;
            trace_slide(live, trace_end_ns(live));
            trace_extend(live, trace_end_ns(live) + STEP_NS);
            for (uint32_t shard = 0; shard < SHARDS; shard++) {
                add_deed(live, shard, &deeds[shard]);
                totals[shard].run_ns += deeds[shard].run_ns;
                samples += i + wanted < count
                               ? 0
                               : deeds[shard].samples[0] + deeds[shard].samples[1] + deeds[shard].samples[2];
            }
            run_ns += i + wanted < count ? 0 : deeds[0].run_ns;
            add_totals(live, totals);
            backlog_add(&backlog, live);
        }
        assert_true(backlog.newer && trace_length_ns(backlog.newer) <= 30 * NS_PER_SECOND);
        scoped(sk_report_free_scoped) sk_report *report =
            report_on(backlog_join(backlog.older, backlog.newer, trace_end_ns(live) - wanted * STEP_NS, NULL),
                      (struct time_range){ 0 });
        assert_near(window_ns(report->window), wanted * STEP_NS, 0);
        assert_int_equal(report->ledger->samples, samples);
        assert_near(window_rise(report->window, THREAD_RUN, 0), run_ns, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_gives_what_a_trace_of_that_time_alone_gives),
        cmocka_unit_test(saving_and_opening_again_changes_nothing),
        cmocka_unit_test(memory_stays_flat_however_long_the_run),
        cmocka_unit_test(a_backlog_has_the_last_windows_of_a_sliding_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
