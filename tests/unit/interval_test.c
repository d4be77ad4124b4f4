/* shardstat's rows, from traces that are written by hand or drawn from a seed. */
#include "support.h"

#include "analysis/interval.h"
#include "base/clock.h"

struct totals {
    uint64_t birth, run_ms, wait_ms, user_ticks, system_ticks;
};

/* It covers one second. */
static struct trace *empty_second(void)
{
    struct trace *trace = trace_new(NULL);
    trace_begin_segment(trace, NS_PER_SECOND);
    trace_extend(trace, 2 * NS_PER_SECOND);
    return trace;
}

static void add_pair(struct trace *trace, const struct metric *metric, int32_t id, uint64_t before, uint64_t after)
{
    trace_add_point(trace, metric, id, NULL, NS_PER_SECOND, (double)before);
    trace_add_point(trace, metric, id, NULL, 2 * NS_PER_SECOND, (double)after);
}

static struct trace_thread *add_thread(struct trace *trace, int32_t tid, struct totals before, struct totals after)
{
    const int32_t id = (int32_t)trace->threads.count;
    add_pair(trace, THREAD_BIRTH, id, before.birth, after.birth);
    add_pair(trace, THREAD_RUN, id, before.run_ms * NS_PER_MS, after.run_ms * NS_PER_MS);
    add_pair(trace, THREAD_WAIT, id, before.wait_ms * NS_PER_MS, after.wait_ms * NS_PER_MS);
    add_pair(trace, THREAD_USER, id, before.user_ticks, after.user_ticks);
    add_pair(trace, THREAD_SYSTEM, id, before.system_ticks, after.system_ticks);
    return trace_add_thread(
        trace, &(struct trace_thread){ .pid = 1, .tid = tid, .role = ROLE_PLAIN, .name = "a", .listed = true });
}

/* Takes over the trace. */
static void first_columns(struct trace *trace, double columns[COLUMN_COUNT])
{
    struct window *window = window_open(trace, &(struct window_options){ 0 }, NULL);
    microstates_of(window, 0, columns);
    window_free(window);
    trace_free(trace);
}

static struct trace *one_thread(struct totals before, struct totals after)
{
    struct trace *trace = empty_second();
    add_thread(trace, 1, before, after);
    return trace;
}

static void microstates_sum_to_100_or_are_all_unknown(void **state)
{
    int known = 0;
    for (int round = 0; round < 5000; round++) {
        const struct totals before = { 1, random_below(500), random_below(500), random_below(50), random_below(50) };
        const struct totals after = { 1 + random_below(2), random_below(2000), random_below(2000), random_below(200),
                                      random_below(200) };
        double columns[COLUMN_COUNT];
        first_columns(one_thread(before, after), columns);
        double sum = 0;
        for (size_t i = 0; i <= COLUMN_SLEEPING; i++) {
            assert_false(columns[i] < -1e-9 || isnan(columns[i]) != isnan(columns[0]));
            sum += columns[i];
        }
        known += !isnan(sum);
        assert_false(fabs(sum - 100) > 1e-9);
    }
    assert_in_range(known, 1000, 4900);
}

static void a_recycled_id_is_a_new_thread_and_a_step_back_is_unknown(void **state)
{
    const struct totals old = { 1, 90000, 0, 9000, 0 };
    double columns[COLUMN_COUNT];
    first_columns(one_thread(old, (struct totals){ 2, 400, 100, 30, 10 }), columns);
    assert_near(columns[COLUMN_USER], 30, 1e-9);
    assert_near(columns[COLUMN_SYSTEM], 10, 1e-9);
    assert_near(columns[COLUMN_WAITING], 10, 1e-9);
    assert_true(isnan(columns[COLUMN_IO]));
    first_columns(one_thread(old, (struct totals){ 1, 400, 0, 40, 0 }), columns);
    assert_true(isnan(columns[COLUMN_USER]));
}

static void io_wait_and_lock_wait_are_parts_of_sleep(void **state)
{
    struct trace *trace = one_thread((struct totals){ 1, 0, 0, 0, 0 }, (struct totals){ 1, 200, 0, 20, 0 });
    double columns[COLUMN_COUNT];
    add_pair(trace, THREAD_IO_WAIT, 0, 0, 35);
    trace_add_point(trace, THREAD_IN_LOCK, 0, NULL, 2 * NS_PER_SECOND, 0.25);
    first_columns(trace, columns);
    assert_near(columns[COLUMN_IO], 35, 1e-9);
    assert_near(columns[COLUMN_LOCK], 20, 1e-9);
}

static void steal_is_waiting_and_not_sleep(void **state)
{
    struct trace *trace = one_thread((struct totals){ 1, 0, 0, 0, 0 }, (struct totals){ 1, 350, 0, 30, 5 });
    double columns[COLUMN_COUNT];
    add_pair(trace, THREAD_CPU, 0, 3, 3);
    add_pair(trace, CPU_TASKS, 3, 0, 700 * NS_PER_MS);
    add_pair(trace, CPU_STEAL, 3, 0, 300 * NS_PER_MS);
    first_columns(trace, columns);
    assert_near(columns[COLUMN_WAITING], 15, 1e-9);
    assert_near(columns[COLUMN_SLEEPING], 50, 1e-9);
}

static void what_the_totals_have_beyond_the_rows_has_exited(void **state)
{
    scoped(trace_free_scoped) struct trace *trace =
        one_thread((struct totals){ 1, 0, 0, 0, 0 }, (struct totals){ 1, 300, 0, 30, 0 });
    add_thread(trace, 2, (struct totals){ 1, 0, 0, 0, 0 }, (struct totals){ 1, 0, 0, 0, 0 })->has_exited = true;
    add_pair(trace, THREAD_EVENTS("cycles"), 1, 5, 12);
    add_pair(trace, PROCESS_USER, 0, 100, 170);
    add_pair(trace, PROCESS_SYSTEM, 0, 0, 10);
    scoped(window_free_scoped) struct window *window = window_open(trace, &(struct window_options){ 0 }, NULL);
    scoped(interval_free) struct interval interval = { 0 };
    const struct counter_list counters = { 1, { "cycles" } };
    assert_true(
        interval_build(window, &(struct interval_options){ .counters = &counters, .with_exited = true }, &interval));
    assert_int_equal(interval.rows.count, 2);
    assert_string_equal(interval.rows.items[1].name, "[exited]");
    assert_near(interval.rows.items[1].columns[COLUMN_USER], 40, 1e-9);
    assert_near(interval.rows.items[1].columns[COLUMN_SYSTEM], 10, 1e-9);
    assert_near(interval.rows.items[1].counters[0], 7, 0);
    assert_near(interval.user, 70, 1e-9);
}

static void forgetting_exited_threads_leaves_the_others_their_own_counters(void **state)
{
    for (int round = 0; round < 200; round++) {
        scoped(trace_free_scoped) struct trace *trace = empty_second();
        bool exited[20];
        size_t left = 0;
        for (int32_t tid = 0; tid < 20; tid++) {
            exited[tid] = random_below(2);
            left += !exited[tid];
            add_thread(trace, tid, (struct totals){ 0 }, (struct totals){ .run_ms = (uint64_t)tid })->has_exited =
                exited[tid];
            trace_add_point(trace, FILE_READ_TIME, tid, &(struct labels){ { { "fd", "1" } } }, NS_PER_SECOND, 1);
        }
        trace_slide(trace, 2 * NS_PER_SECOND);
        trace_forget_exited(trace);
        assert_int_equal(trace->threads.count, left);
        assert_int_equal(trace->series.list.count, 5 * left);
        for (int32_t tid = 0; tid < 20; tid++) {
            const struct trace_thread *thread = trace_find_thread(trace, tid);
            assert_int_equal(!thread, exited[tid]);
            if (thread)
                assert_near(trace_latest(trace, THREAD_RUN, trace_thread_id(trace, thread)), tid * 1e6, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(microstates_sum_to_100_or_are_all_unknown),
        cmocka_unit_test(a_recycled_id_is_a_new_thread_and_a_step_back_is_unknown),
        cmocka_unit_test(io_wait_and_lock_wait_are_parts_of_sleep),
        cmocka_unit_test(steal_is_waiting_and_not_sleep),
        cmocka_unit_test(what_the_totals_have_beyond_the_rows_has_exited),
        cmocka_unit_test(forgetting_exited_threads_leaves_the_others_their_own_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
