/* What shardkit.h reads from stored inputs. The expected figures follow from how each was staged. */
#include "support.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <zlib.h>

#define INCIDENTS "tests/data/incidents/"

#define INTERLEAVED_LOG "tests/data/stalls/groups-interleaved-shards.log"
/* 2026-03-04 00:00 UTC, when simulate_recorder starts. */
#define MIDNIGHT_MS INT64_C(1772582400000)

DEFINE_SCOPED(sk_audit, sk_audit_free)
DEFINE_SCOPED(sk_log, sk_log_free)
DEFINE_SCOPED(sk_history, sk_history_free)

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

/* Its status files have both shards of pid 4 on CPU 0, where sha1sum was running too. */
static void a_snapshot_has_its_shared_cpu_and_its_intruder(void **state)
{
    const sk_find_options processes = { .size = sizeof processes, .sysroot = "tests/data/snapshot-1" };
    scoped(sk_audit_free_scoped) sk_audit *audit = sk_check(&processes, NULL, NULL);
    sk_finding finding = { .size = sizeof finding };
    assert_non_null(audit);
    assert_true(sk_audit_finding(audit, 0, &finding) == 0 && equal(finding.id, "shared-cpu") && finding.pid == 4);
    assert_true(sk_audit_finding(audit, 1, &finding) == 0 && equal(finding.id, "intruder"));
    assert_contains(finding.message, "sha1sum (pid 8)");
    assert_int_equal(sk_audit_finding(audit, 2, &finding), -1);
    assert_string_equal(sk_audit_passed(audit, 0), "unpinned");
    assert_null(sk_audit_passed(audit, 99));
    assert_int_equal(sk_audit_skipped(audit, 0, &(sk_skipped){ .size = sizeof(sk_skipped) }), -1);
    scoped_free char *json = sk_audit_json(audit, NULL);
    assert_contains(json, "\"intruder_pid\":8");
}

static void an_expectation_is_checked_and_a_plain_process_is_refused(void **state)
{
    sk_error error;
    const sk_find_options processes = { .size = sizeof processes, .sysroot = "tests/data/snapshot-1" };
    sk_check_options options = { .size = sizeof options, .expect = "0=0,1=1" };
    scoped(sk_audit_free_scoped) sk_audit *audit = sk_check(&processes, &options, NULL);
    sk_finding finding = { .size = sizeof finding, .id = "" };
    for (size_t i = 0; !equal(finding.id, "unexpected-affinity"); i++)
        assert_int_equal(sk_audit_finding(audit, i, &finding), 0);
    assert_int_equal(finding.shard, 1);
    options.seconds = 0.01;
    assert_null(sk_check(&processes, &options, &error));
    assert_contains(error.message, "0.1 or more");
    options = (sk_check_options){ .size = sizeof options, .shards = "7" };
    assert_null(sk_check(&processes, &options, NULL));
    assert_null(sk_check(&(sk_find_options){ .size = sizeof processes, .pid = getppid() }, NULL, &error));
    assert_contains(error.message, "is not a reactor");
    assert_null(sk_check(&(sk_find_options){ .size = sizeof processes, .pid = getpid() }, NULL, &error));
    assert_contains(error.message, "is our own");
}

/* Its five lines: 66, 123 and 231 ms of one stall on shard 3; 34 ms on shard 7 and 33 ms on shard 3, with one stack. */
static void a_log_gives_its_stalls_by_stack(void **state)
{
    scoped(sk_log_free_scoped) sk_log *log = sk_log_read((const char *[]){ INTERLEAVED_LOG, NULL }, NULL, NULL);
    sk_totals totals = { .size = sizeof totals };
    sk_group group = { .size = sizeof group };
    sk_frame frame = { .size = sizeof frame };
    assert_int_equal(sk_log_totals(log, &totals), 0);
    assert_true(totals.reports == 5 && totals.stalls == 3 && totals.total_ms == 231 + 34 + 33 && !totals.cut_files);
    assert_int_equal(sk_log_group(log, 1, &group), 0);
    assert_true(equal(group.kind, "stall") && group.count == 2 && group.total == 34 + 33 && group.largest == 34);
    assert_true(group.shard_count == 2 && group.shards[0] == 3 && group.shards[1] == 7);
    assert_true(group.host_count == 1 && equal(group.hosts[0], "node1"));
    /* date -d 2025-03-04T11:20:52Z +%s */
    assert_int_equal(group.last_unix_ms / 1000, 1741087252);
    assert_true(sk_log_frame(log, 1, 0, &frame) == 0 && frame.address == 0x9450d1 && !frame.function && !frame.module);
    assert_true(sk_log_frame(log, 1, 6, &frame) == 0 && frame.address == 0x891f4);
    assert_true(sk_log_frame(log, 1, 7, &frame) < 0 && sk_log_frame(log, 2, 0, &frame) < 0);
    assert_int_equal(sk_log_group(log, 2, &group), -1);
    assert_null(sk_log_remark(log, 0));
}

static void a_log_is_counted_for_some_shards_and_times(void **state)
{
    sk_error error;
    const sk_log_options options = { .size = sizeof options, .shards = "3", .to = "2025-03-04T11:20:40Z" };
    scoped(sk_log_free_scoped) sk_log *log = sk_log_read((const char *[]){ INTERLEAVED_LOG, NULL }, &options, NULL);
    sk_totals totals = { .size = sizeof totals };
    assert_true(sk_log_totals(log, &totals) == 0 && totals.stalls == 1 && totals.total_ms == 231);
    assert_null(sk_log_read((const char *[]){ INTERLEAVED_LOG, "missing", NULL }, NULL, &error));
    assert_int_equal(error.status, SK_NOT_FOUND);
    assert_null(sk_log_read((const char *[]){ NULL }, NULL, NULL));
}

/* As Seastar prints it: within the call, and from the start of the program. */
static __attribute__((noinline)) uintptr_t address_of_caller(void)
{
    Dl_info program;
    assert_true(dladdr(__builtin_return_address(0), &program));
    return (uintptr_t)__builtin_return_address(0) - 1 - (uintptr_t)program.dli_fbase;
}

static void a_cut_compressed_log_is_named_from_its_program(void **state)
{
    char path[] = "/tmp/shardkit-log-XXXXXX";
    gzFile file = gzdopen(mkstemp(path), "w");
    gzprintf(file, "Reactor stalled for 40 ms on shard 0. Backtrace: 0x%lx\n", (unsigned long)address_of_caller());
    gzprintf(file, "Segmentation fault on shard 2.\nBacktrace:\n  0x10\n");
    gzflush(file, Z_SYNC_FLUSH);
    const sk_log_options options = { .size = sizeof options,
                                     .executables = (const char *[]){ "/proc/self/exe", NULL } };
    scoped(sk_log_free_scoped) sk_log *log = sk_log_read((const char *[]){ path, NULL }, &options, NULL);
    gzclose(file);
    unlink(path);
    sk_totals totals = { .size = sizeof totals };
    sk_group group = { .size = sizeof group };
    sk_frame frame = { .size = sizeof frame };
    assert_true(sk_log_totals(log, &totals) == 0 && totals.stalls == 1 && totals.cut_files == 1);
    assert_int_equal(sk_log_frame(log, 0, 0, &frame), 0);
    assert_string_equal(frame.function, __func__);
    assert_true(sk_log_group(log, 1, &group) == 0 && equal(group.kind, "crash") && group.shards[0] == 2);
}

static void run(const char *const *words)
{
    pid_t pid;
    int status;
    assert_int_equal(posix_spawnp(&pid, words[0], NULL, NULL, (char *const *)words, environ), 0);
    assert_true(waitpid(pid, &status, 0) == pid && status == 0);
}

/* Two shards for two minutes. They take turns to stall for 80 ms in rebuild_index, 20 s past each minute. */
static int simulate_recorder(void **state)
{
    static char folder[] = "/tmp/shardkit-folder-XXXXXX";
    scoped_text struct text program = { 0 };
    text_add(&program, "%s/tests/simulate_recorder", getenv("SHARDKIT_BUILD") ? getenv("SHARDKIT_BUILD") : "build");
    assert_non_null(*state = mkdtemp(folder));
    run((const char *[]){ text_string(&program), folder, "2", "2", "0", "1", NULL });
    return 0;
}

static int remove_folder(void **state)
{
    run((const char *[]){ "rm", "-r", *state, NULL });
    return 0;
}

static void a_folder_lists_its_incidents_and_reports_on_one(void **state)
{
    sk_error error;
    scoped(sk_history_free_scoped) sk_history *history = sk_history_open(*state, NULL);
    sk_coverage coverage = { .size = sizeof coverage };
    sk_incident incident = { .size = sizeof incident };
    assert_int_equal(sk_history_coverage(history, 0, &coverage), 0);
    assert_true(coverage.start_unix_ms == MIDNIGHT_MS && coverage.end_unix_ms == MIDNIGHT_MS + 120000);
    assert_true(sk_history_coverage(history, 1, &coverage) < 0 && sk_history_incident(history, 2, &incident) < 0);
    assert_null(sk_history_remark(history, 0));
    assert_int_equal(sk_history_incident(history, 1, &incident), 0);
    assert_true(equal(incident.id, "stalls") && equal(incident.shards, "1") && incident.longest_ms == 80);
    assert_int_equal((incident.worst_unix_ms - MIDNIGHT_MS) / 1000, 80);
    assert_contains(incident.cause, "rebuild_index");

    scoped(sk_report_free_scoped) sk_report *period =
        sk_history_report(history, MIDNIGHT_MS + 30000, MIDNIGHT_MS + 60000, NULL, NULL);
    assert_near(sk_report_seconds(period), 30, 0.001);
    assert_null(sk_history_report(history, MIDNIGHT_MS - 600000, MIDNIGHT_MS - 500000, NULL, NULL));
    assert_null(sk_history_report(history, MIDNIGHT_MS + 1, MIDNIGHT_MS, NULL, &error));
    assert_contains(error.message, "the earlier first");
    assert_null(sk_history_open("tests/data/stalls", &error));
    assert_int_equal(error.status, SK_NOT_FOUND);

    scoped(sk_report_free_scoped) sk_report *report = sk_history_report_at(history, incident.worst_unix_ms, NULL, NULL);
    sk_stall stall = { .size = sizeof stall };
    sk_history_free(take(history));
    assert_true(sk_report_stall(report, 1, 0, &stall) == 0 && stall.length_ms == 80);
    assert_contains(stall.function, "rebuild_index");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_of_a_recording_has_that_length),
        cmocka_unit_test(sixteen_queued_reads_obey_littles_law),
        cmocka_unit_test(a_task_that_throws_is_an_overhead_and_the_run_has_its_cost),
        cmocka_unit_test(a_snapshot_has_its_shared_cpu_and_its_intruder),
        cmocka_unit_test(an_expectation_is_checked_and_a_plain_process_is_refused),
        cmocka_unit_test(a_log_gives_its_stalls_by_stack),
        cmocka_unit_test(a_log_is_counted_for_some_shards_and_times),
        cmocka_unit_test(a_cut_compressed_log_is_named_from_its_program),
        cmocka_unit_test_setup_teardown(a_folder_lists_its_incidents_and_reports_on_one, simulate_recorder,
                                        remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
