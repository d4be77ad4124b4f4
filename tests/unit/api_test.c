/* What shardkit.h reads from stored recordings. The expected figures follow from how each was staged. */
#include "support.h"

#define INCIDENTS "tests/data/incidents/"

DEFINE_SCOPED(sk_report, sk_report_free)

static void a_window_of_a_recording_has_that_length(void **state)
{
    sk_error error;
    sk_open_options options = { .size = sizeof options, .from_seconds = 0.5, .to_seconds = 1.5 };
    scoped(sk_report_free_scoped) sk_report *report = sk_open("tests/data/release-1/demo.shardprof", &options, &error);
    sk_ledger ledger = { .size = sizeof ledger };
    sk_skipped skipped = { .size = sizeof skipped };
    assert_non_null(report);
    assert_near(sk_report_seconds(report), 1, 0.001);
    /* That release had no heartbeat. */
    assert_int_equal(sk_report_ledger(report, 0, &ledger), 0);
    assert_true(ledger.stalls == -1 && isnan(ledger.delay_p99_ms));
    assert_int_equal(sk_report_stall(report, 0, 0, &(sk_stall){ .size = sizeof(sk_stall) }), -1);
    assert_true(sk_report_skipped(report, 0, &skipped) == 0 && *skipped.id && *skipped.reason);
    options.to_seconds = 0.2;
    assert_null(sk_open("tests/data/release-1/demo.shardprof", &options, &error));
    assert_contains(error.message, "ends before it starts");
    assert_null(sk_open("missing", NULL, &error));
    assert_int_equal(error.status, SK_NOT_FOUND);
}

static void sixteen_queued_reads_obey_littles_law(void **state)
{
    scoped(sk_report_free_scoped) sk_report *report = sk_open(INCIDENTS "io-queue.shardprof", NULL, NULL);
    sk_io io = { .size = sizeof io, .class_name = "" };
    for (size_t i = 0; !equal(io.class_name, "statement"); i++)
        assert_int_equal(sk_report_io(report, 0, i, &io), 0);
    assert_near(io.queue_ms * io.operations_per_second / 1000, 16, 1);
    assert_int_equal(sk_report_io(report, 99, 0, &io), -1);
}

static void a_task_that_throws_is_an_overhead_and_the_run_has_its_cost(void **state)
{
    scoped(sk_report_free_scoped) sk_report *report = sk_open(INCIDENTS "exceptions.shardprof", NULL, NULL);
    sk_overhead overhead = { .size = sizeof overhead };
    sk_cost cost = { .size = sizeof cost };
    assert_int_equal(sk_report_overhead(report, 0, 0, &overhead), 0);
    assert_string_equal(overhead.kind, "exceptions");
    assert_true(overhead.percent > 50);
    assert_true(sk_report_cost(report, &cost) == 0 && cost.cpu_seconds > 0 && cost.peak_rss_bytes > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_of_a_recording_has_that_length),
        cmocka_unit_test(sixteen_queued_reads_obey_littles_law),
        cmocka_unit_test(a_task_that_throws_is_an_overhead_and_the_run_has_its_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
