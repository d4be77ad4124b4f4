/* Divides the time in which a shard ran. The kernel's counter gives its size; samples only split it. */
#include "analysis/parts.h"

#include "base/number.h"

/* A shard that ran this much and has no sample did not measurably do no work: it was not measured. */
#define UNSAMPLED_PERCENT 2.0

double thread_running(const struct window *window, const struct trace_thread *thread)
{
    return window_is_timed(window) ? clamp(thread_share(window, thread, THREAD_RUN), 0, 100) : (double)NAN;
}

static double system_fraction(const struct window *window, const struct trace_thread *thread)
{
    const double system = thread_rise(window, thread, THREAD_SYSTEM);
    return or_zero(percent_of(system, thread_rise(window, thread, THREAD_USER) + system)) / 100;
}

void account_on_cpu(const struct ledger *ledger, struct shard_ledger *shard)
{
    const double running = shard->running;
    shard->unknown_samples = NAN;
    if (!shard->thread->sampled || (!shard->samples && running >= UNSAMPLED_PERCENT && !ledger->trace->kernel_hidden)) {
        shard->time[STATE_UNKNOWN] = running;
        return;
    }
    double counts[ON_CPU_STATES] = { 0 };
    shard_each_count (counted, shard)
        counts[shard->classes[counted->stack].state] += (double)counted->count;
    shard->hidden_system = ledger->trace->kernel_hidden ? running * system_fraction(ledger->window, shard->thread) : 0;
    shard->per_sample = shard->samples ? (running - shard->hidden_system) / (double)shard->samples : 0;
    shard->unknown_samples = percent_of(counts[STATE_UNKNOWN], (double)shard->samples);
    for (size_t state = 0; state < ON_CPU_STATES; state++)
        shard->time[state] = counts[state] * shard->per_sample;
    shard->time[STATE_UNKNOWN] += shard->samples ? shard->hidden_system : running;
    if (ledger->trace->kernel_hidden)
        shard->time[STATE_KERNEL] = NAN;
    if (ledger->method == METHOD_NONE)
        shard->time[STATE_POLLING] = NAN;
}

void split_by_counter(struct shard_ledger *shard)
{
    double *time = shard->time;
    double in_kernel = 0;
    shard_each_count (counted, shard)
        if (shard->classes[counted->stack].state == STATE_UNKNOWN && shard->classes[counted->stack].cause != CAUSE_NONE)
            in_kernel += (double)counted->count * shard->per_sample;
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
