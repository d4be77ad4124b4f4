/* Whole ledgers from captures of real Seastar. The loads are those that the programs were told to make, and the
 * other figures are sums by hand over the captured counters. */
#include "support.h"

#define DATA "tests/data/seastar/%s/"

static void read_threads(struct trace *trace, const char *name, bool after)
{
    scoped_free char *text = read_file(NULL, DATA "%s.threads", name, after ? "after" : "before");
    bool first = true;
    for (char *rest = text, *line; *(line = strsep(&rest, "\n")); first = false) {
        strsep(&line, " ");
        const char *thread_name = strsep(&line, " ");
        const char *counters = line;
        skip_words(&counters, 1);
        struct task_schedstat schedstat;
        assert_true(task_parse_schedstat(counters, &schedstat));
        array_each (thread, &trace->threads)
            if (equal(thread->name, thread_name)) {
                const uint64_t time_ns = after ? trace_end_ns(trace) : 0;
                trace_add_point(trace, THREAD_RUN, trace_thread_id(trace, thread), NULL, time_ns,
                                (double)schedstat.run_ns);
                trace_add_point(trace, THREAD_WAIT, trace_thread_id(trace, thread), NULL, time_ns,
                                (double)schedstat.wait_ns);
            }
        if (first)
            assert_string_equal(scene_shard(trace, 0)->name, thread_name);
    }
}

static const sk_report *capture(const char *name, int32_t shards)
{
    scoped_free char *stacks = read_file(NULL, DATA "stacks.folded", name);
    scoped_free char *seconds = read_file(NULL, DATA "seconds", name);
    struct trace *trace = scene(shards, stacks);
    trace->segments.items[0].end_ns = ns_of(strtod(seconds, NULL));
    trace->segments.items[0].points.count = 0;
    for (int after = 0; after <= 1; after++) {
        size_t length;
        scoped_free char *scrape = read_file(&length, DATA "%s.prom", name, after ? "after" : "before");
        struct readings readings = { .time_ns = after ? trace_end_ns(trace) : 0 };
        assert_int_equal(read_scrape(runtime_named("scylla"), scrape, length, 512, &trace->strings, &readings, NULL),
                         0);
        readings_add_to_trace(&readings, trace);
        array_free(&readings.values);
        read_threads(trace, name, after);
    }
    return scene_report(trace);
}

struct expected {
    double load, work, kernel, polling, waiting, sleeping;
};

static void check(const sk_report *report, size_t index, struct expected expected)
{
    const struct shard_ledger *shard = &report->ledger->shards.items[index];
    double sum = 0;
    for (size_t state = 0; state < STATE_COUNT; state++)
        sum += or_zero(shard->time[state]);
    assert_near(sum, 100, 1e-6);
    assert_int_equal(shard->load_source, LOAD_COUNTER);
    assert_near(shard->load, expected.load, 0.15);
    assert_near(shard->sampled_load, expected.load, 5);
    assert_near(shard->time[STATE_WORK], expected.work, 4);
    assert_near(shard->time[STATE_KERNEL], expected.kernel, 4);
    assert_near(shard->time[STATE_POLLING], expected.polling, 4);
    assert_near(shard->time[STATE_UNKNOWN], 0, 2);
    assert_near(shard->time[STATE_WAITING], expected.waiting, 0.15);
    assert_near(shard->time[STATE_SLEEPING], expected.sleeping, 0.15);
}

static void an_idle_and_a_pegged_shard_both_use_a_whole_cpu(void **state)
{
    const sk_report *report = capture("poll-idle-and-pegged", 2);
    check(report, 0, (struct expected){ .load = 0, .polling = 94.9, .waiting = 4.3, .sleeping = 0.8 });
    check(report, 1, (struct expected){ .load = 100, .work = 90.2, .waiting = 8.2, .sleeping = 1.6 });
    assert_string_equal(verdict(&report->findings), "pegged:1:warning imbalance:1:warning");
    assert_string_equal(report->ledger->shards.items[1].functions.items[0].function, "store::hash_rows");
}

static void partial_loads_leave_the_rest_to_polling(void **state)
{
    const sk_report *report = capture("poll-work30-work60", 2);
    check(report, 0, (struct expected){ .load = 31.3, .work = 29.9, .polling = 65.6, .waiting = 3.4, .sleeping = 1.2 });
    check(report, 1, (struct expected){ .load = 61.6, .work = 56.4, .polling = 35.2, .waiting = 7.3, .sleeping = 1.2 });
    assert_string_equal(verdict(&report->findings), "imbalance:1:note");
}

static void a_sleeping_shards_samples_are_not_its_time(void **state)
{
    const sk_report *report = capture("sleep-idle-and-work60", 2);
    check(report, 0, (struct expected){ .load = 0, .waiting = 0.1, .sleeping = 99.4 });
    check(report, 1, (struct expected){ .load = 60.5, .work = 60.5, .waiting = 0.5, .sleeping = 38.5 });
    assert_string_equal(verdict(&report->findings), "imbalance:1:note");
}

static void reads_are_kernel_and_a_fibers_stack_is_work(void **state)
{
    const sk_report *report = capture("kernel-and-thread", 2);
    check(report, 0,
          (struct expected){ .load = 80.9, .kernel = 76.8, .polling = 18.1, .waiting = 4.6, .sleeping = 0.5 });
    check(report, 1, (struct expected){ .load = 71.1, .work = 67.1, .polling = 27.3, .waiting = 5.2, .sleeping = 0.4 });
    assert_int_equal(finding_named(&report->findings, "kernel-heavy")->severity, SK_WARNING);
    assert_contains(finding_named(&report->findings, "kernel-heavy")->message, "store::read_entropy");
    assert_string_equal(report->ledger->shards.items[1].groups.items[0].name, "compaction");
}

static void idle_epoll_shard_is_polling_not_kernel(void **state)
{
    const sk_report *report = capture("epoll-idle-and-work60", 2);
    check(report, 0, (struct expected){ .load = 0.1, .polling = 94, .waiting = 6, .sleeping = 0 });
    check(report, 1, (struct expected){ .load = 60.8, .work = 55.1, .polling = 35.5, .waiting = 9.4, .sleeping = 0 });
    assert_string_equal(verdict(&report->findings), "imbalance:1:note");
}

static void sends_under_a_poller_are_not_polling(void **state)
{
    const sk_report *report = capture("httpd-saturated", 1);
    check(report, 0,
          (struct expected){ .load = 92.2, .work = 31, .kernel = 57, .polling = 5, .waiting = 2.2, .sleeping = 4.4 });
    assert_string_equal(verdict(&report->findings), "pegged:0:warning kernel-heavy:0:note");
}

static void shards_that_share_their_cpus_are_starved_not_pegged(void **state)
{
    const sk_report *report = capture("two-instances-share-cpus", 2);
    check(report, 0, (struct expected){ .load = 0.9, .polling = 48.2, .waiting = 51.6, .sleeping = 0.1 });
    check(report, 1, (struct expected){ .load = 99.9, .work = 47.3, .waiting = 52.5, .sleeping = 0.2 });
    assert_string_equal(verdict(&report->findings), "starved:0:warning starved:1:warning imbalance:1:warning");
}

static void one_shard_is_blocked_and_logs_nothing_while_the_other_stalls(void **state)
{
    const sk_report *report = capture("stall-and-block", 2);
    const struct shard_ledger *blocked = &report->ledger->shards.items[0];
    assert_near(blocked->load, 30, 0.15);
    assert_near(blocked->time[STATE_BLOCKED], 30, 0.5);
    assert_near(blocked->time[STATE_SLEEPING], 69.6, 0.5);
    check(report, 1, (struct expected){ .load = 11.3, .work = 11.3, .waiting = 0.2, .sleeping = 88.2 });
    assert_string_equal(verdict(&report->findings), "blocked:0:warning stalls:1:warning");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_and_a_pegged_shard_both_use_a_whole_cpu),
        cmocka_unit_test(partial_loads_leave_the_rest_to_polling),
        cmocka_unit_test(a_sleeping_shards_samples_are_not_its_time),
        cmocka_unit_test(reads_are_kernel_and_a_fibers_stack_is_work),
        cmocka_unit_test(idle_epoll_shard_is_polling_not_kernel),
        cmocka_unit_test(sends_under_a_poller_are_not_polling),
        cmocka_unit_test(shards_that_share_their_cpus_are_starved_not_pegged),
        cmocka_unit_test(one_shard_is_blocked_and_logs_nothing_while_the_other_stalls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
