/* What clients get, from series written by hand and from public scrapes. */
#include "support.h"

#define STATEMENT "scheduling_group_name=\"statement\""
#define PROXY "scylla_storage_proxy_coordinator_"

static struct exposition pair;

static void add_rise(double rise, const char *series)
{
    exposition_add(&pair, 5000, 5000 + rise, "%s", series);
}

/* All reads take from half of `bound_us` to all of it. */
static void add_reads(const char *group, double count, int bound_us)
{
    exposition_add(&pair, 0, count, PROXY "read_latency_count{%s}", group);
    exposition_add(&pair, 0, 0, PROXY "read_latency_bucket{le=\"%d\",%s}", bound_us / 2, group);
    exposition_add(&pair, 0, count, PROXY "read_latency_bucket{le=\"%d\",%s}", bound_us, group);
    exposition_add(&pair, 0, count, PROXY "read_latency_bucket{le=\"+Inf\",%s}", group);
}

static const sk_report *scylla_serving(double served)
{
    add_rise(2000, "scylla_reactor_cpu_busy_ms{shard=\"0\"}");
    if (!isnan(served))
        add_rise(served, "scylla_transport_requests_served{shard=\"0\"}");
    add_rise(0, "scylla_transport_requests_shed{shard=\"0\"}");
    exposition_add(&pair, 0, 0, "scylla_transport_requests_serving{shard=\"0\"}");
    exposition_add(&pair, 0, 0, "scylla_transport_requests_blocked_memory_current{shard=\"0\"}");
    return scene_report(exposition_scene(&pair, "scylla", 1));
}

static void one_percent_of_failures_is_a_warning_and_twenty_are_critical(void **state)
{
    const struct {
        double timeouts;
        const char *chain;
    } cases[] = { { 99, "" }, { 100, "failing-requests:warning" }, { 2000, "failing-requests:critical" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_reads(STATEMENT, 10000, 1000);
        /* ScyllaDB leaves it out while it is zero. */
        exposition_add(&pair, NAN, cases[i].timeouts, PROXY "read_timeouts{" STATEMENT ",shard=\"0\"}");
        const sk_report *report = scylla_serving(10000);
        assert_string_equal(chain(&report->findings), cases[i].chain);
        assert_near(request_named(report, "read").per_second, 1000, 1e-6);
        assert_near(request_named(report, "read").failed_percent, cases[i].timeouts / 100, 1e-6);
    }
}

static void service_levels_count_and_the_nodes_own_reads_do_not(void **state)
{
    add_reads("scheduling_group_name=\"sl:default\"", 3000, 1000);
    add_reads("scheduling_group_name=\"sl:reports\"", 1000, 1000);
    add_reads("scheduling_group_name=\"sl:driver\"", 500, 900000);
    add_reads("scheduling_group_name=\"streaming\"", 500, 900000);
    const sk_report *report = scylla_serving(4000);
    assert_near(request_named(report, "read").per_second, 400, 1e-6);
    assert_near(request_named(report, "read").p99_ms, 0.995, 1e-6);
    assert_true(requests_are_served(&report->findings));
}

static void slow_requests_without_a_cause_are_unexplained(void **state)
{
    add_reads(STATEMENT, 1000, 400000);
    const struct findings *findings = &scylla_serving(1000)->findings;
    assert_string_equal(chain(findings), "slow-requests:warning");
    assert_contains(findings->list.items[0].message, "unexplained");
    assert_contains(evidence_text(&findings->list.items[0], "not_checked"), "network");
}

static void a_queue_is_a_cause_only_of_requests_that_suffer(void **state)
{
    for (int slow = 0; slow < 2; slow++) {
        add_reads(STATEMENT, 1000, slow ? 400000 : 2000);
        exposition_add(&pair, 80, 0, "scylla_database_queued_reads{class=\"user\",shard=\"0\"}");
        const struct findings *findings = &scylla_serving(1000)->findings;
        assert_string_equal(chain(findings), slow ? "slow-requests:warning >admission:warning" : "admission:note");
        assert_contains(findings->list.items[0].advice, slow ? "send fewer reads" : "nothing");
    }
}

static void errors_of_no_kind_are_failures_too(void **state)
{
    add_reads(STATEMENT, 7000, 1000);
    add_rise(3000, "scylla_transport_cql_errors_total{shard=\"0\",type=\"server_error\"}");
    add_rise(500, "scylla_transport_cql_errors_total{shard=\"0\",type=\"syntax_error\"}");
    assert_near(request_named(scylla_serving(10000), "read").failed_percent, 30, 1e-6);
}

static void what_cannot_be_seen_is_never_served(void **state)
{
    assert_contains(skipped_because(&scylla_serving(NAN)->findings, "failing-requests"), "is missing");

    /* The reads' series have another name. */
    assert_contains(skipped_because(&scylla_serving(50000)->findings, "failing-requests"), "no kind");

    add_reads(STATEMENT, 1000, 1000);
    add_rise(-4000, PROXY "read_timeouts{" STATEMENT ",shard=\"0\"}");
    assert_contains(skipped_because(&scylla_serving(1000)->findings, "failing-requests"), "read_timeouts");

    add_reads(STATEMENT, 1000, 1000);
    add_rise(100, "scylla_cql_select_partition_range_scan{shard=\"0\"}");
    assert_contains(skipped_because(&scylla_serving(1100)->findings, "slow-requests"), "scans");
}

static void a_percentile_is_in_the_bucket_of_that_request_in_order(void **state)
{
    enum {
        BUCKETS = 20
    };
    for (int round = 0; round < 100; round++) {
        uint64_t counts[2][BUCKETS] = { 0 };
        const uint64_t requests = 100 * (1 + random_below(20));
        const uint64_t widest = 1 + random_below(BUCKETS);
        for (uint64_t i = 0; i < requests; i++)
            counts[random_below(2)][random_below(1 + random_below(widest))]++;
        for (int shard = 0; shard < 2; shard++) {
            double before = 0;
            double rise = 0;
            exposition_add(&pair, 0, 1, "demo_busy_seconds_total{shard=\"%d\"}", shard);
            for (int bucket = 0; bucket < BUCKETS; bucket++) {
                before += (double)random_below(1000000);
                rise += (double)counts[shard][bucket];
                exposition_add(&pair, before, before + rise, "demo_latency_ns_bucket{shard=\"%d\",le=\"%.0f\"}", shard,
                               ldexp(1e6, bucket));
            }
            exposition_add(&pair, before, before + rise, "demo_latency_ns_bucket{shard=\"%d\",le=\"+Inf\"}", shard);
            exposition_add(&pair, 0, rise, "demo_requests_total{shard=\"%d\",outcome=\"served\"}", shard);
        }
        int bucket = -1;
        for (uint64_t seen = 0; seen < requests * 99 / 100; seen += counts[0][bucket] + counts[1][bucket])
            bucket++;
        const sk_request query = request_named(scene_report_as(exposition_scene(&pair, "demo", 2), "demo"), "query");
        assert_true(query.p99_ms <= ldexp(1.000001, bucket) && query.p99_ms >= (bucket ? ldexp(0.5, bucket) : 0));
        assert_true(query.p50_ms <= query.p99_ms);
    }
}

static void every_cause_stands_below_what_it_explains(void **state)
{
    for (int round = 0; round < 200; round++) {
        const double timeouts = (double)(random_below(2) * random_below(5000));
        const int bound_us = 1000 << random_below(10);
        add_reads(STATEMENT, 10000, bound_us);
        add_rise(timeouts, PROXY "read_timeouts{" STATEMENT ",shard=\"0\"}");
        exposition_add(&pair, 0, (double)random_below(100), "scylla_database_queued_reads{class=\"user\",shard=\"0\"}");
        add_rise((double)random_below(2000), "scylla_transport_cql_connections{shard=\"0\"}");
        add_rise((double)random_below(600000), "scylla_cache_row_tombstone_reads{shard=\"0\"}");
        add_rise(0, "scylla_cache_range_tombstone_reads{shard=\"0\"}");
        add_rise(0, "scylla_sstables_row_tombstone_reads{shard=\"0\"}");
        add_rise(0, "scylla_sstables_range_tombstone_reads{shard=\"0\"}");
        const struct findings *findings = &scylla_serving(10000)->findings;
        assert_int_equal(requests_are_served(findings), timeouts < 100 && bound_us < 50000);
        array_each (finding, &findings->list) {
            const struct finding *above = finding;
            while (above > findings->list.items && above->depth >= finding->depth)
                above--;
            assert_true(finding->explains ? equal(above->id, finding->explains) : !finding->depth);
        }
    }
}

/* The scrape of an idle broker, and the same with `rise` more in each series that has one of the words. */
static const sk_report *redpanda_after(const char *name, const char *const words[], const double rises[])
{
    scoped_free char *before = read_file(NULL, "%s/metrics/%s.prom", corpus(), name);
    scoped_free char *copy = strdup(before);
    scoped_text struct text after = { 0 };
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *value = strrchr(line, ' ');
        size_t i = 0;
        while (words[i] && (*line == '#' || !pattern_matches(words[i], line)))
            i++;
        if (words[i])
            text_add(&after, "%.*s %f\n", (int)(value - line), line, strtod(value, NULL) + rises[i]);
        else
            text_add(&after, "%s\n", line);
    }
    struct trace *trace = scene(1, NULL);
    scene_scrapes(trace, "redpanda", before, text_string(&after));
    return scene_report_as(trace, "redpanda");
}

static void redpandas_public_scrapes_tell_its_requests(void **state)
{
    static const char *const old[] = { "*kafka_latency_produce_latency_us_count*", "*kafka_rpc_service_errors*", NULL };
    static const char *const new[] = { "*kafka_handler_latency_seconds_count{handler=\"produce\"*",
                                       "*rpc_request_errors_total{redpanda_server=\"kafka\"*", NULL };
    static const double rises[] = { 900, 100 };
    assert_near(request_named(redpanda_after("redpanda-21.9.6-metrics", old, rises), "produce").failed_percent, 10,
                1e-6);
    const sk_report *report = redpanda_after("redpanda-24.3.8-public_metrics", new, rises);
    assert_near(request_named(report, "produce").per_second, 100, 1e-6);
    assert_contains(report->findings.list.items[0].message, "10% of produce requests fail");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_percent_of_failures_is_a_warning_and_twenty_are_critical),
        cmocka_unit_test(service_levels_count_and_the_nodes_own_reads_do_not),
        cmocka_unit_test(slow_requests_without_a_cause_are_unexplained),
        cmocka_unit_test(a_queue_is_a_cause_only_of_requests_that_suffer),
        cmocka_unit_test(errors_of_no_kind_are_failures_too),
        cmocka_unit_test(what_cannot_be_seen_is_never_served),
        cmocka_unit_test(a_percentile_is_in_the_bucket_of_that_request_in_order),
        cmocka_unit_test(every_cause_stands_below_what_it_explains),
        cmocka_unit_test(redpandas_public_scrapes_tell_its_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
