/* How long our slices are on a borrowed CPU, and how long it is left to its shard between two of them. */
#include "support.h"

#include "base/clock.h"
#include "host/pacer.h"

#include <sys/resource.h>

static atomic_bool hurry;

static int borrow_a_cpu(void **state)
{
    struct pacer *pacer = *state = pacer_new(0, &hurry, NULL);
    scoped_cpus hwloc_bitmap_t one = hwloc_bitmap_dup(pacer->allowed);
    hurry = false;
    hwloc_bitmap_singlify(one);
    pacer_place(pacer, one, TENANCY_BORROWED);
    return 0;
}

static int give_it_back(void **state)
{
    pacer_free(*state);
    return 0;
}

static uint64_t rest_after_working_ns(uint64_t work_ns)
{
    const uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns < work_ns)
        continue;
    const uint64_t left_ns = now_ns();
    pacer_yield();
    return now_ns() - left_ns;
}

/* The kernel counts the sleeps. */
static long rests_in_12_ms_of_work(void)
{
    struct rusage before;
    struct rusage after;
    getrusage(RUSAGE_THREAD, &before);
    for (int step = 0; step < 600; step++)
        rest_after_working_ns(NS_PER_MS / 50);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw - before.ru_nvcsw;
}

static void gentle_work_leaves_a_gap_that_is_longer_than_most_requests(void **state)
{
    (void)state;
    assert_true(rest_after_working_ns(NS_PER_MS) >= 2 * NS_PER_MS);
    pacer_set_gentleness((struct gentleness){ .until_ns = UINT64_MAX });
    for (int slice = 0; slice < 10; slice++)
        assert_true(rest_after_working_ns(NS_PER_MS) >= 12 * NS_PER_MS);
    pacer_set_gentleness((struct gentleness){ .until_ns = UINT64_MAX, .is_fine = true });
    for (int slice = 0; slice < 10; slice++)
        assert_true(rest_after_working_ns(NS_PER_MS / 3) >= 6 * NS_PER_MS);
}

/* Slices of 0.6 ms make 20 rests, and those of 0.3 ms make 40. The rests take some CPU time too. */
static void fine_slices_end_with_the_deadline_or_a_hurry(void **state)
{
    (void)state;
    const struct gentleness fine = { .until_ns = UINT64_MAX, .is_fine = true };
    pacer_set_gentleness(fine);
    assert_in_range(rests_in_12_ms_of_work(), 30, 70);
    assert_true(pacer_set_gentleness((struct gentleness){ .until_ns = now_ns() + NS_PER_MS, .is_fine = true }).is_fine);
    assert_in_range(rests_in_12_ms_of_work(), 10, 29);
    pacer_set_gentleness(fine);
    hurry = true;
    assert_in_range(rests_in_12_ms_of_work(), 10, 29);
}

#define ON_BORROWED_CPU(test) cmocka_unit_test_setup_teardown(test, borrow_a_cpu, give_it_back)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BORROWED_CPU(gentle_work_leaves_a_gap_that_is_longer_than_most_requests),
        ON_BORROWED_CPU(fine_slices_end_with_the_deadline_or_a_hurry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
