/* Stalls as the scheduler's switches show them: how they divide, what held them up, and who is to blame. */
#include "support.h"

#include "source/heartbeat/evidence.h"

#define HOOK "bpf_trace_run4 __schedule schedule "
#define CALL " do_syscall_64 entry_SYSCALL_64_after_hwframe"
#define WAKES "bpf_trace_run1 try_to_wake_up "
#define MAPS_READER WAKES "rwsem_wake up_read m_stop seq_read vfs_read" CALL

static struct trace *switched_scene(void)
{
    struct trace *trace = scene(1, "scylla;" TASK ";query 2000\nscylla;" LOOP " 3000\n");
    trace->least_stall_ns = 2 * NS_PER_MS;
    trace->origin.stall_source = "bpf";
    scene_thread(trace, 0, THREAD_WATCHED, 0, SCENE_SECONDS * 1e9);
    return trace;
}

/* Deepest first. */
static uint32_t kernel_stack(struct trace *trace, const char *functions)
{
    union stack_buffer buffer = { 0 };
    scoped_free char *copy = strdup(functions);
    const uint32_t module = stacks_add_module(&trace->stacks, "[kernel]", "", true);
    for (char *rest = copy; rest;) {
        const char *function = strsep(&rest, " ");
        const uint32_t location = stacks_add_location(&trace->stacks, module, hash_bytes(function, strlen(function)));
        stacks_name(&trace->stacks, location, &(struct source_frame){ .function = function }, 1, false);
        buffer.stack.locations[buffer.stack.depth++] = location;
    }
    return stacks_add(&trace->stacks, &buffer.stack);
}

static void add(struct trace *trace, uint64_t start_ms, struct stall_record record)
{
    scoped_array event_array recent = { 0 };
    record.start_ns = start_ms * NS_PER_MS;
    record.end_ns = record.seen_ns = record.start_ns + record.followed_ns;
    assert_true(array_add(
        &recent, (struct event){ .kind = EVENT_SLEEP, .start_ns = record.start_ns, .count = 1, .call = "mmap" }));
    add_stall(trace, scene_shard(trace, 0), &record, false, &recent);
}

static const sk_report *blocked(const char *sleep, const char *waker_stack, struct party waker)
{
    struct trace *trace = switched_scene();
    add(trace, 1000,
        (struct stall_record){ .followed_ns = 80 * NS_PER_MS,
                               .blocked_ns = 80 * NS_PER_MS,
                               .kernel_stack = kernel_stack(trace, sleep),
                               .waker = waker,
                               .waker_stack = kernel_stack(trace, waker_stack) });
    return scene_report(trace);
}

static void each_holdup_is_told_by_its_frames_on_old_kernels_and_new(void **state)
{
    static const struct {
        const char *sleep, *waker, *holdup, *advice;
    } cases[] = {
        { HOOK "rwsem_down_write_slowpath down_write_killable vm_mmap_pgoff" CALL, "telegraf", "mmap_lock",
          "stop telegraf" },
        { HOOK "rwsem_down_read_slowpath do_user_addr_fault exc_page_fault", "ps", "mmap_lock", "stop ps (pid 7)" },
        { HOOK "__vma_start_write mprotect_fixup do_mprotect_pkey" CALL, "agent", "mmap_lock", "smaps" },
        { HOOK "rwsem_down_read_slowpath do_user_addr_fault", "khugepaged", "huge-pages", "defrag" },
        { HOOK "rwsem_down_write_slowpath down_write xfs_ilock xfs_vn_update_time aio_write" CALL, "tar", "xfs",
          "backup" },
        { HOOK "rwsem_down_read_slowpath xfs_ilock xfs_filemap_fault do_user_addr_fault", "tar", "xfs", "backup" },
        { HOOK "pipe_write vfs_write" CALL, "fluentd", "reader", "mend the reader, fluentd" },
        { HOOK "sock_alloc_send_pskb unix_stream_sendmsg" CALL, "systemd-journal", "reader", "systemd-journal" },
        { HOOK "futex_wait do_futex" CALL, "helper", NULL, "makers" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const sk_report *report = blocked(cases[i].sleep, MAPS_READER, (struct party){ cases[i].waker, 7, false });
        const struct finding *finding = finding_named(&report->findings, "stalls");
        assert_string_equal(finding_text(finding, "holdup"), cases[i].holdup ? cases[i].holdup : "");
        assert_string_equal(finding_text(finding, "culprit"), cases[i].waker);
        assert_contains(finding->message, cases[i].waker);
        assert_contains(finding->advice, cases[i].advice);
        assert_null(strstr(finding_text(finding, "kernel_stack"), "bpf_"));
    }
}

static void a_task_that_an_interrupt_borrowed_is_not_blamed(void **state)
{
    static const char *const wakers[] = { WAKES "hrtimer_wakeup sysvec_apic_timer_interrupt vfs_read" CALL,
                                          WAKES "xfs_buf_ioend blk_done_softirq handle_softirqs",
                                          WAKES "xlog_state_done_syncing xlog_ioend_work worker_thread",
                                          "[kernel] [kernel]" };
    for (size_t i = 0; i < COUNT_OF(wakers); i++) {
        const sk_report *report = blocked(HOOK "xlog_wait" CALL, wakers[i], (struct party){ "bystander", 7, false });
        const struct stall *stall = report->ledger->shards.items->stalls.items;
        assert_int_equal(stall->holdup, HOLDUP_XFS);
        assert_null(stall->culprit.name);
    }
}

static void only_a_task_that_reads_is_the_slow_reader(void **state)
{
    static const struct {
        const char *sleep, *waker;
        bool reads;
    } cases[] = {
        { HOOK "pipe_write" CALL, WAKES "__wake_up_sync_key anon_pipe_read vfs_read" CALL, true },
        { HOOK "unix_dgram_sendmsg" CALL, WAKES "__unix_dgram_recvmsg sock_recvmsg" CALL, true },
        { HOOK "pipe_write" CALL, WAKES "wakeup_pipe_writers do_splice" CALL, true },
        { HOOK "__mutex_lock pipe_write" CALL, WAKES "__mutex_unlock_slowpath pipe_write vfs_write" CALL, false },
        { HOOK "pipe_write" CALL, WAKES "complete_signal kill_pid_info" CALL, false },
        { HOOK "n_tty_write" CALL, WAKES "flush_to_ldisc worker_thread kthread", false },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const sk_report *report = blocked(cases[i].sleep, cases[i].waker, (struct party){ "other", 7, false });
        const struct finding *finding = finding_named(&report->findings, "stalls");
        assert_string_equal(finding_text(finding, "holdup"), "reader");
        assert_string_equal(finding_text(finding, "culprit"), cases[i].reads ? "other" : "");
    }
}

static void a_series_is_blamed_on_a_task_only_if_it_ended_a_third_of_it(void **state)
{
    for (uint64_t woken = 0; woken <= 10; woken++) {
        struct trace *trace = switched_scene();
        for (uint64_t i = 0; i < 10; i++)
            add(trace, 500 + 700 * i,
                (struct stall_record){ .followed_ns = 60 * NS_PER_MS,
                                       .blocked_ns = 60 * NS_PER_MS,
                                       .kernel_stack = kernel_stack(trace, HOOK "xfs_buf_lock" CALL),
                                       .waker = { i < woken ? "tar" : "kworker", 7, false },
                                       .waker_stack = kernel_stack(trace, i < woken ? WAKES "xfs_buf_unlock" CALL
                                                                                    : WAKES "xfs_buf_ioend") });
        const struct finding *finding = finding_named(&scene_report(trace)->findings, "stalls");
        assert_string_equal(finding_text(finding, "holdup"), "xfs");
        assert_string_equal(finding_text(finding, "culprit"), woken >= 4 ? "tar" : "");
    }
}

static void a_throttled_stall_uses_up_the_quota_so_a_rival_beside_it_keeps_the_blame(void **state)
{
    const struct labels labels = { { { "cgroup", "/db" } } };
    struct trace *trace = switched_scene();
    scene_time(trace, 0, 80, 20);
    scene_series(trace, PROCESS_QUOTAS, 0, NULL, 1, 1);
    scene_series(trace, CGROUP_QUOTA, 0, &labels, 0.4, 0.4);
    for (uint64_t ms = 0; ms <= SCENE_SECONDS * UINT64_C(1000); ms += 200)
        trace_add_point(trace, CGROUP_THROTTLED, 0, &labels, ms * NS_PER_MS, ms > 1000 ? 49e6 : 0);
    struct stall_record record = { .rival = { "backup", 7, false }, .kernel_stack = NO_INDEX, .waker_stack = NO_INDEX };
    record.followed_ns = record.waited_ns = 20 * NS_PER_MS;
    add(trace, 1010, record);
    record.followed_ns = 50 * NS_PER_MS;
    record.throttled_ns = 49 * NS_PER_MS;
    record.waited_ns = 1 * NS_PER_MS;
    add(trace, 1100, record);
    const struct stall *stalls = scene_report(trace)->ledger->shards.items->stalls.items;
    assert_int_equal(stalls[0].cause, STALL_STARVED);
    assert_string_equal(stalls[0].culprit.name, "backup");
    assert_int_equal(stalls[1].cause, STALL_THROTTLED);
}

static void our_own_reading_of_the_maps_is_our_cost(void **state)
{
    const sk_report *report =
        blocked(HOOK "down_write_killable vm_mmap_pgoff" CALL, MAPS_READER, (struct party){ "shardprof", 7, true });
    assert_int_equal(report->ledger->shards.items->stalls.count, 0);
    assert_int_equal(report->ledger->own_stalls, 1);
}

static void the_parts_sum_to_the_stall_and_one_that_is_nearly_all_is_its_cause(void **state)
{
    static const enum stall_cause causes[] = { STALL_BLOCKED, STALL_STARVED, STALL_THROTTLED };
    for (int round = 0; round < 60; round++) {
        uint64_t parts_us[] = { random_below(300), random_below(300), random_below(300) };
        const uint64_t ran_us = random_below(300);
        const size_t most = random_below(3);
        parts_us[most] = 3000 + random_below(200000);
        struct trace *trace = switched_scene();
        add(trace, 1000,
            (struct stall_record){ .followed_ns = (ran_us + parts_us[0] + parts_us[1] + parts_us[2]) * 1000,
                                   .blocked_ns = parts_us[0] * 1000,
                                   .waited_ns = parts_us[1] * 1000,
                                   .throttled_ns = parts_us[2] * 1000,
                                   .rival = { "backup", 7, false },
                                   .kernel_stack = NO_INDEX,
                                   .waker_stack = NO_INDEX });
        const struct stall *stall = scene_report(trace)->ledger->shards.items->stalls.items;
        const double parts_ms[] = { stall->blocked_ms, stall->waiting_ms, stall->throttled_ms };
        assert_int_equal(stall->cause, causes[most]);
        assert_int_equal(stall->culprit.pid, stall->cause == STALL_STARVED ? 7 : 0);
        for (size_t i = 0; i < COUNT_OF(parts_ms); i++)
            assert_near(parts_ms[i], (double)parts_us[i] / 1000, stall->length_ms / 100);
        assert_near(stall->running_ms + parts_ms[0] + parts_ms[1] + parts_ms[2], stall->length_ms, 1e-6);
    }
}

static bool is_worker_starved(double waiting_percent, double mean_ms)
{
    const struct labels labels = { { { "name", "kworker/0:1-dio/sda" } } };
    struct trace *trace = switched_scene();
    const double wait_ns = SCENE_SECONDS * 1e7 * waiting_percent;
    scene_series(trace, THREAD_WORKER_WAIT, 0, &labels, 0, wait_ns);
    scene_series(trace, THREAD_WORKER_WAITS, 0, &labels, 0, wait_ns / mean_ms / 1e6);
    return findings_warn_of(&scene_report(trace)->findings, "starved-worker");
}

static void a_worker_is_starved_if_it_waits_both_long_and_often(void **state)
{
    assert_true(is_worker_starved(90, 11));
    assert_false(is_worker_starved(3, 11));
    assert_false(is_worker_starved(90, 1.2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_holdup_is_told_by_its_frames_on_old_kernels_and_new),
        cmocka_unit_test(a_task_that_an_interrupt_borrowed_is_not_blamed),
        cmocka_unit_test(only_a_task_that_reads_is_the_slow_reader),
        cmocka_unit_test(a_series_is_blamed_on_a_task_only_if_it_ended_a_third_of_it),
        cmocka_unit_test(a_throttled_stall_uses_up_the_quota_so_a_rival_beside_it_keeps_the_blame),
        cmocka_unit_test(our_own_reading_of_the_maps_is_our_cost),
        cmocka_unit_test(the_parts_sum_to_the_stall_and_one_that_is_nearly_all_is_its_cause),
        cmocka_unit_test(a_worker_is_starved_if_it_waits_both_long_and_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
