/* Splits a shard's wall time into states. The kernel's counters give the sizes; samples only divide the time on CPU. */
#include "ledger/parts.h"

#include "base/number.h"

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

static void split_on_cpu(const struct ledger *ledger, struct shard_ledger *shard, double running)
{
    if (!shard->thread->sampled) {
        shard->time[STATE_UNKNOWN] = running;
        return;
    }
    double counts[ON_CPU_STATES] = { 0 };
    shard_each_tally (tally, shard) {
        counts[ledger->classes[tally->stack].state] += (double)tally->count;
        shard->samples += tally->count;
    }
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

void account_time(const struct ledger *ledger, struct shard_ledger *shard)
{
    const struct observation *observation = ledger->observation;
    const struct observed_thread *thread = shard->thread;
    for (size_t state = 0; state < STATE_COUNT; state++)
        shard->time[state] = NAN;
    shard->unknown_samples = NAN;
    const double running = observation_is_timed(observation) ? thread_running(observation, thread) : 100;
    split_on_cpu(ledger, shard, running);
    if (!observation_is_timed(observation) || isnan(running))
        return;
    /* Both counters move in steps, so together they can pass the window. */
    shard->time[STATE_WAITING] =
        clamp(percent_of(rise(thread->before.wait_ns, thread->after.wait_ns), observation_window_ns(observation)), 0,
              100 - running);
    shard->time[STATE_SLEEPING] = 100 - running - or_zero(shard->time[STATE_WAITING]);
}
