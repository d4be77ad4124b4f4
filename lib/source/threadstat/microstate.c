#include "source/threadstat/microstate.h"

#include "base/clock.h"
#include "base/number.h"

/* Run time is booked a tick late, and we read threads one after another. */
#define SLACK_SECONDS 0.05

/* A thread that runs more than this gets a CPU often enough for its waiting to be booked in time. */
#define STARVED_PERCENT 25.0

static double rate(double before, double after, double seconds)
{
    return after >= before ? (after - before) / seconds : (double)NAN;
}

void microstates_between(const struct thread_reading *before, const struct thread_reading *after, double seconds,
                         bool delays_counted, double columns[COLUMN_COUNT])
{
    static const struct thread_reading birth = { 0 };
    if (!before || before->stat.start_ticks != after->stat.start_ticks)
        before = &birth;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = NAN;
    const double ran = rise(before->schedstat.run_ns, after->schedstat.run_ns) / (double)NS_PER_SECOND;
    const double waited = rise(before->schedstat.wait_ns, after->schedstat.wait_ns) / (double)NS_PER_SECOND;
    /* One that never left its CPU ran all the time, whatever an older kernel has booked on a tickless one. */
    const bool stayed = before->stat.state == 'R' && after->stat.state == 'R' && ran > 0 &&
                        before->schedstat.timeslices == after->schedstat.timeslices &&
                        before->involuntary == after->involuntary && before->voluntary == after->voluntary &&
                        fabs(ran - seconds) > seconds / 2;
    if ((!stayed && !(ran <= seconds * 1.05 + SLACK_SECONDS)) || isnan(waited))
        return;
    const double running = stayed ? 100 : clamp(percent_of(ran, seconds), 0, 100);
    /* The kernel times the sum exactly, and splits it by where its ticks landed. */
    double system = percent_of(
        rise(before->stat.system_ticks, after->stat.system_ticks),
        rise(before->stat.user_ticks + before->stat.system_ticks, after->stat.user_ticks + after->stat.system_ticks));
    if (isnan(system))
        system = or_zero(
            percent_of((double)after->stat.system_ticks, (double)(after->stat.user_ticks + after->stat.system_ticks)));
    columns[COLUMN_SYSTEM] = running * clamp(system, 0, 100) / 100;
    columns[COLUMN_USER] = running - columns[COLUMN_SYSTEM];
    /* A thread that is runnable at both ends and never slept has waited, even if that is not booked yet. */
    const bool never_slept =
        before->stat.state == 'R' && after->stat.state == 'R' && before->voluntary == after->voluntary;
    columns[COLUMN_WAITING] =
        never_slept && running < STARVED_PERCENT ? 100 - running : clamp(percent_of(waited, seconds), 0, 100 - running);
    columns[COLUMN_SLEEPING] = 100 - running - columns[COLUMN_WAITING];
    if (delays_counted)
        columns[COLUMN_IO] = clamp(
            percent_of(rise(before->stat.io_wait_ticks, after->stat.io_wait_ticks) * seconds_of(NS_PER_TICK), seconds),
            0, columns[COLUMN_SLEEPING]);
    columns[COLUMN_VOLUNTARY] = rate(before->voluntary, after->voluntary, seconds);
    columns[COLUMN_INVOLUNTARY] = rate(before->involuntary, after->involuntary, seconds);
    columns[COLUMN_MIGRATIONS] = rate(before->migrations, after->migrations, seconds);
    columns[COLUMN_MINOR_FAULTS] = rise(before->stat.minor_faults, after->stat.minor_faults) / seconds;
    columns[COLUMN_MAJOR_FAULTS] = rise(before->stat.major_faults, after->stat.major_faults) / seconds;
}

void microstates_add_steal(const struct cpu_usage *cpu, double columns[COLUMN_COUNT])
{
    if (!cpu || !(cpu->steal > 0 && cpu->tasks > 0) || isnan(columns[COLUMN_SLEEPING]))
        return;
    const double part = fmin(1, (columns[COLUMN_USER] + columns[COLUMN_SYSTEM]) / cpu->tasks);
    const double stolen = fmin(cpu->steal * part, columns[COLUMN_SLEEPING] - or_zero(columns[COLUMN_IO]));
    columns[COLUMN_WAITING] += stolen;
    columns[COLUMN_SLEEPING] -= stolen;
}
