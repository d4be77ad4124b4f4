/* A shard's load by each witness, and its split by scheduling group. */
#include "ledger/parts.h"

#include "base/number.h"

/* With more than this much of the window unexplained, the samples say nothing useful about load. */
#define UNKNOWN_LIMIT_PERCENT 25.0
/* Where no sample can tell, only a shard that hardly runs has a known load. */
#define UNTOLD_LIMIT_PERCENT 2.0

/* Less than this may be no more than the witnesses' usual difference. */
#define INFERRED_BLOCKED_PERCENT 10.0

static double sampled_load(const struct ledger *ledger, const struct shard_ledger *shard)
{
    const double *time = shard->time;
    if (isnan(time[STATE_SLEEPING]))
        return NAN;
    const double running = shard->running;
    const double runnable = running + or_zero(time[STATE_WAITING]) + or_zero(time[STATE_THROTTLED]);
    const double blocked = or_zero(time[STATE_BLOCKED]);
    /* Where nothing counts as polling, all time on CPU is load, whether or not we saw what it was. */
    if (shard->never_spins)
        return clamp(blocked + runnable, 0, 100);
    const double scale = running > 0 ? runnable / running : 0;
    const double limit =
        runtime_polls(ledger->runtime, POLLING_COUNTERS) ? UNTOLD_LIMIT_PERCENT : UNKNOWN_LIMIT_PERCENT;
    if (!shard->thread->sampled || time[STATE_UNKNOWN] * scale > limit || (running <= 0 && runnable > limit))
        return NAN;
    return clamp(blocked + (or_zero(time[STATE_WORK]) + or_zero(time[STATE_KERNEL])) * scale, 0, 100);
}

/* A busy counter runs on while its shard is blocked. So where we could not look at the sleeps, whatever the counter
 * has beyond all the time that the shard can have been working or waiting was spent asleep within a task. */
static void infer_blocked(struct shard_ledger *shard)
{
    double *time = shard->time;
    const double idle_fraction = shard->running > 0 ? or_zero(time[STATE_POLLING]) / shard->running : 0;
    const double blocked =
        fmin(shard->counter_load - (100 - time[STATE_SLEEPING]) * (1 - idle_fraction), time[STATE_SLEEPING]);
    if (!isnan(time[STATE_BLOCKED]) || isnan(shard->counter_load) || !(blocked >= INFERRED_BLOCKED_PERCENT))
        return;
    time[STATE_BLOCKED] = blocked;
    time[STATE_SLEEPING] -= blocked;
    /* It would now agree with the counter by construction. */
    shard->sampled_load = NAN;
}

static double gauge(const struct observation *observation, int32_t shard)
{
    const double latest = readings_get(&observation->after, shard, METRIC_UTILIZATION, "");
    return clamp(isnan(latest) ? readings_get(&observation->before, shard, METRIC_UTILIZATION, "") : latest, 0, 100);
}

static int busiest_group_first(const void *left, const void *right)
{
    const struct group_share *a = left;
    const struct group_share *b = right;
    return a->running != b->running ? COMPARE(b->running, a->running) : strcmp(a->name, b->name);
}

static bool account_groups(const struct ledger *ledger, struct shard_ledger *shard)
{
    const struct readings *before = &ledger->observation->before;
    const struct readings *after = &ledger->observation->after;
    const int32_t number = shard->thread->shard;
    array_each (reading, &after->values) {
        if (reading->shard != number || reading->metric != METRIC_GROUP_RUNTIME)
            continue;
        const struct group_share group = {
            .name = reading->group,
            .background = ledger->runtime && matches_any(&ledger->runtime->background_groups, reading->group),
            .running = readings_share(before, after, number, METRIC_GROUP_RUNTIME, reading->group),
            .starved = readings_share(before, after, number, METRIC_GROUP_STARVED, reading->group),
        };
        if (isnan(group.running))
            continue;
        if (!array_add(&shard->groups, group))
            return false;
        shard->background += group.background ? group.running : 0;
        const double overrun = readings_share(before, after, number, METRIC_GROUP_OVERRUN, reading->group);
        if (!isnan(overrun))
            shard->overrun = or_zero(shard->overrun) + overrun;
    }
    array_sort(&shard->groups, busiest_group_first);
    return true;
}

bool account_load(const struct ledger *ledger, struct shard_ledger *shard)
{
    const struct observation *observation = ledger->observation;
    const int32_t number = shard->thread->shard;
    shard->utilization = gauge(observation, number);
    shard->counter_load = readings_load(&observation->before, &observation->after, number);
    shard->sampled_load = sampled_load(ledger, shard);
    infer_blocked(shard);
    shard->stall_reports = readings_rise(&observation->before, &observation->after, number, METRIC_STALL_REPORTS, "");
    shard->overrun = NAN;
    const double loads[] = { [LOAD_NONE] = NAN,
                             [LOAD_COUNTER] = shard->counter_load,
                             [LOAD_SAMPLES] = shard->sampled_load,
                             [LOAD_GAUGE] = shard->utilization };
    for (enum load_source source = LOAD_GAUGE; source > LOAD_NONE; source--)
        if (!isnan(loads[source]))
            shard->load_source = source;
    shard->load = loads[shard->load_source];
    shard->most_load =
        isnan(shard->load) ? 100 - shard->time[STATE_SLEEPING] - or_zero(shard->time[STATE_POLLING]) : shard->load;
    return account_groups(ledger, shard);
}
