/* Incidents, each as a small observation with its right answer. */
#include "support.h"

#define IDLE(thread) thread ";" LOOP ";clock_gettime 1000\n"
#define BUSY(thread) thread ";" TASK ";merge;hash_rows 990\n" thread ";" LOOP " 10\n"

static const char *verdict_on(struct observation *observation)
{
    return verdict(&scene_report(observation)->findings);
}

static struct observation *loads(const double *percents, int32_t count)
{
    struct observation *observation = scene(count, NULL);
    for (int32_t shard = 0; shard < count; shard++)
        scene_busy(observation, shard, percents[shard]);
    return observation;
}

static void a_polling_shard_without_load_is_idle(void **state)
{
    const sk_report *report = scene_report(scene(2, IDLE("scylla") IDLE("reactor-1")));
    assert_string_equal(verdict(&report->findings), "");
    assert_near(report->ledger->shards.items[0].load, 0, 0);
    assert_int_equal(report->ledger->shards.items[0].load_source, LOAD_SAMPLES);
}

static void gauges_are_percentages_and_small_ones_are_idle(void **state)
{
    const double gauges[][4] = { { 1.79, 0.46, 0.96, 1.54 }, { 0.17, 0.005, 0.05, 0.02 } };
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        struct observation *observation = scene(4, NULL);
        for (int32_t shard = 0; shard < 4; shard++)
            scene_metric(observation, shard, METRIC_UTILIZATION, "", gauges[i][shard], gauges[i][shard]);
        const sk_report *report = scene_report(observation);
        assert_string_equal(verdict(&report->findings), "");
        assert_near(ledger_hottest(report->ledger, false)->load, gauges[i][0], 0);
        assert_int_equal(report->ledger->shards.items[0].load_source, LOAD_GAUGE);
    }
}

static void one_hot_shard_of_eight_is_pegged_and_imbalanced(void **state)
{
    struct observation *observation = scene(8, BUSY("reactor-5"));
    for (int32_t shard = 0; shard < 8; shard++) {
        scene_busy(observation, shard, shard == 5 ? 98 : 20);
        scene_shard(observation, shard)->sampled = scene_shard(observation, shard)->profiled = shard == 5;
    }
    const sk_report *report = scene_report(observation);
    const struct finding *pegged = finding_named(&report->findings, "pegged");
    assert_string_equal(verdict(&report->findings), "pegged:5:warning imbalance:5:warning");
    assert_int_equal(pegged->tid, 105);
    assert_near(evidence_number(pegged, "cpu"), 5, 0);
    assert_contains(evidence_text(pegged, "function"), "hash_rows");
    assert_contains(evidence_text(pegged, "callers"), "merge");
}

static void imbalance_needs_no_pegged_shard(void **state)
{
    double percents[24];
    for (size_t shard = 0; shard < COUNT_OF(percents); shard++)
        percents[shard] = shard < 8 ? 70 : 50;
    assert_string_equal(verdict_on(loads(percents, 24)), "imbalance:0:note");
    assert_string_equal(verdict_on(loads((double[]){ 49, 1 }, 2)), "");
    assert_string_equal(verdict_on(loads((double[]){ 80, 66 }, 2)), "");
    assert_string_equal(verdict_on(loads((double[]){ 80 }, 1)), "");
}

static struct observation *compacting(double statement_starved_seconds)
{
    struct observation *observation = loads((double[]){ 100, 15 }, 2);
    scene_metric(observation, 0, METRIC_GROUP_RUNTIME, "compaction", 5, 13);
    scene_metric(observation, 0, METRIC_GROUP_RUNTIME, "statement", 5, 6.5);
    scene_metric(observation, 0, METRIC_GROUP_STARVED, "statement", 5, 5 + statement_starved_seconds);
    return observation;
}

static void background_work_is_a_note_until_it_starves_a_group(void **state)
{
    assert_string_equal(verdict_on(compacting(0)), "pegged:0:note");
    assert_string_equal(verdict_on(compacting(6)), "pegged:0:warning");
}

static void the_counter_outranks_a_gauge_that_reads_zero(void **state)
{
    struct observation *observation = loads((double[]){ 15, 30 }, 2);
    scene_metric(observation, 0, METRIC_UTILIZATION, "", 15, 15);
    scene_metric(observation, 1, METRIC_UTILIZATION, "", 0, 0);
    assert_int_equal(ledger_hottest(scene_report(observation)->ledger, false)->thread->shard, 1);
}

static struct observation *with_scrapes(const char *folded, enum scrape_outcome outcome)
{
    struct observation *observation = scene(1, folded);
    observation->before.outcome = observation->after.outcome = outcome;
    return observation;
}

static void stuck_takes_one_task_and_a_hung_endpoint(void **state)
{
    const char *one_task = "scylla;" TASK ";merge;hash_rows 900\nscylla;" TASK ";merge;compare 100\n";
    const sk_report *report = scene_report(with_scrapes(one_task, SCRAPE_HUNG));
    assert_string_equal(verdict(&report->findings), "stuck:0:critical");
    assert_contains(report->findings.list.items[0].message, "hash_rows <- merge");
    assert_string_equal(verdict_on(with_scrapes(one_task, SCRAPE_FAILED)), "pegged:0:warning");
    assert_string_equal(verdict_on(with_scrapes(BUSY("scylla"), SCRAPE_HUNG)), "pegged:0:warning");
    assert_string_equal(
        verdict_on(
            with_scrapes("scylla;" TASK ";a 999\nscylla;" LOOP ";seastar::reactor::run_some_tasks 1\n", SCRAPE_HUNG)),
        "pegged:0:warning");
}

static void a_contended_lock_under_the_idle_path_is_kernel_not_polling(void **state)
{
    const sk_report *report =
        scene_report(scene(1, "scylla;" LOOP ";seastar::reactor::try_sleep;syscall" SYSCALL(
                                  "membarrier") ";__mutex_lock.constprop.0_[k];osq_lock_[k] 600\n" IDLE("scylla")));
    assert_string_equal(verdict(&report->findings), "kernel-heavy:0:note");
    assert_contains(report->findings.list.items[0].message, "lock contention in membarrier");
}

static void the_caller_of_an_unlock_is_blamed(void **state)
{
    const sk_report *report =
        scene_report(scene(1, "scylla;" TASK ";send" SYSCALL(
                                  "sendmsg") ";alloc_iova_[k];_raw_spin_unlock_irqrestore_[k] 600\n" IDLE("scylla")));
    assert_string_equal(report->ledger->shards.items[0].functions.items[1].function, "alloc_iova");
}

static struct observation *kept_waiting_by(const char *name)
{
    struct observation *observation = scene(1, BUSY("scylla"));
    scene_time(observation, 0, 60, 40);
    scene_occupant(observation, 0, 777, name, name[0] ? 40 : 0);
    return observation;
}

static void a_rival_is_named_with_its_pid_and_share(void **state)
{
    const sk_report *report = scene_report(kept_waiting_by("backup"));
    assert_string_equal(verdict(&report->findings), "starved:0:warning");
    assert_contains(report->findings.list.items[0].message, "backup (pid 777) takes 40%");
}

static void we_and_its_helpers_are_no_rivals(void **state)
{
    assert_string_equal(verdict_on(kept_waiting_by("shardprof")), "pegged:0:warning");
    assert_string_equal(verdict_on(kept_waiting_by("")), "pegged:0:warning");
    struct observation *observation = kept_waiting_by("syscall-0");
    observation_add_thread(observation, &(struct observed_thread){ .tid = 777,
                                                                   .role = ROLE_HELPER,
                                                                   .name = "syscall-0",
                                                                   .before.valid = true,
                                                                   .after = { .valid = true, .run_ns = ns_of(4) } });
    assert_string_equal(verdict_on(observation), "pegged:0:warning");
}

static void stacks_that_match_no_rule_give_no_load(void **state)
{
    const sk_report *report = scene_report(scene(1, "scylla;[unknown];[unknown] 1000\n"));
    assert_string_equal(verdict(&report->findings), "low-confidence:0:note");
    assert_near(report->ledger->shards.items[0].time[STATE_UNKNOWN], 100, 0);
    assert_true(isnan(report->ledger->shards.items[0].load));
}

static void unseen_system_time_is_unknown_not_work(void **state)
{
    struct observation *observation = scene(1, BUSY("scylla"));
    observation->kernel_hidden = true;
    scene_shard(observation, 0)->after.user_ticks = 200;
    scene_shard(observation, 0)->after.system_ticks = 800;
    const sk_report *report = scene_report(observation);
    assert_near(report->ledger->shards.items[0].time[STATE_UNKNOWN], 80, 0.01);
    assert_near(report->ledger->shards.items[0].time[STATE_WORK], 19.8, 0.01);
    assert_near(evidence_number(finding_named(&report->findings, "low-confidence"), "unseen_system"), 80, 0.01);
}

static void a_counter_that_steps_back_or_leaps_is_not_believed(void **state)
{
    const double afters[] = { -1.051, 3, 18446744073709551.615 };
    for (size_t i = 0; i < COUNT_OF(afters); i++) {
        struct observation *observation = scene(1, IDLE("scylla"));
        scene_metric(observation, 0, METRIC_BUSY, "", 500, afters[i]);
        const sk_report *report = scene_report(observation);
        assert_string_equal(verdict(&report->findings), "");
        assert_int_equal(report->ledger->shards.items[0].load_source, LOAD_SAMPLES);
    }
}

static void any_ledger_sums_to_100(void **state)
{
    static const char *const stacks[] = {
        LOOP, TASK, TASK SYSCALL("read"), LOOP SYSCALL("epoll_pwait"), "mystery", "x;asm_exc_page_fault_[k]"
    };
    for (int round = 0; round < 300; round++) {
        scoped_text struct text folded = { 0 };
        text_add(&folded, "reactor-1;" LOOP " 1\n");
        for (size_t i = 0; i < COUNT_OF(stacks); i++)
            text_add(&folded, "scylla;%s %d\n", stacks[i], (int)(random_below(2) * random_below(500)));
        struct observation *observation = scene(2, folded.data);
        scene_time(observation, 0, (double)random_below(104), (double)random_below(104));
        const struct shard_ledger *shard = &scene_report(observation)->ledger->shards.items[0];
        double sum = 0;
        for (size_t i = 0; i < STATE_COUNT; i++) {
            assert_false(shard->time[i] < -1e-9);
            sum += or_zero(shard->time[i]);
        }
        assert_near(sum, 100, 1e-6);
        assert_false(shard->load < 0 || shard->load > 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_polling_shard_without_load_is_idle),
        cmocka_unit_test(gauges_are_percentages_and_small_ones_are_idle),
        cmocka_unit_test(one_hot_shard_of_eight_is_pegged_and_imbalanced),
        cmocka_unit_test(imbalance_needs_no_pegged_shard),
        cmocka_unit_test(background_work_is_a_note_until_it_starves_a_group),
        cmocka_unit_test(the_counter_outranks_a_gauge_that_reads_zero),
        cmocka_unit_test(stuck_takes_one_task_and_a_hung_endpoint),
        cmocka_unit_test(a_contended_lock_under_the_idle_path_is_kernel_not_polling),
        cmocka_unit_test(the_caller_of_an_unlock_is_blamed),
        cmocka_unit_test(a_rival_is_named_with_its_pid_and_share),
        cmocka_unit_test(we_and_its_helpers_are_no_rivals),
        cmocka_unit_test(stacks_that_match_no_rule_give_no_load),
        cmocka_unit_test(unseen_system_time_is_unknown_not_work),
        cmocka_unit_test(a_counter_that_steps_back_or_leaps_is_not_believed),
        cmocka_unit_test(any_ledger_sums_to_100),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
