#include "host/cpu_account.h"

#include "base/number.h"
#include "host/task.h"

#include <unistd.h>

/* Of a CPU's time for our threads, beside half of its idle time. */
#define SHARE_PERCENT 1.4
/* Of a shard's time, for all that we do. The rest of 2% is for what cannot be paced, such as our exit. */
#define STRICT_SHARE_PERCENT 1.85

bool cpu_account_read_wait(const struct cpu_account *account, uint64_t *wait_ns)
{
    char text[128] = "";
    struct task_schedstat schedstat;
    if (account->schedstat_fd < 0 || pread(account->schedstat_fd, text, sizeof text - 1, 0) <= 0 ||
        !task_parse_schedstat(text, &schedstat))
        return false;
    *wait_ns = schedstat.wait_ns;
    /* A kernel that does not count gives only zeros. */
    return schedstat.timeslices;
}

void cpu_account_settle(struct cpu_account *account, uint64_t slice_ns, uint64_t wait_before_ns)
{
    uint64_t wait_ns;
    if (cpu_account_read_wait(account, &wait_ns))
        account->unfelt_ns += less_or_zero(slice_ns, wait_ns - wait_before_ns);
}

uint64_t cpu_account_felt_ns(const struct cpu_account *account)
{
    return less_or_zero(account->used_ns, account->unfelt_ns) + account->prompt_ns;
}

uint64_t cpu_account_even_ns(const struct cpu_account *account, bool may_be_strict)
{
    if (may_be_strict && account->schedstat_fd >= 0)
        return (uint64_t)(((double)cpu_account_felt_ns(account) * account->slice_weight + (double)account->imposed_ns) *
                          100 / STRICT_SHARE_PERCENT);
    return (uint64_t)((double)account->used_ns * 100 / (SHARE_PERCENT + account->idle_percent / 2));
}

void cpu_account_restart(struct cpu_account *account)
{
    account->used_ns = account->prompt_ns = account->unfelt_ns = account->imposed_ns = 0;
}
