/* Incidents, each as a small trace with its right answer. */
#include "support.h"

#include "analysis/candidates.h"
#include "host/cpu_times.h"

#define IDLE(thread) thread ";" LOOP ";clock_gettime 1000\n"
#define BUSY(thread) thread ";" TASK ";merge;hash_rows 990\n" thread ";" LOOP " 10\n"

static const char *verdict_on(struct trace *trace)
{
    return verdict(&scene_report(trace)->findings);
}

static struct trace *loads(const double *percents, int32_t count)
{
    struct trace *trace = scene(count, NULL);
    for (int32_t shard = 0; shard < count; shard++)
        scene_busy(trace, shard, percents[shard]);
    return trace;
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
        struct trace *trace = scene(4, NULL);
        for (int32_t shard = 0; shard < 4; shard++)
            scene_metric(trace, shard, SHARD_UTILIZATION, "", gauges[i][shard], gauges[i][shard]);
        const sk_report *report = scene_report(trace);
        assert_string_equal(verdict(&report->findings), "");
        assert_near(ledger_hottest(report->ledger, false)->load, gauges[i][0], 0);
        assert_int_equal(report->ledger->shards.items[0].load_source, LOAD_GAUGE);
    }
}

static void one_hot_shard_of_eight_is_pegged_and_imbalanced(void **state)
{
    struct trace *trace = scene(8, BUSY("reactor-5"));
    for (int32_t shard = 0; shard < 8; shard++) {
        scene_busy(trace, shard, shard == 5 ? 98 : 20);
        scene_shard(trace, shard)->sampled = scene_shard(trace, shard)->profiled = shard == 5;
    }
    const sk_report *report = scene_report(trace);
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

static struct trace *compacting(double statement_starved_seconds)
{
    struct trace *trace = loads((double[]){ 100, 15 }, 2);
    scene_metric(trace, 0, GROUP_RUNTIME, "compaction", 5, 13);
    scene_metric(trace, 0, GROUP_RUNTIME, "statement", 5, 6.5);
    scene_metric(trace, 0, GROUP_STARVED, "statement", 5, 5 + statement_starved_seconds);
    return trace;
}

static void a_survey_keeps_the_shard_with_foreground_work(void **state)
{
    /* The seconds of compaction in ten. A slow scrape can give more than is possible. */
    static const struct {
        double compaction;
        int candidates;
    } cases[] = { { 10, 4 }, { 20, 8 }, { NAN, 8 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trace *trace = loads((double[]){ 100, 100, 100, 100, 1, 1, 90, 1, 0, 0, 0, 0 }, 12);
        for (int32_t shard = 0; shard < 4 && !isnan(cases[i].compaction); shard++)
            scene_metric(trace, shard, GROUP_RUNTIME, "compaction", 0, cases[i].compaction);
        scene_metric(trace, 6, GROUP_RUNTIME, "statement", 0, 9);
        scoped_cpus hwloc_bitmap_t candidates = hwloc_bitmap_alloc();
        candidates_choose(scene_report(trace)->ledger, true, candidates);
        assert_true(hwloc_bitmap_isset(candidates, 6));
        assert_int_equal(hwloc_bitmap_weight(candidates), cases[i].candidates);
    }
}

static void background_work_is_a_note_until_it_starves_a_group(void **state)
{
    assert_string_equal(verdict_on(compacting(0)), "pegged:0:note");
    assert_string_equal(verdict_on(compacting(6)), "pegged:0:warning");
}

static void the_counter_outranks_a_gauge_that_reads_zero(void **state)
{
    struct trace *trace = loads((double[]){ 15, 30 }, 2);
    scene_metric(trace, 0, SHARD_UTILIZATION, "", 15, 15);
    scene_metric(trace, 1, SHARD_UTILIZATION, "", 0, 0);
    assert_int_equal(ledger_hottest(scene_report(trace)->ledger, false)->thread->shard, 1);
}

static struct trace *with_scrapes(const char *folded, enum scrape_outcome outcome)
{
    struct trace *trace = scene(1, folded);
    scene_series(trace, SCRAPE_OUTCOME, 0, NULL, outcome, outcome);
    return trace;
}

static void stuck_takes_one_task_and_a_hung_endpoint(void **state)
{
    const char *one_task = "scylla;" TASK ";merge;hash_rows 900\nscylla;" TASK ";merge;compare 100\n";
    const sk_report *report = scene_report(with_scrapes(one_task, SCRAPE_HUNG));
    assert_string_equal(verdict(&report->findings), "stuck:0:critical");
    assert_contains(report->findings.list.items[0].message, "hash_rows <- merge");
    assert_string_equal(verdict_on(with_scrapes(one_task, SCRAPE_FAILED)), "pegged:0:warning");
    assert_string_equal(verdict_on(with_scrapes(BUSY("scylla"), SCRAPE_HUNG)),
                        "pegged:0:warning low-confidence:0:note");
    assert_string_equal(
        verdict_on(
            with_scrapes("scylla;" TASK ";a 999\nscylla;" LOOP ";seastar::reactor::run_some_tasks 1\n", SCRAPE_HUNG)),
        "pegged:0:warning low-confidence:0:note");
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

static struct trace *kept_waiting_by(const char *name)
{
    struct trace *trace = scene(1, BUSY("scylla"));
    scene_time(trace, 0, 60, 40);
    scene_cpu_task(trace, 0, 777, name, name[0] ? 40 : 0);
    return trace;
}

static void a_intruder_is_named_with_its_pid_and_share(void **state)
{
    const sk_report *report = scene_report(kept_waiting_by("backup"));
    assert_string_equal(verdict(&report->findings), "starved:0:warning");
    assert_contains(report->findings.list.items[0].message, "backup (pid 777) takes 40%");
}

static void we_and_its_helpers_are_no_intruders(void **state)
{
    assert_string_equal(verdict_on(kept_waiting_by("shardprof")), "pegged:0:warning");
    assert_string_equal(verdict_on(kept_waiting_by("")), "pegged:0:warning");
    struct trace *trace = kept_waiting_by("syscall-0");
    trace_add_thread(trace, &(struct trace_thread){ .tid = 777, .role = ROLE_HELPER, .name = "syscall-0" });
    scene_series(trace, THREAD_RUN, (int32_t)trace->threads.count - 1, NULL, 0, 4e9);
    assert_string_equal(verdict_on(trace), "pegged:0:warning");
}

static void a_sampled_load_is_never_credited_to_a_counter(void **state)
{
    struct trace *trace = scene(1, BUSY("scylla"));
    scene_time(trace, 0, 40, 60);
    scene_cpu_task(trace, 0, 777, "", 0);
    const sk_report *report = scene_report(trace);
    assert_int_equal(report->ledger->shards.items[0].load_source, LOAD_SAMPLES);
    assert_contains(finding_named(&report->findings, "pegged")->message, "over half of it in waiting for a CPU");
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
    struct trace *trace = scene(1, BUSY("scylla"));
    trace->kernel_hidden = true;
    scene_thread(trace, 0, THREAD_USER, 0, 200);
    scene_thread(trace, 0, THREAD_SYSTEM, 0, 800);
    const sk_report *report = scene_report(trace);
    assert_near(report->ledger->shards.items[0].time[STATE_UNKNOWN], 80, 0.01);
    assert_near(report->ledger->shards.items[0].time[STATE_WORK], 19.8, 0.01);
    assert_near(evidence_number(finding_named(&report->findings, "low-confidence"), "unseen_system"), 80, 0.01);
}

static void work_and_polling_that_cannot_be_told_are_not_zero(void **state)
{
    const double *time = scene_report(scene(1, "scylla;main;mystery 1000\n"))->ledger->shards.items[0].time;
    assert_near(time[STATE_UNKNOWN], 100, 0.01);
    assert_true(isnan(time[STATE_WORK]) && isnan(time[STATE_POLLING]));
    time = scene_report(scene(1, "scylla;main;mystery 50\nscylla;" LOOP " 950\n"))->ledger->shards.items[0].time;
    assert_near(time[STATE_WORK], 0, 0);
}

static void a_counter_that_steps_back_or_leaps_is_not_believed(void **state)
{
    const double afters[] = { -1.051, 3, 18446744073709551.615 };
    for (size_t i = 0; i < COUNT_OF(afters); i++) {
        struct trace *trace = scene(1, IDLE("scylla"));
        scene_metric(trace, 0, SHARD_BUSY, "", 500, afters[i]);
        const sk_report *report = scene_report(trace);
        assert_string_equal(verdict(&report->findings), "");
        assert_int_equal(report->ledger->shards.items[0].load_source, LOAD_SAMPLES);
    }
}

static void a_counter_at_100_over_polling_is_busy_without_work(void **state)
{
    struct trace *trace = scene(1, "scylla;" LOOP " 950\nscylla;" TASK " 50\n");
    scene_busy(trace, 0, 100);
    assert_string_equal(verdict_on(trace), "busy-without-work:0:warning pegged:0:warning low-confidence:0:note");
}

static void a_read_is_named_with_its_file_and_caller(void **state)
{
    struct trace *trace = scene(
        1, "scylla;" TASK ";read_entropy;__libc_read" SYSCALL("read") ";chacha_permute_[k] 4000\n" IDLE("scylla"));
    trace->segments.items[0].events.items[0].file = "/dev/urandom";
    const sk_report *report = scene_report(trace);
    assert_string_equal(verdict(&report->findings), "kernel-heavy:0:warning");
    assert_contains(report->findings.list.items[0].message, "80% in read on /dev/urandom, called by read_entropy");
}

static void page_faults_come_with_their_rate(void **state)
{
    struct trace *trace = scene(
        1, "scylla;" TASK ";fill;asm_exc_page_fault_[k];handle_mm_fault_[k];clear_page_erms_[k] 1500\n" IDLE("scylla"));
    scene_thread(trace, 0, THREAD_MINOR_FAULTS, 0, 2500000);
    assert_contains(finding_named(&scene_report(trace)->findings, "kernel-heavy")->message,
                    "60% in page faults, under fill, at 250000 a second");
}

/* Its first stack is the task's and its second the loop's, and it was asleep at all of 1,000 looks. */
static struct trace *sleeping(uint64_t looks_in_task, double longest_ms)
{
    struct trace *trace = scene(1, "scylla;" TASK ";wait_for_lock 1\nscylla;" LOOP " 3\n");
    scene_time(trace, 0, 0.3, 0);
    scene_event(trace, (struct event){ .kind = EVENT_LOOK, .count = 1000 });
    scene_event(trace, (struct event){ .kind = EVENT_SLEEP,
                                       .stack = 0,
                                       .call = "fsync",
                                       .file = "/var/log/app",
                                       .count = looks_in_task,
                                       .longest_ns = ns_of(longest_ms / 1000) });
    scene_event(trace, (struct event){ .kind = EVENT_SLEEP,
                                       .stack = 1,
                                       .call = "io_pgetevents",
                                       .count = 1000 - looks_in_task,
                                       .longest_ns = ns_of(1) });
    return trace;
}

static void a_slow_close_is_put_down_to_the_file_system(void **state)
{
    struct trace *trace = scene(1, "scylla;" TASK ";remove_file 1\nscylla;" LOOP " 3\n");
    scene_time(trace, 0, 90, 0);
    scene_event(trace, (struct event){ .kind = EVENT_LOOK, .count = 1000 });
    scene_event(trace, (struct event){ .kind = EVENT_SLEEP, .call = "close", .count = 100, .longest_ns = ns_of(0.4) });
    assert_contains(finding_named(&scene_report(trace)->findings, "blocked")->advice, "file system");
}

static void a_task_that_sleeps_is_blocked_and_not_steal(void **state)
{
    struct trace *trace = sleeping(286, 400);
    scene_metric(trace, 0, SHARD_UTILIZATION, "", 0, 0);
    scene_metric(trace, 0, GROUP_RUNTIME, "main", 0, 2.86);
    scene_metric(trace, 0, GROUP_OVERRUN, "main", 0, 2.86);
    const sk_report *report = scene_report(trace);
    assert_string_equal(verdict(&report->findings), "blocked:0:warning");
    assert_contains(report->findings.list.items[0].message,
                    "for up to 400 ms at once, in fsync on /var/log/app, called by wait_for_lock");
    assert_near(evidence_number(&report->findings.list.items[0], "overrun"), 28.6, 0.01);
    assert_near(report->ledger->shards.items[0].time[STATE_BLOCKED], 28.5, 0.1);
    assert_near(report->ledger->shards.items[0].load, 28.6, 0.1);
}

static void one_long_block_is_enough_and_the_whole_window_is_stuck(void **state)
{
    assert_string_equal(verdict_on(sleeping(12, 120)), "blocked:0:warning");
    assert_string_equal(verdict_on(sleeping(40, 50)), "");
    assert_string_equal(verdict_on(sleeping(1000, 10000)), "stuck:0:critical");
}

static void add_quota(struct trace *trace, const char *cgroup, double throttled_seconds)
{
    const struct labels labels = { { { "cgroup", cgroup } } };
    scene_series(trace, PROCESS_QUOTAS, 0, NULL, 1, 1);
    scene_series(trace, CGROUP_QUOTA, 0, &labels, 0.5, 0.5);
    scene_series(trace, CGROUP_THROTTLED, 0, &labels, 0, throttled_seconds * 1e9);
}

static struct trace *under_quota(double throttled_seconds)
{
    struct trace *trace = scene(2, BUSY("scylla") BUSY("reactor-1"));
    for (int32_t shard = 0; shard < 2; shard++) {
        scene_time(trace, shard, throttled_seconds > 0 ? 25 : 100, throttled_seconds > 0 ? 75 : 0);
        scene_metric(trace, shard, SHARD_STALL_REPORTS, "", 0, throttled_seconds);
    }
    add_quota(trace, "/kubepods", throttled_seconds);
    return trace;
}

static void a_quota_is_throttled_not_starved_and_explains_its_stalls(void **state)
{
    const sk_report *report = scene_report(under_quota(14.6));
    assert_string_equal(verdict(&report->findings), "throttled:0:warning throttled:1:warning");
    assert_near(report->ledger->shards.items[1].time[STATE_THROTTLED], 73, 0.01);
    assert_near(report->ledger->shards.items[1].time[STATE_WAITING], 2, 0.01);
    assert_near(scene_report(under_quota(400))->ledger->shards.items[1].time[STATE_THROTTLED], 75, 0.01);
    assert_string_equal(verdict_on(under_quota(0)), "pegged:0:warning pegged:1:warning");
}

static void add_cpu(struct trace *trace, struct cpu_usage usage, double interrupts_per_second)
{
    const struct metric *const metrics[] = { CPU_TASKS, CPU_IDLE, CPU_INTERRUPT_TIME, CPU_STEAL };
    const double percents[] = { usage.tasks, usage.idle, usage.interrupts, usage.steal };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        trace_add_rise(trace, metrics[i], usage.cpu, NULL, 0, trace_end_ns(trace), percents[i] * SCENE_SECONDS * 1e7);
    scene_series(trace, CPU_INTERRUPTS, usage.cpu, &(struct labels){ { { "irq", "77" }, { "device", "eth0-TxRx-1" } } },
                 0, interrupts_per_second * SCENE_SECONDS);
}

static void a_nics_interrupts_on_a_shards_cpu_are_named(void **state)
{
    struct trace *trace = scene(2, IDLE("scylla") IDLE("reactor-1"));
    add_cpu(trace, (struct cpu_usage){ .cpu = 1, .tasks = 78, .interrupts = 22 }, 41000);
    const sk_report *report = scene_report(trace);
    assert_string_equal(verdict(&report->findings), "interrupts:1:warning");
    assert_contains(report->findings.list.items[0].message,
                    "22% of CPU 1 from shard 1, most of all IRQ 77 (eth0-TxRx-1) at 41000 a second");
}

static void a_shards_own_loopback_sends_are_no_interrupts(void **state)
{
    struct trace *trace =
        scene(1, "scylla;" TASK SYSCALL("sendto") ";do_softirq_[k];handle_softirqs_[k] 200\nscylla;" TASK
                                                  " 300\nscylla;" LOOP " 500\n");
    add_cpu(trace, (struct cpu_usage){ .cpu = 0, .tasks = 79, .interrupts = 21 }, 5000);
    assert_string_equal(verdict_on(trace), "");
}

static void a_saturated_interrupt_cpu_is_a_finding_without_a_shard(void **state)
{
    for (int percent = 80; percent <= 98; percent += 18) {
        struct trace *trace = scene(1, IDLE("scylla"));
        add_cpu(trace, (struct cpu_usage){ .cpu = 7, .interrupts = percent }, 0);
        assert_string_equal(verdict_on(trace), percent == 98 ? "interrupts:-1:warning" : "");
    }
}

static void steal_is_waiting_and_not_sleep(void **state)
{
    struct trace *trace = scene(2, IDLE("scylla") BUSY("reactor-1"));
    hwloc_bitmap_only(scene_shard(trace, 1)->cpus, 2);
    scene_time(trace, 1, 70, 0);
    add_cpu(trace, (struct cpu_usage){ .cpu = 1, .tasks = 50, .steal = 50 }, 0);
    add_cpu(trace, (struct cpu_usage){ .cpu = 2, .tasks = 70, .steal = 30 }, 0);
    const sk_report *report = scene_report(trace);
    assert_string_equal(verdict(&report->findings), "steal:1:warning imbalance:1:warning");
    assert_near(report->ledger->shards.items[1].time[STATE_WAITING], 30, 0.01);
    assert_near(report->ledger->shards.items[1].time[STATE_SLEEPING], 0, 0.01);
}

static void a_steal_counter_that_steps_back_or_wraps_gives_nothing(void **state)
{
    static const char *const afters[] = { "cpu0 1000 0 0 0 0 0 0 4", "cpu0 1000 0 0 0 0 0 0 18446744073709550565" };
    for (size_t i = 0; i < COUNT_OF(afters); i++) {
        scoped_array cpu_times_array before = { 0 };
        scoped_array cpu_times_array after = { 0 };
        struct trace *trace = scene(1, IDLE("scylla"));
        scene_time(trace, 0, 50, 0);
        assert_true(cpu_times_parse("cpu0 500 0 0 0 0 0 0 1055", &before) && cpu_times_parse(afters[i], &after));
        scoped_array cpu_usage_array usage = { 0 };
        cpu_usage_between(&before, &after, SCENE_SECONDS, &usage);
        array_each (cpu, &usage)
            add_cpu(trace, *cpu, 0);
        scene_metric(trace, 0, SHARD_STALL_REPORTS, "", 9, 0);
        const sk_report *report = scene_report(trace);
        assert_string_equal(verdict(&report->findings), "");
        assert_true(isnan(report->ledger->shards.items[0].steal));
    }
}

static void paging_takes_both_swap_and_major_faults(void **state)
{
    for (int swapped = 0; swapped <= 1; swapped++)
        for (int faulting = 0; faulting <= 1; faulting++) {
            struct trace *trace = scene(1, IDLE("scylla"));
            scene_series(trace, PROCESS_SWAPPED, 0, NULL, 0, swapped ? 1 << 30 : 0);
            scene_thread(trace, 0, THREAD_MAJOR_FAULTS, 5000, faulting ? 5300 : 5000);
            assert_string_equal(verdict_on(trace), swapped && faulting ? "paging:0:warning" : "");
        }
}

static void stalls_are_reports_or_long_overruns(void **state)
{
    static const struct {
        double reports, overrun_seconds;
        const char *verdict;
    } cases[] = { { 1, 0, "stalls:0:warning" }, { 0, 1.1, "stalls:0:warning" }, { 0, 0.7, "" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trace *trace = loads((double[]){ 30 }, 1);
        scene_metric(trace, 0, SHARD_STALL_REPORTS, "", 5, 5 + cases[i].reports);
        scene_metric(trace, 0, GROUP_RUNTIME, "main", 0, 3);
        scene_metric(trace, 0, GROUP_OVERRUN, "main", 0, cases[i].overrun_seconds);
        assert_string_equal(verdict_on(trace), cases[i].verdict);
    }
}

static void a_library_without_symbols_stays_in_the_total(void **state)
{
    const sk_report *report = scene_report(
        scene(1, "scylla;" TASK ";liblz4.so.1+0x4a10 500\nscylla;" TASK ";parse 400\nscylla;" LOOP " 100\n"));
    const struct shard_ledger *shard = &report->ledger->shards.items[0];
    assert_string_equal(shard->functions.items[0].function, "liblz4.so.1+0x4a10");
    assert_near(shard->functions.items[0].percent, 50, 0.01);
    assert_near(shard->time[STATE_WORK], 90, 0.01);
    assert_near(report->ledger->unnamed, 50, 0.01);
}

static void with_several_suspects_few_samples_do_not_prove_one_stuck(void **state)
{
    struct trace *trace = scene(2, "scylla;" TASK ";a 150\nreactor-1;" TASK ";b 150\n");
    scene_series(trace, SCRAPE_OUTCOME, 0, NULL, SCRAPE_HUNG, SCRAPE_HUNG);
    assert_false(findings_reach(&scene_report(trace)->findings, SK_CRITICAL));
}

static void a_shard_of_unknown_load_is_not_passed_over_for_an_idle_one(void **state)
{
    scoped(sk_report_free_scoped) sk_report *report =
        report_adopt(scene(2, IDLE("scylla") "reactor-1;[unknown] 1000\n"),
                     &(struct report_options){ .runtime = runtime_named("scylla"), .flags = SK_PROFILE_HOTTEST }, NULL);
    assert_false(report->ledger->shards.items[0].thread->profiled);
    assert_true(report->ledger->shards.items[1].thread->profiled);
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
        struct trace *trace = scene(2, folded.data);
        scene_time(trace, 0, (double)random_below(104), (double)random_below(104));
        add_cpu(trace,
                (struct cpu_usage){ .tasks = (double)random_below(100),
                                    .steal = (double)random_below(50),
                                    .interrupts = (double)random_below(50) },
                0);
        add_quota(trace, "/", (double)random_below(20));
        const uint64_t looks = random_below(100);
        scene_event(trace, (struct event){ .kind = EVENT_LOOK, .count = looks });
        scene_event(trace, (struct event){ .kind = EVENT_SLEEP,
                                           .call = random_below(2) ? "futex" : "epoll_pwait",
                                           .count = random_below(looks + 1) });
        scene_busy(trace, 0, (double)random_below(100));
        const struct shard_ledger *shard = &scene_report(trace)->ledger->shards.items[0];
        double sum = 0;
        for (size_t i = 0; i < STATE_COUNT; i++) {
            assert_false(shard->time[i] < -1e-9);
            sum += or_zero(shard->time[i]);
        }
        assert_near(sum, 100, 1e-6);
        assert_false(shard->load < 0 || shard->load > 100);
    }
}

static void a_call_whose_entry_left_by_a_jump_is_still_that_call(void **state)
{
    const sk_report *report =
        scene_report(scene(1, "scylla;" TASK ";writev;entry_SYSCALL_64_[k];do_syscall_64_[k];do_writev_[k];"
                              "tcp_sendmsg_[k];do_softirq_[k];net_rx_action_[k] 600\n"
                              "scylla;" LOOP " 400\n"));
    assert_string_equal(verdict(&report->findings), "kernel-heavy:0:note");
    assert_string_equal(evidence_text(finding_named(&report->findings, "kernel-heavy"), "call"), "writev");
}

static void a_busier_group_of_shards_is_an_imbalance_and_may_be_a_node(void **state)
{
    for (int32_t hot = 1; hot < 8; hot++) {
        struct trace *trace = scene(8, NULL);
        for (int32_t shard = 0; shard < 8; shard++) {
            scene_busy(trace, shard, shard >= 8 - hot ? 80 : 40);
            scene_series(trace, CPU_NODE, shard, NULL, shard >= 4, shard >= 4);
        }
        const struct finding *finding = finding_named(&scene_report(trace)->findings, "imbalance");
        assert_int_equal(*finding->id != 0, hot < 7);
        assert_int_equal(evidence_number(finding, "node") == 1, hot == 4);
        if (hot == 4)
            assert_contains(finding->message, "shards 4-7, which are NUMA node 1's,");
    }
}

static void a_counter_that_stands_still_is_not_believed(void **state)
{
    struct trace *trace = scene(1, BUSY("scylla"));
    scene_busy(trace, 0, 0);
    assert_string_equal(verdict_on(trace), "pegged:0:warning low-confidence:0:note");
}

static void tasks_explain_only_as_much_of_the_loop_as_they_can(void **state)
{
    for (int many = 0; many <= 1; many++) {
        struct trace *trace = scene(1, IDLE("scylla"));
        scene_busy(trace, 0, 60);
        scene_metric(trace, 0, SHARD_TASKS, "", 0, many ? 1e7 : 1e3);
        assert_string_equal(verdict_on(trace), many ? "" : "busy-without-work:0:warning low-confidence:0:note");
    }
}

static void without_a_heartbeat_the_histogram_counts_stalls(void **state)
{
    for (int slow = 2; slow <= 3; slow++) {
        struct trace *trace = scene(1, IDLE("scylla"));
        const char *const limits[] = { "4096.000000", "5120.000000", "57344.000000", "+Inf" };
        const double rises[] = { 90, 100, 100 + slow, 100 + slow };
        for (size_t i = 0; i < COUNT_OF(limits); i++)
            scene_series(trace, SHARD_STALL_BUCKETS, -1, &(struct labels){ { { "le", limits[i] } } }, 7, 7 + rises[i]);
        assert_string_equal(verdict_on(trace), slow == 3 ? "stalls:-1:warning" : "");
    }
}

/* The waits of requests that arrive each 10 us, against stalls drawn at random. */
static void loop_delay_is_what_arriving_requests_wait(void **state)
{
    static double waits_ms[SCENE_SECONDS * 100000];
    for (int round = 0; round < 5; round++) {
        struct trace *trace = scene(1, IDLE("scylla"));
        trace->least_stall_ns = 2 * NS_PER_MS;
        scene_thread(trace, 0, THREAD_WATCHED, 0, SCENE_SECONDS * 1e9);
        memset(waits_ms, 0, sizeof waits_ms);
        for (uint64_t start_ms = 100; start_ms < 9900; start_ms += 100 + random_below(200)) {
            const uint64_t length_ms = 3 + random_below(60);
            trace_add_event(trace, (struct event){ .kind = EVENT_STALL,
                                                   .count = 1,
                                                   .start_ns = start_ms * NS_PER_MS,
                                                   .end_ns = (start_ms + length_ms) * NS_PER_MS,
                                                   .longest_ns = length_ms * NS_PER_MS });
            for (uint64_t step = 0; step < length_ms * 100; step++)
                waits_ms[start_ms * 100 + step] = (double)length_ms - (double)step / 100;
        }
        qsort(waits_ms, COUNT_OF(waits_ms), sizeof *waits_ms, compare_doubles);
        const struct loop_delay delay = scene_report(trace)->ledger->shards.items[0].loop_delay;
        assert_near(delay.p99_ms, waits_ms[COUNT_OF(waits_ms) / 100 * 99], 0.05);
        assert_near(delay.p999_ms, waits_ms[COUNT_OF(waits_ms) / 1000 * 999], 0.05);
        assert_near(delay.max_ms, waits_ms[COUNT_OF(waits_ms) - 1], 0.05);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_polling_shard_without_load_is_idle),
        cmocka_unit_test(without_a_heartbeat_the_histogram_counts_stalls),
        cmocka_unit_test(loop_delay_is_what_arriving_requests_wait),
        cmocka_unit_test(a_busier_group_of_shards_is_an_imbalance_and_may_be_a_node),
        cmocka_unit_test(a_counter_that_stands_still_is_not_believed),
        cmocka_unit_test(tasks_explain_only_as_much_of_the_loop_as_they_can),
        cmocka_unit_test(gauges_are_percentages_and_small_ones_are_idle),
        cmocka_unit_test(one_hot_shard_of_eight_is_pegged_and_imbalanced),
        cmocka_unit_test(imbalance_needs_no_pegged_shard),
        cmocka_unit_test(a_survey_keeps_the_shard_with_foreground_work),
        cmocka_unit_test(background_work_is_a_note_until_it_starves_a_group),
        cmocka_unit_test(the_counter_outranks_a_gauge_that_reads_zero),
        cmocka_unit_test(stuck_takes_one_task_and_a_hung_endpoint),
        cmocka_unit_test(a_contended_lock_under_the_idle_path_is_kernel_not_polling),
        cmocka_unit_test(the_caller_of_an_unlock_is_blamed),
        cmocka_unit_test(a_intruder_is_named_with_its_pid_and_share),
        cmocka_unit_test(we_and_its_helpers_are_no_intruders),
        cmocka_unit_test(a_sampled_load_is_never_credited_to_a_counter),
        cmocka_unit_test(stacks_that_match_no_rule_give_no_load),
        cmocka_unit_test(unseen_system_time_is_unknown_not_work),
        cmocka_unit_test(work_and_polling_that_cannot_be_told_are_not_zero),
        cmocka_unit_test(a_counter_that_steps_back_or_leaps_is_not_believed),
        cmocka_unit_test(a_counter_at_100_over_polling_is_busy_without_work),
        cmocka_unit_test(a_read_is_named_with_its_file_and_caller),
        cmocka_unit_test(page_faults_come_with_their_rate),
        cmocka_unit_test(a_slow_close_is_put_down_to_the_file_system),
        cmocka_unit_test(a_task_that_sleeps_is_blocked_and_not_steal),
        cmocka_unit_test(one_long_block_is_enough_and_the_whole_window_is_stuck),
        cmocka_unit_test(a_quota_is_throttled_not_starved_and_explains_its_stalls),
        cmocka_unit_test(a_nics_interrupts_on_a_shards_cpu_are_named),
        cmocka_unit_test(a_shards_own_loopback_sends_are_no_interrupts),
        cmocka_unit_test(a_saturated_interrupt_cpu_is_a_finding_without_a_shard),
        cmocka_unit_test(steal_is_waiting_and_not_sleep),
        cmocka_unit_test(a_steal_counter_that_steps_back_or_wraps_gives_nothing),
        cmocka_unit_test(paging_takes_both_swap_and_major_faults),
        cmocka_unit_test(stalls_are_reports_or_long_overruns),
        cmocka_unit_test(a_library_without_symbols_stays_in_the_total),
        cmocka_unit_test(with_several_suspects_few_samples_do_not_prove_one_stuck),
        cmocka_unit_test(a_shard_of_unknown_load_is_not_passed_over_for_an_idle_one),
        cmocka_unit_test(any_ledger_sums_to_100),
        cmocka_unit_test(a_call_whose_entry_left_by_a_jump_is_still_that_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
