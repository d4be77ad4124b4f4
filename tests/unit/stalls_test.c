/* What a stall is put down to, and when the checks on stalls could not have seen one. */
#include "support.h"

#include "output/profile_json.h"
#include "source/heaps.h"
#include "source/heartbeat/evidence.h"

#define IDLE_HANDLER LOOP ";logalloc::tracker::impl::compact_on_idle"

/* Its first stack is `stack`. */
static struct trace *watched_scene(const char *stack, double watched_percent)
{
    char folded[512];
    snprintf(folded, sizeof folded, "scylla;%s 2000\nscylla;" LOOP " 3000\n", stack);
    struct trace *trace = scene(1, folded);
    trace->least_stall_ns = 2 * NS_PER_MS;
    scene_thread(trace, 0, THREAD_WATCHED, 0, SCENE_SECONDS * 1e7 * watched_percent);
    return trace;
}

/* With a sample each 2 ms: of the shard while it ran, and of a rival while it waited. */
static void stage(struct trace *trace, uint64_t start_ms, uint64_t ran_ms, uint64_t waited_ms)
{
    const uint64_t end_ns = (start_ms + ran_ms + waited_ms) * NS_PER_MS;
    scoped_array event_array recent = { 0 };
    assert_true(array_add(&trace->tasks, (struct cpu_task){ .pid = 7, .tid = 7, .name = "backup" }));
    for (uint64_t ms = 1; ms < ran_ms + waited_ms; ms += 2)
        assert_true(array_add(&recent, (struct event){ .kind = ms < ran_ms ? EVENT_SAMPLE : EVENT_CPU_TASK,
                                                       .start_ns = (start_ms + ms) * NS_PER_MS }));
    add_stall(trace, scene_shard(trace, 0),
              &(struct stall_record){ .start_ns = start_ms * NS_PER_MS,
                                      .end_ns = end_ns,
                                      .seen_ns = end_ns,
                                      .waited_ns = waited_ms * NS_PER_MS,
                                      .looks = 9 },
              false, &recent);
}

static void a_long_task_on_a_shared_cpu_is_a_task_however_the_time_divides(void **state)
{
    for (int round = 0; round < 50; round++) {
        const uint64_t ran_ms = 20 + random_below(100);
        const uint64_t waited_ms = random_below(4 * ran_ms);
        struct trace *trace = watched_scene(TASK ";rebuild", 100);
        stage(trace, 1000, ran_ms, waited_ms);
        const struct stall *stall = scene_report(trace)->ledger->shards.items->stalls.items;
        assert_int_equal(stall->cause, STALL_TASK);
        assert_string_equal(stall->function, "rebuild");
        assert_near(stall->running_ms, (double)ran_ms, stall->length_ms / 100);
        assert_near(stall->waiting_ms, (double)waited_ms, stall->length_ms / 100);
    }
}

static void a_short_task_that_waits_long_is_starved_and_keeps_its_stack(void **state)
{
    struct trace *trace = watched_scene(TASK ";rebuild", 100);
    stage(trace, 1000, 2, 80);
    const struct stall *stall = scene_report(trace)->ledger->shards.items->stalls.items;
    assert_int_equal(stall->cause, STALL_STARVED);
    assert_string_equal(stall->detail, "backup");
    assert_contains(stall->stack, "rebuild");
}

static void the_json_keeps_a_long_stall_that_follows_a_thousand_of_one_length(void **state)
{
    struct trace *trace = watched_scene(TASK ";rebuild", 100);
    for (uint64_t i = 0; i < 1000; i++)
        stage(trace, 1000 + 5 * i, 4, 0);
    stage(trace, 8000, 300, 0);
    const sk_report *report = scene_report(trace);
    scoped_json json_t *profile = profile_json(report->ledger, &report->findings, 0);
    const json_t *stalls = json_object_get(json_array_get(json_object_get(profile, "shards"), 0), "stalls");
    assert_int_equal(json_array_size(stalls), 1000);
    assert_near(json_number_value(json_object_get(json_array_get(stalls, 999), "length_ms")), 300, 0);
}

/* Whether the word is still trusted after it stood for 2 s, with `others` of 1,000 samples outside the first poller. */
static bool stays_a_heartbeat(uint32_t others)
{
    struct trace *trace =
        watched_scene(LOOP ";clock 9\nscylla;" LOOP ";network 9\nscylla;" LOOP ";disk 9\nscylla;" LOOP ";timers", 100);
    scoped_array event_array recent = { 0 };
    for (uint32_t i = 0; i < 1000; i++)
        assert_true(array_add(&recent, (struct event){ .kind = EVENT_SAMPLE,
                                                       .stack = i < others ? 1 + i % 3 : 0,
                                                       .start_ns = (1001 + 2 * (uint64_t)i) * NS_PER_MS }));
    const struct stall_record record = {
        .start_ns = NS_PER_SECOND, .end_ns = 3 * NS_PER_SECOND, .seen_ns = 3 * NS_PER_SECOND, .looks = 9
    };
    add_stall(trace, scene_shard(trace, 0), &record, false, &recent);
    return scene_report(trace)->ledger->shards.items->has_heartbeat;
}

static void a_loop_that_turns_is_no_stall_though_one_poller_takes_most_of_it(void **state)
{
    assert_true(stays_a_heartbeat(0));
    assert_true(stays_a_heartbeat(3));
    assert_false(stays_a_heartbeat(100));
    assert_false(stays_a_heartbeat(500));
}

static void a_short_throttle_is_told_from_a_rival_beside_it(void **state)
{
    const struct labels labels = { { { "cgroup", "/db" } } };
    struct trace *trace = watched_scene(TASK ";query", 100);
    scene_time(trace, 0, 80, 20);
    scene_series(trace, PROCESS_QUOTAS, 0, NULL, 1, 1);
    scene_series(trace, CGROUP_QUOTA, 0, &labels, 0.4, 0.4);
    for (uint64_t ms = 0; ms <= SCENE_SECONDS * UINT64_C(1000); ms += 200)
        trace_add_point(trace, CGROUP_THROTTLED, 0, &labels, ms * NS_PER_MS, ms > 1000 ? 60e6 : 0);
    stage(trace, 1010, 0, 8);
    stage(trace, 1050, 0, 60);
    stage(trace, 5050, 0, 60);
    const sk_report *report = scene_report(trace);
    const struct stall *stalls = report->ledger->shards.items->stalls.items;
    assert_int_equal(stalls[0].cause, STALL_STARVED);
    assert_int_equal(stalls[1].cause, STALL_THROTTLED);
    assert_int_equal(stalls[2].cause, STALL_STARVED);
    assert_contains(finding_named(&report->findings, "throttled")->message, "up to 60 ms");
}

static void an_idle_handler_that_polls_makes_no_stall(void **state)
{
    struct trace *trace = watched_scene(IDLE_HANDLER, 100);
    stage(trace, 1000, 300, 0);
    const struct shard_ledger *shard = scene_report(trace)->ledger->shards.items;
    assert_true(!shard->stalls.count && isnan(shard->loop_delay.p99_ms));
}

static void stalls_pass_only_where_they_would_have_been_seen(void **state)
{
    assert_null(skipped_because(&scene_report(watched_scene(TASK, 100))->findings, "stalls"));
    assert_contains(skipped_because(&scene_report(watched_scene(TASK, 30))->findings, "stalls"), "under half");
    struct trace *trace = watched_scene(TASK ";ask_resolver", 100);
    scene_time(trace, 0, 99, 0);
    scene_event(trace, (struct event){ .kind = EVENT_LOOK, .count = 970 });
    scene_event(trace,
                (struct event){ .kind = EVENT_SLEEP, .count = 6, .call = "epoll_wait", .longest_ns = 60 * NS_PER_MS });
    assert_contains(skipped_because(&scene_report(trace)->findings, "stalls"), "60 ms in epoll_wait");
}

static void bursts_do_not_pass_on_a_shared_cpu(void **state)
{
    assert_null(skipped_because(&scene_report(watched_scene(TASK, 100))->findings, "bursts"));
    struct trace *trace = watched_scene(TASK, 100);
    scene_time(trace, 0, 50, 50);
    assert_contains(skipped_because(&scene_report(trace)->findings, "bursts"), "kept from its CPU");
}

static void time_past_the_slice_that_is_no_stall_is_a_flood(void **state)
{
    struct trace *trace = watched_scene(TASK ";query", 100);
    scene_busy(trace, 0, 40);
    scene_metric(trace, 0, GROUP_RUNTIME, "statement", 0, 4);
    scene_metric(trace, 0, GROUP_TASKS, "statement", 0, 400000);
    scene_metric(trace, 0, GROUP_QUEUE, "statement", 0, 0);
    scene_metric(trace, 0, GROUP_OVERRUN, "statement", 0, 3.8);
    assert_string_equal(evidence_text(finding_named(&scene_report(trace)->findings, "backlog"), "cause"), "flood");
}

static void a_partly_loaded_shard_under_a_tight_quota_has_no_sampled_load(void **state)
{
    const struct labels labels = { { { "cgroup", "/db" } } };
    struct trace *trace = watched_scene(TASK, 100);
    scene_time(trace, 0, 40, 60);
    scene_series(trace, PROCESS_QUOTAS, 0, NULL, 1, 1);
    scene_series(trace, CGROUP_THROTTLED, 0, &labels, 0, 6e9);
    assert_true(isnan(scene_report(trace)->ledger->shards.items->sampled_load));
}

static void a_thread_that_is_busy_whenever_awake_and_mostly_sleeps_is_not_pegged(void **state)
{
    struct trace *trace = scene(1, NULL);
    scene_time(trace, 0, 20, 0);
    scene_metric(trace, 0, SHARD_BUSY, "", 0, 950);
    scene_metric(trace, 0, SHARD_TOTAL, "", 0, 1000);
    const sk_report *report = scene_report_as(trace, "ovs");
    assert_near(report->ledger->shards.items->load, 19, 0.1);
}

static void descriptions_follow_their_programs(void **state)
{
    const struct runtime *seastar = runtime_named("seastar");
    const size_t shards[] = { 1, 256, 257, 512, 513 };
    const unsigned bits[] = { 36, 36, 35, 35, 34 };
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        assert_int_equal(heap_spacing(&(sk_target){ .runtime = seastar, .row_count = shards[i] }), UINT64_C(1)
                                                                                                       << bits[i]);
    assert_true(
        matches_any(&seastar->backend_frames, "io_uring seastar::reactor_backend_uring_base::reap_kernel_completions"));
    assert_true(matches_any(&runtime_named("redpanda")->background_groups, "cloud_topics_compaction"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_task_on_a_shared_cpu_is_a_task_however_the_time_divides),
        cmocka_unit_test(a_short_task_that_waits_long_is_starved_and_keeps_its_stack),
        cmocka_unit_test(the_json_keeps_a_long_stall_that_follows_a_thousand_of_one_length),
        cmocka_unit_test(a_loop_that_turns_is_no_stall_though_one_poller_takes_most_of_it),
        cmocka_unit_test(a_short_throttle_is_told_from_a_rival_beside_it),
        cmocka_unit_test(an_idle_handler_that_polls_makes_no_stall),
        cmocka_unit_test(stalls_pass_only_where_they_would_have_been_seen),
        cmocka_unit_test(bursts_do_not_pass_on_a_shared_cpu),
        cmocka_unit_test(time_past_the_slice_that_is_no_stall_is_a_flood),
        cmocka_unit_test(a_partly_loaded_shard_under_a_tight_quota_has_no_sampled_load),
        cmocka_unit_test(a_thread_that_is_busy_whenever_awake_and_mostly_sleeps_is_not_pegged),
        cmocka_unit_test(descriptions_follow_their_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
