/* What a borrowed CPU is said to have given, against a shard's schedstat that the test writes. */
#include "support.h"

#include "host/cpu_account.h"

#include <inttypes.h>
#include <sys/mman.h>

static void write_schedstat(int fd, uint64_t wait_ns, uint64_t timeslices)
{
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_true(dprintf(fd, "5 %" PRIu64 " %" PRIu64 "\n", wait_ns, timeslices) > 0);
}

static void a_slice_counts_for_as_long_as_the_shard_waited_within_it(void **state)
{
    (void)state;
    scoped_fd const int fd = memfd_create("schedstat", 0);
    struct cpu_account account = { .schedstat_fd = fd, .idle_percent = 90, .slice_weight = 1.5 };
    uint64_t total_ns = 0;
    uint64_t for_us_ns = 0;
    for (int slice = 0; slice < 500; slice++) {
        const uint64_t slice_ns = 1 + random_below(NS_PER_MS);
        const uint64_t waited_ns = random_below(3) ? random_below(slice_ns) : slice_ns;
        uint64_t before_ns;
        /* Other tasks make it wait between our slices, and after those that it waited out. */
        write_schedstat(fd, total_ns += random_below(5 * NS_PER_MS), 1);
        assert_true(cpu_account_read_wait(&account, &before_ns));
        write_schedstat(fd, total_ns += waited_ns + (waited_ns == slice_ns ? random_below(NS_PER_MS) : 0), 1);
        account.used_ns += slice_ns;
        account.imposed_ns += random_below(NS_PER_MS / 4);
        cpu_account_settle(&account, slice_ns, before_ns);
        for_us_ns += waited_ns;
        assert_int_equal(cpu_account_felt_ns(&account), for_us_ns);
    }
    assert_near(100 * (1.5 * (double)for_us_ns + (double)account.imposed_ns) /
                    (double)cpu_account_even_ns(&account, true),
                1.75, 0.25);
}

static void a_slice_counts_whole_where_the_wait_is_not_known(void **state)
{
    (void)state;
    scoped_fd const int fd = memfd_create("schedstat", 0);
    /* As from a kernel that does not count. */
    write_schedstat(fd, 0, 0);
    const int descriptors[] = { fd, -1 };
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        struct cpu_account account = { .schedstat_fd = descriptors[i], .used_ns = NS_PER_MS };
        cpu_account_settle(&account, NS_PER_MS, 0);
        assert_int_equal(cpu_account_felt_ns(&account), NS_PER_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slice_counts_for_as_long_as_the_shard_waited_within_it),
        cmocka_unit_test(a_slice_counts_whole_where_the_wait_is_not_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
