/* Disk incidents, from the text of two scrapes to the verdict. */
#include "support.h"

#define SERIES(name) "scylla_io_queue_" name "{class=\"%s\",iogroup=\"0\",mountpoint=\"/data\",shard=\"%d\"}"

static struct exposition pair;

static void add_class(int32_t shard, const char *class, double per_second, double queue_ms, double disk_ms,
                      double capacity)
{
    const double count = per_second * SCENE_SECONDS;
    exposition_add(&pair, 5000, 5000 + count, SERIES("total_operations"), class, shard);
    exposition_add(&pair, 1e9, 1e9 + count * 4096, SERIES("total_bytes"), class, shard);
    exposition_add(&pair, 7, 7 + count * queue_ms / 1000, SERIES("total_delay_sec"), class, shard);
    exposition_add(&pair, 3, 3 + count * disk_ms / 1000, SERIES("total_exec_sec"), class, shard);
    exposition_add(&pair, 9, 9 + capacity * SCENE_SECONDS, SERIES("consumption"), class, shard);
    /* The wait of one request, and the same capacity divided by shares: neither may be taken for the others. */
    exposition_add(&pair, 99, 99, SERIES("delay"), class, shard);
    exposition_add(&pair, 0, 500, SERIES("adjusted_consumption"), class, shard);
}

static struct trace *two_shards(void)
{
    for (int32_t shard = 0; shard < 2; shard++)
        exposition_add(&pair, 0, 1000, "scylla_reactor_cpu_busy_ms{shard=\"%d\"}", shard);
    return exposition_scene(&pair, "scylla", 2);
}

static void add_device(struct trace *trace, const char *device, const char *mountpoint, double per_second, double ms)
{
    const struct labels labels = { { { "device", device }, { "direction", "read" } } };
    scene_series(trace, DISK_OPERATIONS, 0, &labels, 0, per_second * SCENE_SECONDS);
    scene_series(trace, DISK_BYTES, 0, &labels, 0, per_second * SCENE_SECONDS * 4096);
    scene_series(trace, DISK_TIME, 0, &labels, 0, per_second * SCENE_SECONDS * ms);
    scene_series(trace, DISK_MOUNT, 0, &(struct labels){ { { "device", device }, { "mountpoint", mountpoint } } }, 1,
                 1);
}

static void any_rates_come_back_from_their_counters(void **state)
{
    for (int round = 0; round < 50; round++) {
        const double per_second = (double)(1 + random_below(50000));
        const double queue_ms = (double)random_below(100000) / 100;
        const double disk_ms = (double)random_below(10000) / 100;
        add_class(1, "statement", per_second, queue_ms, disk_ms, 0);
        const struct ledger *ledger = scene_report(two_shards())->ledger;
        const struct io_rate *rate = ledger->shards.items[1].io.items;
        assert_int_equal(ledger->shards.items[0].io.count, 0);
        assert_string_equal(rate->mountpoint, "/data");
        assert_near(rate->bytes_per_second, per_second * 4096, 1e-3);
        assert_near(rate->queue_ms, queue_ms, 1e-3);
        assert_near(rate->disk_ms, disk_ms, 1e-3);
        assert_near(rate->queue_length, per_second * queue_ms / 1000, 1e-3);
    }
}

static void a_full_queue_names_the_class_that_takes_the_capacity_on_any_shard(void **state)
{
    add_class(0, "statement", 1000, 11, 0.1, 0.38);
    add_class(1, "compaction", 300, 630, 0.2, 0.62);
    const struct findings *findings = &scene_report(two_shards())->findings;
    assert_string_equal(verdict(findings), "io-queue:0:warning io-queue:1:note");
    assert_contains(findings->list.items[0].message, "used up, 62% of it by compaction");
    add_class(0, "statement", 1000, 11, 0.1, 0.2);
    assert_contains(scene_report(two_shards())->findings.list.items[0].message, "Only 20%");
}

static void background_work_alone_may_fill_a_disk(void **state)
{
    add_class(0, "compaction", 300, 630, 25, 0.5);
    add_class(1, "memtable", 300, 40, 12, 0.5);
    assert_string_equal(verdict(&scene_report(two_shards())->findings), "");
}

static const struct finding *slow_reads_at(double device_per_second, double device_ms, double limit)
{
    add_class(0, "statement", 200, 0.005, 80, 0);
    struct trace *trace = two_shards();
    add_device(trace, "sda", "/", 900, 50);
    add_device(trace, "sdc", "/dat", 200, 70);
    add_device(trace, "sdb", "/data", device_per_second, device_ms);
    scene_series(trace, CGROUP_IOPS_LIMIT, 0,
                 &(struct labels){ { { "device", "sdb" }, { "direction", "read" }, { "cgroup", "/db" } } }, limit,
                 limit);
    return finding_named(&scene_report(trace)->findings, "slow-disk");
}

static const struct finding *slow_reads(double device_ms, double limit)
{
    return slow_reads_at(200, device_ms, limit);
}

static void a_slow_disk_is_checked_against_its_device_and_its_limits(void **state)
{
    assert_contains(slow_reads(78, 5000)->message, "The kernel counts 78 ms for sdb");
    assert_contains(slow_reads(0.1, 200)->message, "Cgroup /db limits reads on sdb to 200 a second");
    assert_int_equal(slow_reads(0.1, 200)->severity, SK_WARNING);
    assert_contains(slow_reads(0.1, 5000)->message, "the time goes elsewhere");
    assert_int_equal(slow_reads(0.1, 5000)->severity, SK_NOTE);
    assert_int_equal(slow_reads(0, 5000)->severity, SK_WARNING);
    /* A backlog is worked off at the limit. A device that is far above it is busy with others' requests. */
    assert_contains(slow_reads_at(1010, 0.1, 1000)->message, "limits reads on sdb to 1000 a second");
    assert_contains(slow_reads_at(3000, 0.1, 1000)->message, "the time goes elsewhere");
}

static void a_shard_that_is_held_up_does_not_blame_its_disk(void **state)
{
    add_class(0, "statement", 1000, 0.01, 16, 0);
    struct trace *trace = two_shards();
    scene_time(trace, 0, 10, 90);
    const struct findings *findings = &scene_report(trace)->findings;
    assert_string_equal(verdict(findings), "starved:0:warning");
    assert_contains(skipped_because(findings, "slow-disk"), "stalls explain");
}

static void a_queue_behind_a_slow_disk_is_its_symptom(void **state)
{
    add_class(0, "statement", 200, 90, 40, 0.1);
    assert_string_equal(verdict(&scene_report(two_shards())->findings), "slow-disk:0:warning");
}

static void a_disk_that_answers_nothing_is_slow(void **state)
{
    add_class(0, "statement", 0, 0, 0, 0);
    exposition_add(&pair, 16, 16, SERIES("disk_queue_length"), "statement", 0);
    assert_string_equal(verdict(&scene_report(two_shards())->findings), "slow-disk:0:warning");
}

static void counters_that_begin_reset_or_lack_a_shard_give_a_reason(void **state)
{
    const double befores[] = { NAN, 1e6 };
    for (size_t i = 0; i < COUNT_OF(befores); i++) {
        exposition_add(&pair, befores[i], 1000, SERIES("total_operations"), "statement", 0);
        exposition_add(&pair, befores[i], 900, SERIES("total_exec_sec"), "statement", 0);
        const sk_report *report = scene_report(two_shards());
        assert_string_equal(verdict(&report->findings), "");
        assert_true(isnan(report->ledger->shards.items[0].io.items[0].operations_per_second));
        assert_contains(skipped_because(&report->findings, "io-queue"), "began or was reset");
    }
    exposition_add(&pair, 0, 1000, "scylla_io_queue_total_operations{class=\"statement\"}");
    exposition_add(&pair, 0, 900, "scylla_io_queue_total_exec_sec{class=\"statement\"}");
    assert_contains(skipped_because(&scene_report(two_shards())->findings, "slow-disk"), "by shard");
    exposition_add(&pair, 0, 1000, SERIES("total_operations"), "statement", 0);
    assert_contains(skipped_because(&scene_report(two_shards())->findings, "slow-disk"), "does not time");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_rates_come_back_from_their_counters),
        cmocka_unit_test(a_full_queue_names_the_class_that_takes_the_capacity_on_any_shard),
        cmocka_unit_test(background_work_alone_may_fill_a_disk),
        cmocka_unit_test(a_slow_disk_is_checked_against_its_device_and_its_limits),
        cmocka_unit_test(a_shard_that_is_held_up_does_not_blame_its_disk),
        cmocka_unit_test(a_queue_behind_a_slow_disk_is_its_symptom),
        cmocka_unit_test(a_disk_that_answers_nothing_is_slow),
        cmocka_unit_test(counters_that_begin_reset_or_lack_a_shard_give_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
