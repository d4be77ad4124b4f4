/* Divides the time in which a shard ran. The kernel's counter gives its size; samples only split it. */
#include "ledger/parts.h"

#include "base/number.h"

/* A shard that ran this much and has no sample did not measurably do no work: it was not measured. */
#define UNSAMPLED_PERCENT 2.0

static bool has_counters(const struct observation *observation, const struct observed_thread *thread)
{
    return observation_is_timed(observation) && thread->before.valid && thread->after.valid;
}

double thread_running(const struct observation *observation, const struct observed_thread *thread)
{
    if (!has_counters(observation, thread))
        return NAN;
    return clamp(percent_of(rise(thread->before.run_ns, thread->after.run_ns), observation_window_ns(observation)), 0,
                 100);
}

static double system_fraction(const struct observed_thread *thread)
{
    const double user = rise(thread->before.user_ticks, thread->after.user_ticks);
    const double system = rise(thread->before.system_ticks, thread->after.system_ticks);
    return or_zero(percent_of(system, user + system)) / 100;
}

void account_on_cpu(const struct ledger *ledger, struct shard_ledger *shard)
{
    const double running = shard->running;
    shard->unknown_samples = NAN;
    if (!shard->thread->sampled ||
        (!shard->samples && running >= UNSAMPLED_PERCENT && !ledger->observation->kernel_hidden)) {
        shard->time[STATE_UNKNOWN] = running;
        return;
    }
    double counts[ON_CPU_STATES] = { 0 };
    shard_each_tally (tally, shard)
        counts[shard->classes[tally->stack].state] += (double)tally->count;
    shard->hidden_system = ledger->observation->kernel_hidden ? running * system_fraction(shard->thread) : 0;
    shard->per_sample = shard->samples ? (running - shard->hidden_system) / (double)shard->samples : 0;
    shard->unknown_samples = percent_of(counts[STATE_UNKNOWN], (double)shard->samples);
    for (size_t state = 0; state < ON_CPU_STATES; state++)
        shard->time[state] = counts[state] * shard->per_sample;
    shard->time[STATE_UNKNOWN] += shard->samples ? shard->hidden_system : running;
    if (ledger->observation->kernel_hidden)
        shard->time[STATE_KERNEL] = NAN;
    if (ledger->method == METHOD_NONE)
        shard->time[STATE_POLLING] = NAN;
}

void split_by_counter(struct shard_ledger *shard)
{
    double *time = shard->time;
    double in_kernel = 0;
    shard_each_tally (tally, shard)
        if (shard->classes[tally->stack].state == STATE_UNKNOWN && shard->classes[tally->stack].cause != CAUSE_NONE)
            in_kernel += (double)tally->count * shard->per_sample;
    const double unknown = time[STATE_UNKNOWN] - shard->hidden_system;
    const double runnable = shard->running + time[STATE_WAITING] + or_zero(time[STATE_THROTTLED]);
    const double busy_on_cpu = (shard->counter_load - or_zero(time[STATE_BLOCKED])) * shard->running / runnable;
    if (!(unknown > 0) || shard->hidden_system > unknown / 4)
        return;
    const double busy = clamp(busy_on_cpu - time[STATE_WORK] - or_zero(time[STATE_KERNEL]), 0, unknown);
    /* An empty poll enters the kernel too. Only what all the polling could not explain is surely the work's. */
    const double kernel = fmax(0, in_kernel - (unknown - busy));
    time[STATE_WORK] += busy - kernel;
    time[STATE_KERNEL] += kernel;
    time[STATE_POLLING] += unknown - busy;
    time[STATE_UNKNOWN] = shard->hidden_system;
    /* It would now agree with the counter by construction. */
    shard->sampled_load = NAN;
}
