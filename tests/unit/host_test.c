#include "support.h"

#include "host/kernel_release.h"
#include "symbol/symbol_index.h"

#include "host/cgroup.h"
#include "host/cpu_times.h"
#include "host/headroom.h"
#include "host/interrupts.h"
#include "host/process_totals.h"
#include "host/target.h"
#include "host/wait.h"
#include "perf/events.h"

#include <sys/syscall.h>

static interrupt_rate_array rates;

static void rates_between(const char *before_text, const char *after_text, double seconds)
{
    scoped(interrupts_free) struct interrupt_table before = { 0 };
    scoped(interrupts_free) struct interrupt_table after = { 0 };
    interrupts_parse(before_text, &before);
    interrupts_parse(after_text, &after);
    assert_true(interrupts_between(&before, &after, seconds, &rates));
}

static void a_column_of_interrupts_belongs_to_the_cpu_in_its_heading(void **state)
{
    rates_between("   CPU0 CPU1 CPU20\n 11:  5 5 5  GICv3  27 Level     arch_timer\n 45:  1 9 100  PCI-MSI 1-edge      "
                  "eth0-rx, eth0 tx\nLOC: 1 1 1  Local\n",
                  "   CPU0 CPU1 CPU3 CPU20\n 11:  900 900 9 900  GICv3  27 Level     arch_timer\n 45:  1 2 777 700  "
                  "PCI-MSI 1-edge      eth0-rx, eth0 tx\nLOC: 9 9 9 9  Local\n",
                  2);
    assert_int_equal(rates.count, 1);
    assert_true(rates.items[0].irq == 45 && rates.items[0].cpu == 20 && rates.items[0].per_second == 300);
    assert_string_equal(rates.items[0].name, "eth0-rx, eth0 tx");
}

static void a_cpu_that_goes_offline_has_no_usage(void **state)
{
    scoped_array cpu_times_array before = { 0 };
    scoped_array cpu_times_array after = { 0 };
    scoped_array cpu_usage_array usage = { 0 };
    cpu_times_parse("cpu  9 9 9\ncpu0 1 0 0 0\ncpu1 1 0 0 0\ncpu2 100 0 0 0 0 0 0 0\nintr 5\n", &before);
    cpu_times_parse("cpu  9 9 9\ncpu0 1 0 0 200\ncpu2 150 10 40 20 0 10 30 40 50 0\nintr 5\n", &after);
    cpu_usage_between(&before, &after, 2, &usage);
    assert_null(array_find_id(&usage, 1));
    assert_true(usage.count == 2 && usage.items[1].cpu == 2);
    assert_near(usage.items[1].tasks, 50, 1e-9);
    assert_near(usage.items[1].interrupts, 20, 1e-9);
    assert_near(usage.items[1].steal, 20, 1e-9);
}

static void quotas_are_read_from_ancestors_in_both_versions(void **state)
{
    scoped(host_close_scoped) struct host *host = host_open("tests/data/cgroups", NULL, NULL);
    scoped_array quota_array quotas = { 0 };
    for (int32_t version = 1; version <= 2; version++) {
        assert_true(cgroup_read_quotas(host, version, &quotas));
        assert_int_equal(quotas.count, 1);
        assert_string_equal(cgroup_name(&quotas.items[0].cgroup), "/pod");
        assert_near(quotas.items[0].cpus, 0.5, 0);
        assert_int_equal(quotas.items[0].throttled_ns, 7000000);
    }
    assert_false(cgroup_read_quotas(host, 3, &quotas));
}

static bool is_found_in(const char *tree)
{
    scoped(host_close_scoped) struct host *host = host_open(tree, NULL, NULL);
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(NULL, NULL);
    host->live = true;
    scoped(target_free_scoped) sk_target *target = target_read(host, catalog, 1, false, NULL);
    return target != NULL;
}

/* The kernel gives a parent of 0 both for a container's first process and for one that is being reaped. */
static void a_workers_child_that_ends_while_it_is_read_is_no_reactor(void **state)
{
    assert_true(is_found_in("tests/data/forked/running"));
    assert_false(is_found_in("tests/data/forked/ended"));
}

static void a_sleeping_threads_call_is_read(void **state)
{
    struct task_wait wait;
    char text[128];
    snprintf(text, sizeof text, "%d 0x7 0x0 0x0 0x0 0x0 0x0 0x7ffc1000 0x401000\n", SYS_fsync);
    task_parse_wait(text, &wait);
    assert_true(wait.state == WAIT_ASLEEP && wait.arguments[0] == 7 && wait.stack_pointer == 0x7ffc1000 &&
                wait.pc == 0x401000);
    assert_string_equal(wait.call, "fsync");
    task_parse_wait("-1 0x7ffc1000 0x401000\n", &wait);
    assert_string_equal(wait.call, "page fault");
    task_parse_wait("running\n", &wait);
    assert_int_equal(wait.state, WAIT_RUNNABLE);
    task_parse_wait("-1 0x0 0x0\n", &wait);
    assert_int_equal(wait.state, WAIT_HIDDEN);
}

static void a_reaped_childs_time_counts_once(void **state)
{
    struct process_total before[] = { { .pid = 1, .values = { 100 } },
                                      { .pid = 2, .parent = 1, .values = { 500 } },
                                      { .pid = 3, .parent = 99, .values = { 900 } } };
    /* The parent ran 10 and reaped a child that ran 20 more; the orphan went elsewhere; a new process has its id and
     * ran 5. */
    struct process_total after[] = { { .pid = 1, .values = { 100 + 10 + 520 } },
                                     { .pid = 3, .parent = 1, .start_ticks = 7, .values = { 5 } } };
    double rises[TOTAL_COUNT];
    totals_between(&(process_total_array){ before, 3, 3 }, &(process_total_array){ after, 2, 2 }, rises);
    assert_near(rises[TOTAL_USER_TICKS], 35, 0);
}

static void a_multiplexed_counter_is_scaled(void **state)
{
    const struct counter_reading before = { .value = 1000, .enabled_ns = 100, .running_ns = 100 };
    assert_near(counter_rise(&before, &(struct counter_reading){ 1500, 500, 200 }), 2000, 0);
    assert_near(counter_rise(&before, &before), 0, 0);
    assert_true(isnan(counter_rise(&before, &(struct counter_reading){ 1000, 500, 100 })));
}

static void kernel_symbols_are_found_in_whatever_order_they_are_listed(void **state)
{
    for (int round = 0; round < 200; round++) {
        scoped_text struct text text = { 0 };
        scoped(symbol_index_free) struct symbol_index index = { 0 };
        bool listed[64] = { false };
        for (uint64_t i = 0, ordered = random_below(40); i < 40; i++) {
            const unsigned address = (unsigned)(i < ordered ? i + 1 : 1 + random_below(63));
            listed[address] = true;
            text_add(&text, "%x T f%u\n%x T __alias\n", address, address, address);
        }
        for (char *rest = text.data; rest;)
            assert_true(symbol_index_add_kallsyms_line(&index, strsep(&rest, "\n")));
        symbol_index_sort(&index);
        for (unsigned address = 0; address < COUNT_OF(listed); address++)
            if (listed[address])
                assert_int_equal(strtoul(symbol_index_find(&index, address)->name + 1, NULL, 10), address);
    }
}

static void the_headroom_is_the_least_of_the_host_and_every_ancestor(void **state)
{
    static const struct {
        const char *tree, *cgroup;
        uint64_t bytes;
    } cases[] = {
        { "tests/data/headroom/host", "", 51200 },
        { "tests/data/headroom/ancestor", "/pod", 20000 - 16000 + (1000 - 300) },
        { "tests/data/headroom/high", "/pod/app", 0 },
        { "tests/data/headroom/legacy", "/db", 900 - 100 },
        /* Its table of mounts has empty mount points, and ends in one. */
        { "tests/data/headroom/damaged", "", 51200 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scoped(host_close_scoped) struct host *host = host_open(cases[i].tree, NULL, NULL);
        struct headroom headroom;
        headroom_read(host, 0, &headroom);
        assert_int_equal(headroom.bytes, cases[i].bytes);
        assert_string_equal(headroom.cgroup, cases[i].cgroup);
    }
}

static void bpf_is_kept_from_the_kernels_that_it_can_hang(void **state)
{
    static const struct {
        const char *release, *version;
        bool hangs;
    } cases[] = {
        { "5.15.0-91-generic", "#101-Ubuntu SMP", false },
        { "5.19.0-50-generic", "#50-Ubuntu SMP", true },
        { "6.1.25-37.47.amzn2023.x86_64", "#1 SMP", true },
        { "6.1.36", "#1 SMP", false },
        { "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true },
        { "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", false },
        { "6.2.0-39-generic", "#40-Ubuntu SMP", true },
        { "6.3.9", "", true },
        { "6.4-rc7", "", false },
        { "10.0.1", "", false },
    };
    struct kernel_release release;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(kernel_release_parse(cases[i].release, cases[i].version, &release));
        assert_int_equal(kernel_hangs_in_user_reads(release), cases[i].hangs);
    }
    assert_false(kernel_release_parse("unknown", "", &release));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_of_interrupts_belongs_to_the_cpu_in_its_heading),
        cmocka_unit_test(a_cpu_that_goes_offline_has_no_usage),
        cmocka_unit_test(quotas_are_read_from_ancestors_in_both_versions),
        cmocka_unit_test(the_headroom_is_the_least_of_the_host_and_every_ancestor),
        cmocka_unit_test(a_workers_child_that_ends_while_it_is_read_is_no_reactor),
        cmocka_unit_test(a_sleeping_threads_call_is_read),
        cmocka_unit_test(a_reaped_childs_time_counts_once),
        cmocka_unit_test(bpf_is_kept_from_the_kernels_that_it_can_hang),
        cmocka_unit_test(a_multiplexed_counter_is_scaled),
        cmocka_unit_test(kernel_symbols_are_found_in_whatever_order_they_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
