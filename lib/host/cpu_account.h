/* What one CPU has given our threads, and how soon it can give more. A signal handler may call all of this. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct cpu_account {
    _Atomic uint64_t used_ns, left_at_ns;
    _Atomic uint64_t prompt_ns;  /* by threads that keep to a share of their own */
    _Atomic uint64_t unfelt_ns;  /* of `used_ns`, while its shard did not want the CPU */
    _Atomic uint64_t imposed_ns; /* on its shard, by our interrupts, hooks and scrapes */
    _Atomic double idle_percent;
    bool ours;
    int schedstat_fd;    /* of its one shard, for the strict share; or -1 */
    double slice_weight; /* what that shard loses for each unit of time that it waits for us */
};

/* How long the shard has waited for a CPU so far. False without such a shard. */
bool cpu_account_read_wait(const struct cpu_account *account, uint64_t *wait_ns);

/* After a slice, once the shard has had the chance to run again. */
void cpu_account_settle(struct cpu_account *account, uint64_t slice_ns, uint64_t wait_before_ns);

/* The most that our threads can have kept from a shard there. */
uint64_t cpu_account_felt_ns(const struct cpu_account *account);

/* In how long a run what it has given is no more than our share. */
uint64_t cpu_account_even_ns(const struct cpu_account *account, bool may_be_strict);

void cpu_account_restart(struct cpu_account *account);
