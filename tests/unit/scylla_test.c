/* Captures of real ScyllaDB. tests/data/scylla/README.md says what was staged, and what the clients saw. */
#include "support.h"

#include "recording/reader.h"

#include <zlib.h>

#define CAPTURES "tests/data/scylla/"

static char *unpack(const char *name, const char *when)
{
    char path[256];
    char line[1024];
    struct text text = { 0 };
    snprintf(path, sizeof path, CAPTURES "%s.%s.prom.gz", name, when);
    gzFile file = gzopen(path, "r");
    assert_non_null(file);
    while (gzgets(file, line, sizeof line))
        text_add(&text, "%s", line);
    gzclose(file);
    return text.data;
}

static const sk_report *with_scrapes(struct trace *trace, const char *name)
{
    scoped_free char *before = unpack(name, "before");
    scoped_free char *after = unpack(name, "after");
    scene_scrapes(trace, "scylla", before, after);
    return scene_report(trace);
}

static const sk_report *scrapes_of(const char *name, int32_t shards)
{
    return with_scrapes(scene(shards, NULL), name);
}

static struct trace *recording_of(const char *name)
{
    char path[256];
    struct recorded recorded = { 0 };
    struct trace *trace = trace_new(NULL);
    trace->retention.most_items = SIZE_MAX;
    snprintf(path, sizeof path, CAPTURES "%s.shardprof", name);
    scoped_file FILE *file = fopen(path, "r");
    scoped(input_close_scoped) struct input *input =
        input_open(&(struct input_source){ .name = path, .file = file }, NULL);
    assert_int_equal(recording_read(input, trace, &recorded, NULL), 0);
    runtime_free(recorded.runtime);
    return trace;
}

static void failures_are_within_two_points_of_what_the_clients_saw(void **state)
{
    const sk_report *report = scrapes_of("read-timeouts", 1);
    assert_near(request_named(report, "read").failed_percent, 96, 2);
    assert_string_equal(chain(&report->findings), "failing-requests:critical >admission:warning");
    assert_contains(finding_named(&report->findings, "admission")->message, "8,987 reads");

    report = scrapes_of("shedding", 1);
    assert_near(request_named(report, "read").failed_percent, 93, 2);
    assert_contains(report->findings.list.items[0].message, "of reads are shed");
    assert_contains(report->findings.list.items[0].advice, "max_concurrent_requests_per_shard");
}

static void writes_that_time_out_wait_for_the_commitlog(void **state)
{
    const sk_report *report = scrapes_of("write-timeouts", 1);
    assert_contains(chain(&report->findings), "failing-requests:critical >admission:warning");
    assert_contains(report->findings.list.items[0].message, "of writes time out");
    assert_contains(evidence_text(finding_named(&report->findings, "admission"), "cause"), "commitlog");
}

static void a_node_that_serves_nothing_is_frozen_for_want_of_memory(void **state)
{
    const sk_report *report = scrapes_of("slow-client", 1);
    assert_string_equal(chain(&report->findings), "failing-requests:critical >admission:warning");
    assert_contains(evidence_text(&report->findings.list.items[0], "cause"), "frozen");
    assert_near(evidence_number(finding_named(&report->findings, "admission"), "free_kb"), 0.410, 1e-9);
}

/* There are four buckets for each doubling. */
static void queued_reads_are_slow_by_as_much_as_the_clients_saw(void **state)
{
    const sk_report *report = scrapes_of("queued-reads", 1);
    assert_contains(chain(&report->findings), "slow-requests:warning >admission:warning");
    assert_near(log2(request_named(report, "read").p99_ms / 1097), 0, 0.5);
}

static void tombstones_make_queries_costly(void **state)
{
    const struct finding *finding = finding_named(&scrapes_of("tombstones", 1)->findings, "costly-queries");
    assert_int_equal(finding->severity, SK_WARNING);
    assert_contains(evidence_text(finding, "cause"), "tombstones");
    assert_contains(finding->advice, "grep tombstone_warn_threshold");
}

static void an_unpaged_read_is_told_by_its_rows_and_its_stalls(void **state)
{
    const struct findings *findings = &with_scrapes(recording_of("large-partition"), "large-partition")->findings;
    const struct finding *finding = finding_named(findings, "costly-queries");
    assert_contains(evidence_text(finding, "cause"), "large-partition");
    assert_contains(finding->advice, "page that query");
    assert_null(strstr(verdict(findings), "stalls"));
}

static void the_stalls_of_a_large_collection_are_one_entry(void **state)
{
    const struct findings *findings = &scene_report(recording_of("large-collection"))->findings;
    assert_string_equal(verdict(findings), "costly-queries:0:warning");
    assert_contains(findings->list.items[0].message, "stalled 11 times");
}

static void a_hot_partition_has_its_table_and_a_hot_client_has_none(void **state)
{
    const struct finding *finding = finding_named(&scrapes_of("hot-partition", 2)->findings, "imbalance");
    assert_contains(finding->message, "reads");
    assert_string_equal(finding->advice, "nodetool toppartitions k t 5000");
    finding = finding_named(&scrapes_of("hot-client", 2)->findings, "imbalance");
    /* The client had left by the second scrape, so only its requests show. */
    assert_contains(evidence_text(finding, "cause"), "hot-client");
    assert_null(evidence_text(finding, "partition"));
}

static void healthy_nodes_earn_no_warnings(void **state)
{
    static const char *const names[] = { "steady-reads", "steady-writes", "major-compaction" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct findings *findings = &scrapes_of(names[i], i ? 1 : 2)->findings;
        assert_false(findings_reach(findings, SK_WARNING));
        assert_true(requests_are_served(findings));
    }
}

static double activity_percent(const sk_report *report, const char *name)
{
    sk_activity activity = { .size = sizeof activity };
    double sum = 0;
    for (size_t i = 0; sk_report_activity(report, 0, i, &activity) == 0; i++)
        sum += !name || equal(activity.name, name) ? activity.percent : 0;
    return sum;
}

static void flushes_and_compaction_are_named_and_peg_nothing(void **state)
{
    static const char *const names[] = { "steady-writes", "major-compaction" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const sk_report *report = scene_report(recording_of(names[i]));
        sk_ledger ledger = { .size = sizeof ledger };
        assert_int_equal(sk_report_ledger(report, 0, &ledger), 0);
        assert_string_equal(verdict(&report->findings), "pegged:0:note");
        assert_contains(report->findings.list.items[0].message, "compaction");
        assert_null(skipped_because(&report->findings, "bursts"));
        assert_near(activity_percent(report, NULL), ledger.work + ledger.kernel, 0.1);
        assert_true(activity_percent(report, "other") < (ledger.work + ledger.kernel) / 10);
        if (i)
            assert_near(activity_percent(report, "compaction"), 77, 6);
        else
            assert_near(activity_percent(report, "compaction") + activity_percent(report, "flush"), 52, 3);
    }
}

static void a_recording_without_requests_does_not_say_that_they_are_served(void **state)
{
    const struct findings *findings = &scene_report(recording_of("slow-client"))->findings;
    assert_false(requests_are_served(findings));
    assert_non_null(skipped_because(findings, "failing-requests"));
    assert_non_null(skipped_because(findings, "slow-client"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_are_within_two_points_of_what_the_clients_saw),
        cmocka_unit_test(writes_that_time_out_wait_for_the_commitlog),
        cmocka_unit_test(a_node_that_serves_nothing_is_frozen_for_want_of_memory),
        cmocka_unit_test(queued_reads_are_slow_by_as_much_as_the_clients_saw),
        cmocka_unit_test(tombstones_make_queries_costly),
        cmocka_unit_test(an_unpaged_read_is_told_by_its_rows_and_its_stalls),
        cmocka_unit_test(the_stalls_of_a_large_collection_are_one_entry),
        cmocka_unit_test(a_hot_partition_has_its_table_and_a_hot_client_has_none),
        cmocka_unit_test(healthy_nodes_earn_no_warnings),
        cmocka_unit_test(flushes_and_compaction_are_named_and_peg_nothing),
        cmocka_unit_test(a_recording_without_requests_does_not_say_that_they_are_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
