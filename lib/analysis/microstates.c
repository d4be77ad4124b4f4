#include "analysis/microstates.h"

#include "base/clock.h"
#include "base/number.h"

/* Run time is booked a tick late, and we read threads one after another. */
#define SLACK_SECONDS 0.05

/* A thread that runs more than this gets a CPU often enough for its waiting to be booked in time. */
#define STARVED_PERCENT 25.0

/* A counter that has not moved may have no point but its base. One of a new thread with an old id begins at zero. */
static double gain(const struct window *window, const struct metric *metric, int32_t thread)
{
    const struct summary *birth = window_summary(window, THREAD_BIRTH, thread, NULL);
    const struct summary *summary = window_summary(window, metric, thread, NULL);
    const double before = birth->last > birth->first ? 0 : summary->first;
    return summary->last >= before ? summary->last - before : (double)NAN;
}

/* The thread's part of what the hypervisor took of its CPU would otherwise seem to be sleep. */
static void add_steal(const struct window *window, int32_t thread, double columns[COLUMN_COUNT])
{
    const int32_t cpu = (int32_t)fmax(-1, window_gauge(window, THREAD_CPU, thread));
    const double steal = percent_of(window_rise(window, CPU_STEAL, cpu), window_ns(window));
    const double tasks = percent_of(window_rise(window, CPU_TASKS, cpu), window_ns(window));
    if (!(steal > 0 && tasks > 0))
        return;
    const double part = fmin(1, (columns[COLUMN_USER] + columns[COLUMN_SYSTEM]) / tasks);
    const double stolen = fmin(steal * part, columns[COLUMN_SLEEPING] - or_zero(columns[COLUMN_IO]));
    columns[COLUMN_WAITING] += stolen;
    columns[COLUMN_SLEEPING] -= stolen;
}

void microstates_of(const struct window *window, int32_t thread, double columns[COLUMN_COUNT])
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = NAN;
    const double seconds = window_seconds(window);
    const double ran = gain(window, THREAD_RUN, thread) / (double)NS_PER_SECOND;
    const double waited = gain(window, THREAD_WAIT, thread) / (double)NS_PER_SECOND;
    const struct summary *runnable = window_summary(window, THREAD_RUNNABLE, thread, NULL);
    const bool never_slept = runnable->first > 0 && runnable->last > 0 && gain(window, THREAD_VOLUNTARY, thread) == 0;
    /* One that never left its CPU ran all the time, whatever an older kernel has booked on a tickless one. */
    const bool stayed = never_slept && ran > 0 && gain(window, THREAD_TIMESLICES, thread) == 0 &&
                        gain(window, THREAD_INVOLUNTARY, thread) == 0 && fabs(ran - seconds) > seconds / 2;
    if ((!stayed && !(ran <= seconds * 1.05 + SLACK_SECONDS)) || isnan(waited) ||
        window_summary(window, THREAD_RUN, thread, NULL)->points < 2)
        return;
    const double running = stayed ? 100 : clamp(percent_of(ran, seconds), 0, 100);
    /* The kernel times the sum exactly, and splits it by where its ticks landed. */
    const double ticks = gain(window, THREAD_SYSTEM, thread);
    const double all_ticks = window_gauge(window, THREAD_SYSTEM, thread);
    double system = percent_of(ticks, gain(window, THREAD_USER, thread) + ticks);
    if (isnan(system))
        system = or_zero(percent_of(all_ticks, window_gauge(window, THREAD_USER, thread) + all_ticks));
    columns[COLUMN_SYSTEM] = running * clamp(system, 0, 100) / 100;
    columns[COLUMN_USER] = running - columns[COLUMN_SYSTEM];
    /* A thread that is runnable at both ends and never slept has waited, even if that is not booked yet. */
    columns[COLUMN_WAITING] =
        never_slept && running < STARVED_PERCENT ? 100 - running : clamp(percent_of(waited, seconds), 0, 100 - running);
    columns[COLUMN_SLEEPING] = 100 - running - columns[COLUMN_WAITING];
    columns[COLUMN_IO] = clamp(percent_of(gain(window, THREAD_IO_WAIT, thread) * seconds_of(NS_PER_TICK), seconds), 0,
                               columns[COLUMN_SLEEPING]);
    add_steal(window, thread, columns);
    const double in_lock = window_gauge(window, THREAD_IN_LOCK, thread);
    columns[COLUMN_LOCK] = in_lock >= 0                   ? columns[COLUMN_SLEEPING] * in_lock
                           : columns[COLUMN_SLEEPING] < 1 ? 0
                                                          : (double)NAN;
    columns[COLUMN_VOLUNTARY] = gain(window, THREAD_VOLUNTARY, thread) / seconds;
    columns[COLUMN_INVOLUNTARY] = gain(window, THREAD_INVOLUNTARY, thread) / seconds;
    columns[COLUMN_MIGRATIONS] = gain(window, THREAD_MIGRATIONS, thread) / seconds;
    columns[COLUMN_MINOR_FAULTS] = gain(window, THREAD_MINOR_FAULTS, thread) / seconds;
    columns[COLUMN_MAJOR_FAULTS] = gain(window, THREAD_MAJOR_FAULTS, thread) / seconds;
}
