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
        counts[ledger->classes[tally->stack].state] += (double)tally->count;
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
