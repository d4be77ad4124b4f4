/* Divides the time in which a shard was not running: stolen, held back, waiting, blocked or asleep. */
#include "ledger/parts.h"

#include "base/clock.h"
#include "base/number.h"
#include "ledger/callers.h"
#include "ledger/ranking.h"

#define BLOCKED_FRAMES_SHOWN 6

/* Fewer looks than this say nothing about where a thread sleeps. */
#define LEAST_PROBES 5

/* A look misses sleeps of microseconds, so it bounds the time asleep only of a thread that switches less often. */
#define FEW_SWITCHES_PER_SECOND 1000.0

static double share_of_window(const struct observation *observation, uint64_t before_ns, uint64_t after_ns)
{
    return or_zero(percent_of(rise(before_ns, after_ns), observation_window_ns(observation)));
}

static double waiting(const struct observation *observation, const struct observed_thread *thread)
{
    /* Both counters move in steps, so together they can pass the window. */
    return clamp(percent_of(rise(thread->before.wait_ns, thread->after.wait_ns), observation_window_ns(observation)), 0,
                 100 - thread_running(observation, thread));
}

/* The cgroup counts time on each CPU, not for each thread: share it out by how long the threads waited. */
static double throttled(const struct observation *observation, const struct observed_thread *thread)
{
    if (!observation->quota.known)
        return NAN;
    double all_waiting = percent_of((double)observation->quota.others_wait_ns, observation_window_ns(observation));
    array_each (other, &observation->threads)
        all_waiting += other->role != ROLE_HELPER ? or_zero(waiting(observation, other)) : 0;
    const double own = or_zero(waiting(observation, thread));
    const double total = percent_of((double)observation->quota.throttled_ns, observation_window_ns(observation));
    return own > 0 ? fmin(own, total * own / all_waiting) : 0;
}

/* The shard's part in what its CPUs lost to the hypervisor, or to interrupts: as much as its part in their work. */
static void share_of_cpus(const struct ledger *ledger, const struct shard_ledger *shard, double running, double *steal,
                          double *interrupts)
{
    *steal = *interrupts = NAN;
    array_each (presence, &shard->presence) {
        const struct cpu_usage *usage = array_find_id(&ledger->observation->cpu_usage, presence->cpu);
        if (!usage)
            continue;
        const double part = usage->tasks > 0 ? fmin(1, running * presence->fraction / usage->tasks)
                                             : presence->fraction * (running > 0);
        if (!isnan(usage->steal))
            *steal = or_zero(*steal) + usage->steal * part;
        *interrupts = or_zero(*interrupts) + or_zero(usage->interrupts) * part;
    }
}

static bool is_blocked(const struct ledger *ledger, const struct sleep *sleep)
{
    const struct frame_rule *rule = ledger->classes[sleep->stack].rule;
    const string_array *own_waits = &ledger->runtime->wait_calls;
    if (rule && rule->purpose == PURPOSE_WORK)
        return true;
    return own_waits->count && !matches_any(own_waits, sleep->call);
}

static const struct sleep *fullest(const struct ledger *ledger, const struct sleep *a, const struct sleep *b)
{
    const bool a_known = a && ledger->classes[a->stack].caller;
    const bool b_known = ledger->classes[b->stack].caller;
    return !a || (a_known != b_known ? b_known : b->probes > a->probes) ? b : a;
}

/* By call. Looks that caught a sleep too short to unwind count towards the stack that was seen most in that call. */
static bool list_blocks(struct ledger *ledger, struct shard_ledger *shard, uint32_t thread_index, double per_probe)
{
    const struct observation *observation = ledger->observation;
    scoped_ranking struct ranking ranking = { 0 };
    array_each (sleep, &observation->sleeps)
        if (sleep->thread == thread_index && sleep->probes && is_blocked(ledger, sleep))
            ranking_add(&ranking, sleep->call, 0, NULL, (double)sleep->probes);
    if (!ranking_finish(&ranking))
        return false;
    array_each (entry, &ranking.entries) {
        struct block block = { .call = entry->name, .percent = entry->weight * per_probe };
        const struct sleep *shown = NULL;
        array_each (sleep, &observation->sleeps)
            if (sleep->thread == thread_index && sleep->call == entry->name && is_blocked(ledger, sleep)) {
                shown = fullest(ledger, shown, sleep);
                block.longest_ms = fmax(block.longest_ms, (double)sleep->longest_ns / (double)NS_PER_MS);
            }
        if (!shown)
            continue;
        uint32_t stack = shown->stack;
        /* A thread that sleeps that briefly is often sampled on its way in or out. */
        shard_each_tally (tally, shard) {
            const struct stack_class *class = &shard->classes[tally->stack];
            if (!ledger->classes[stack].caller && class->call && class->state == STATE_KERNEL &&
                equal(class->call, entry->name))
                stack = tally->stack;
        }
        block.file = shown->file;
        block.caller = ledger->classes[stack].caller;
        block.stack = block.caller ? describe_from_caller(ledger, stack, BLOCKED_FRAMES_SHOWN) : NULL;
        shard->time[STATE_BLOCKED] += block.percent;
        if (!array_add(&shard->blocks, block))
            return false;
    }
    return true;
}

static double most_time_asleep(const struct observation *observation, const struct observed_thread *thread,
                               double asleep_probes)
{
    const double switches =
        rise(thread->before.timeslices, thread->after.timeslices) / observation_seconds(observation);
    if (thread->probes < LEAST_PROBES || (asleep_probes > 0 && !(switches < FEW_SWITCHES_PER_SECOND)))
        return 100;
    /* Generous, since it is a sample; with no sleep seen at all, the margin is what could hide between looks. */
    const double margin = percent_of(3, (double)thread->probes);
    return asleep_probes > 0 ? percent_of(asleep_probes, (double)thread->probes) * 1.25 + 2 + margin : 0;
}

bool account_off_cpu(struct ledger *ledger, struct shard_ledger *shard)
{
    const struct observation *observation = ledger->observation;
    const struct observed_thread *thread = shard->thread;
    const uint32_t thread_index = (uint32_t)(thread - observation->threads.items);
    double *time = shard->time;
    shard->steal = NAN;
    shard->running = observation_is_timed(observation) ? thread_running(observation, thread) : 100;
    if (!observation_is_timed(observation) || isnan(shard->running))
        return true;
    /* While its children run or wait to, it sleeps until they are done, or else waits for the CPU that they have. */
    shard->running =
        fmin(100, shard->running + share_of_window(observation, thread->before.children_ns, thread->after.children_ns));
    const double queued =
        fmin(or_zero(waiting(observation, thread)) +
                 share_of_window(observation, thread->before.children_wait_ns, thread->after.children_wait_ns),
             100 - shard->running);
    double rest = 100 - shard->running - queued;
    double interrupts;
    share_of_cpus(ledger, shard, shard->running, &shard->steal, &interrupts);
    shard->steal = clamp(shard->steal, 0, rest);
    rest -= or_zero(shard->steal);

    double asleep_probes = 0;
    array_each (sleep, &observation->sleeps)
        asleep_probes += sleep->thread == thread_index ? (double)sleep->probes : 0;
    /* What is left and was not sleep is interrupts, on a kernel that keeps them out of a thread's time, or else
     * waiting that is not yet booked: the kernel adds it only when the thread next runs. */
    const double awake = fmax(0, rest - most_time_asleep(observation, thread, asleep_probes));
    interrupts = fmin(awake, or_zero(interrupts));
    rest -= awake;
    shard->running += interrupts;
    time[STATE_THROTTLED] = throttled(observation, thread);
    shard->queued = queued - or_zero(time[STATE_THROTTLED]) + awake - interrupts;
    time[STATE_WAITING] = shard->queued + or_zero(shard->steal);

    if (ledger->method != METHOD_NONE && thread->probes >= LEAST_PROBES) {
        time[STATE_BLOCKED] = 0;
        if (asleep_probes > 0 && !list_blocks(ledger, shard, thread_index, rest / asleep_probes))
            return false;
    }
    time[STATE_SLEEPING] = fmax(0, rest - or_zero(time[STATE_BLOCKED]));
    return true;
}
