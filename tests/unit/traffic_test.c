/* A hot client or a hot partition, in ScyllaDB's and Redpanda's series. */
#include "support.h"

#define SHARDS 4
#define HOT 2

static struct exposition pair;
static const char *const vendors[] = { "scylla", "redpanda" };

/* For each second. NaN leaves the series out. */
struct flow {
    double requests, connections, data;
};

static void add_counter(double per_second, const char *series, int32_t shard)
{
    if (!isnan(per_second))
        exposition_add(&pair, 7e6, 7e6 + per_second * SCENE_SECONDS, "%sshard=\"%d\"}", series, shard);
}

/* The hot shard is at 90%, and the others at 20% with 1,000 requests and data operations on 10 connections. */
static const struct finding *imbalance_of(const char *vendor, struct flow hot)
{
    const bool scylla = equal(vendor, "scylla");
    for (int32_t shard = 0; shard < SHARDS; shard++) {
        const struct flow flow = shard == HOT ? hot : (struct flow){ 1000, 10, isnan(hot.data) ? NAN : 1000 };
        add_counter(shard == HOT ? 900 : 200,
                    scylla ? "scylla_reactor_cpu_busy_ms{" : "vectorized_reactor_cpu_busy_ms{", shard);
        add_counter(flow.requests,
                    scylla ? "scylla_transport_requests_served{" : "vectorized_kafka_rpc_requests_completed{", shard);
        exposition_add(&pair, flow.connections, flow.connections, "%s{shard=\"%d\"}",
                       scylla ? "scylla_transport_current_connections" : "vectorized_kafka_rpc_active_connections",
                       shard);
        if (scylla) {
            add_counter(flow.data * 0.1, "scylla_database_total_reads{class=\"sl:default\",", shard);
            add_counter(flow.data * 0.1, "scylla_database_total_reads{class=\"system\",", shard);
            add_counter(flow.data * 0.8, "scylla_database_total_writes{", shard);
            add_counter(flow.data * 0.8, "scylla_column_family_memtable_partition_writes{cf=\"carts\",ks=\"my shop\",",
                        shard);
        } else {
            add_counter(
                flow.data * 0.4,
                "vectorized_cluster_partition_records_produced{namespace=\"kafka\",partition=\"7\",topic=\"orders\",",
                shard);
            add_counter(
                flow.data * 0.4,
                "vectorized_cluster_partition_records_fetched{namespace=\"kafka\",partition=\"7\",topic=\"orders\",",
                shard);
            add_counter(
                flow.data * 0.2,
                "vectorized_cluster_partition_records_produced{namespace=\"kafka\",partition=\"1\",topic=\"logs\",",
                shard);
        }
    }
    return finding_named(&scene_report_as(exposition_scene(&pair, vendor, SHARDS), vendor)->findings, "imbalance");
}

static const struct finding *imbalance_among_busy(double load, double others_load, double data, double others_data)
{
    for (int32_t shard = 0; shard < SHARDS; shard++) {
        add_counter(10 * (shard == HOT ? load : others_load), "scylla_reactor_cpu_busy_ms{", shard);
        add_counter(shard == HOT ? data : others_data, "scylla_database_total_reads{class=\"user\",", shard);
        add_counter(0, "scylla_database_total_writes{", shard);
    }
    return finding_named(&scene_report_as(exposition_scene(&pair, "scylla", SHARDS), "scylla")->findings, "imbalance");
}

static void a_hot_partition_is_named_though_the_shards_that_forward_to_it_are_as_busy(void **state)
{
    assert_contains(imbalance_among_busy(100, 89, 12000, 150)->message,
                    "shard 2 is at 100%, the median of the others at 89%. A hot partition");
    assert_contains(imbalance_among_busy(97, 99, 12000, 150)->message,
                    "shard 2 is at 97%, the median of the others at 99%. A hot partition");
    assert_string_equal(imbalance_among_busy(100, 95, 12000, 6000)->id, "");
    assert_string_equal(imbalance_among_busy(100, 95, 80, 10)->id, "");
    assert_string_equal(imbalance_among_busy(70, 65, 12000, 150)->id, "");
}

static void the_four_causes_are_told_apart(void **state)
{
    const struct {
        struct flow flow;
        const char *cause, *says;
    } cases[] = {
        { { 1000, 10, 6000 }, "hot-partition", "6000 data operations a second against 1000, 80% of them " },
        { { 6000, 10, 6000 }, "hot-partition", "A hot partition" },
        { { 6000, 11, 1000 }, "hot-client", "6000 requests a second against 1000, on 11 connections against 10" },
        { { 6000, 55, 1000 }, "uneven-connections", "55 against 10" },
        { { 40000, 100, 1000 }, "uneven-connections", "100 against 10" },
        { { 40000, 30, 1000 }, "hot-client", "on 30 connections against 10" },
        { { 1100, 10, 900 }, "costly-requests", "818 us each against 200 us" },
    };
    for (size_t vendor = 0; vendor < COUNT_OF(vendors); vendor++)
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            const struct finding *finding = imbalance_of(vendors[vendor], cases[i].flow);
            assert_int_equal(finding->shard, HOT);
            assert_contains(evidence_text(finding, "cause"), cases[i].cause);
            assert_contains(finding->message, cases[i].says);
        }
}

static void the_next_step_is_the_vendors_command_and_safe_to_paste(void **state)
{
    const struct flow partition = { 1000, 10, 6000 };
    const struct flow client = { 6000, 10, 1000 };
    assert_string_equal(imbalance_of("scylla", partition)->advice, "nodetool toppartitions 'my shop' carts 5000");
    assert_contains(imbalance_of("redpanda", partition)->advice, "rpk topic analyze orders ");
    assert_contains(imbalance_of("redpanda", partition)->message, "topic orders, partition 7");
    assert_contains(imbalance_of("scylla", client)->advice, "system.clients', and look at shard_id 2");
    assert_contains(imbalance_of("redpanda", client)->advice, "rpk cluster connections list");
}

static void a_partition_that_arrives_with_its_count_is_not_hot(void **state)
{
    exposition_add(&pair, NAN, 1e6,
                   "vectorized_cluster_partition_records_produced{partition=\"9\",topic=\"moved\",shard=\"%d\"}", HOT);
    assert_null(evidence_text(imbalance_of("redpanda", (struct flow){ 1000, 10, 1000 }), "cause"));
}

static void without_the_series_it_cannot_be_told(void **state)
{
    for (size_t vendor = 0; vendor < COUNT_OF(vendors); vendor++) {
        const struct flow flows[] = { { NAN, 10, NAN }, { 1000, 10, NAN }, { 6000, 10, NAN }, { -5, 10, -5 } };
        for (size_t i = 0; i < COUNT_OF(flows); i++) {
            const struct finding *finding = imbalance_of(vendors[vendor], flows[i]);
            assert_contains(finding->message, "cannot be told");
            assert_null(evidence_text(finding, "cause"));
        }
    }
}

static void the_partition_that_rose_most_is_found_among_any(void **state)
{
    for (int round = 0; round < 20; round++) {
        const uint64_t count = 1 + random_below(2000);
        const uint64_t hot = random_below(count);
        char expected[64];
        exposition_add(&pair, 0, 9000, "vectorized_reactor_cpu_busy_ms{shard=\"0\"}");
        exposition_add(&pair, 0, 1000, "vectorized_reactor_cpu_busy_ms{shard=\"1\"}");
        for (uint64_t i = 0; i < count; i++) {
            const double before = (double)random_below(1000000000);
            exposition_add(&pair, before, before + (double)(i == hot ? 1000000 : random_below(100)),
                           "vectorized_cluster_partition_records_produced{partition=\"%d\",shard=\"0\",topic=\"t%d\"}",
                           (int)i % 50, (int)i / 50);
        }
        const sk_report *report = scene_report_as(exposition_scene(&pair, "redpanda", 2), "redpanda");
        snprintf(expected, sizeof expected, "topic t%d, partition %d", (int)hot / 50, (int)hot % 50);
        assert_contains(evidence_text(finding_named(&report->findings, "imbalance"), "partition"), expected);
        assert_in_range(report->ledger->trace->series.list.count, 1, 30);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hot_partition_is_named_though_the_shards_that_forward_to_it_are_as_busy),
        cmocka_unit_test(the_four_causes_are_told_apart),
        cmocka_unit_test(the_next_step_is_the_vendors_command_and_safe_to_paste),
        cmocka_unit_test(a_partition_that_arrives_with_its_count_is_not_hot),
        cmocka_unit_test(without_the_series_it_cannot_be_told),
        cmocka_unit_test(the_partition_that_rose_most_is_found_among_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
