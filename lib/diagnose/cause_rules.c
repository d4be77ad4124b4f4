/* Rules for what keeps a shard from its work. Each of these takes the place of "pegged". */
#include "diagnose/profile_rules.h"

#include "base/number.h"
#include "ledger/callers.h"

/* A shard that never leaves a task is never asleep in the reactor. */
#define STUCK_SLEEP_LIMIT_PERCENT 10.0

/* One sleep that covers this much of the window covers it all, but for the time between looks. */
#define WHOLE_WINDOW_FRACTION 0.95

#define SURE_SAMPLES 1000

#define BLOCKED_PERCENT 5.0
#define BLOCKED_EPISODE_MS 100.0

/* Below this, a shard that shares its CPU loses too little to matter. */
#define STARVED_PERCENT 10.0

/* Samples cannot tell one task from many of the same kind, so the application must also have stood still. */
static bool application_stood_still(const struct examination *exam)
{
    const struct observation *observation = exam->ledger->observation;
    return (observation->before.outcome == SCRAPE_HUNG && observation->after.outcome == SCRAPE_HUNG) ||
           readings_rise(&observation->before, &observation->after, exam->shard->thread->shard, METRIC_TASKS, "") == 0;
}

/* One stuck shard hangs the endpoint for all. A shard that is merely pegged leaves its tasks for about one sample in
 * two hundred, so with several suspects it takes many samples to tell which it is. */
static bool is_one_of_several(const struct examination *exam)
{
    size_t suspects = 0;
    array_each (shard, &exam->ledger->shards)
        suspects += shard->only_task ||
                    (shard->blocks.count && shard->blocks.items[0].percent > 100 - STUCK_SLEEP_LIMIT_PERCENT);
    return suspects > 1 && exam->shard->samples < SURE_SAMPLES &&
           exam->ledger->observation->after.outcome == SCRAPE_HUNG;
}

static const struct block *longest_block(const struct shard_ledger *shard)
{
    const struct block *longest = NULL;
    array_each (block, &shard->blocks)
        if (!longest || block->longest_ms > longest->longest_ms)
            longest = block;
    return longest;
}

static const char *say_block(struct examination *exam, const struct block *block)
{
    scoped_text struct text where = { 0 };
    describe_block(&where, block);
    return say(exam, "%s", text_string(&where));
}

void check_stuck(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    const double seconds = observation_seconds(exam->ledger->observation);
    const struct block *block = longest_block(shard);
    if (shard->thread->after.stopped) {
        report_cause(exam, "stuck", SK_CRITICAL,
                     say(exam, "%s is stopped, by a signal or a debugger, and serves nothing.", exam->label),
                     say(exam, "see who stopped it; kill -CONT %d lets it go on", shard->thread->pid));
        return;
    }
    const bool asleep = block && seconds >= 1 && block->longest_ms >= seconds * 1000 * WHOLE_WINDOW_FRACTION;
    if (!asleep &&
        !(shard->only_task && shard->time[STATE_SLEEPING] < STUCK_SLEEP_LIMIT_PERCENT && application_stood_still(exam)))
        return;
    if (!asleep && is_one_of_several(exam)) {
        report_cause(exam, "stuck", SK_WARNING,
                     say(exam, "%s may be the one that is stuck, in %s, but there are too few samples to be sure.",
                         exam->label, shard->only_task),
                     closer_look(exam, "-d 10"));
        return;
    }
    const char *stack = asleep ? say(exam, "asleep in %s", say_block(exam, block)) : shard->only_task;
    struct finding *finding = report_cause(
        exam, "stuck", SK_CRITICAL,
        say(exam, "%s has been in one task for all %.1f s and serves nothing else: %s.", exam->label, seconds, stack),
        "keep this stack and the application's log for the bug report; if the task does not end, drain and restart the "
        "node");
    finding_add_number(finding, "seconds", seconds);
    finding_add_number(finding, "samples", (double)shard->samples);
    finding_add_text(finding, "stack", stack);
}

static const char *advise_on_block(struct examination *exam, const struct block *block)
{
    if (!block)
        return "run shardprof as root to see the call and its caller";
    if (equal(block->call, "stopped"))
        return say(exam, "see who stopped it, a debugger perhaps; kill -CONT %d lets it go on",
                   exam->shard->thread->pid);
    if (equal(block->call, "page fault"))
        return "look for swapping, or for a mapped file that is read from disk";
    return "a reactor must not block: make that call asynchronous, or move it to another thread";
}

void check_blocked(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    const double blocked = shard->time[STATE_BLOCKED];
    const struct block *longest = longest_block(shard);
    if (shard->thread->after.stopped && exam->cause_found)
        return;
    if (!(blocked >= BLOCKED_PERCENT) && !(longest && longest->longest_ms >= BLOCKED_EPISODE_MS))
        return;
    const struct block *block = longest && blocked >= BLOCKED_PERCENT ? &shard->blocks.items[0] : longest;
    scoped_text struct text message = { 0 };
    text_add(&message, "%s is blocked %.0f%% of the time", exam->label, blocked);
    if (!block)
        text_add(&message, ": the application counts it busy while the kernel has it asleep");
    else if (block->longest_ms > 0)
        text_add(&message, ", for up to %.0f ms at once, in %s", block->longest_ms, say_block(exam, block));
    else
        text_add(&message, ", in many short sleeps in %s", say_block(exam, block));
    struct finding *finding = report_cause(exam, "blocked", SK_WARNING, say(exam, "%s.", text_string(&message)),
                                           advise_on_block(exam, block));
    finding_add_number(finding, "blocked", blocked);
    if (!block)
        return;
    finding_add_number(finding, "longest_ms", longest->longest_ms > 0 ? round(longest->longest_ms) : (double)NAN);
    finding_add_text(finding, "call", block->call);
    finding_add_text(finding, "file", block->file);
    finding_add_text(finding, "caller", block->caller);
    finding_add_text(finding, "stack", block->stack);
}

static const char *describe_rival(struct examination *exam, const struct rival *rival)
{
    if (!rival->pid)
        return say(exam, "tasks outside this PID namespace take %.0f%% of its CPU", rival->percent);
    if (rival->processes > 1)
        return say(exam, "%u processes named %s (the busiest is pid %d) take %.0f%% of its CPU", rival->processes,
                   rival->name, rival->pid, rival->percent);
    const bool own = rival->pid == exam->shard->thread->pid;
    return say(exam, "%s%s (pid %d) takes %.0f%% of its CPU", own ? "its own process's thread " : "", rival->name,
               rival->pid, rival->percent);
}

static const char *advise_on_rival(struct examination *exam, const struct rival *rival)
{
    if (!rival)
        return "run shardprof as root to name the other tasks";
    if (!rival->pid)
        return "run shardprof on the host to name them";
    if (rival->pid == exam->shard->thread->pid)
        return "give the process as many CPUs as it has busy threads, or run fewer of them";
    return say(exam, "move it off the shards' CPUs (taskset -acp CPUS %d), or stop it", rival->pid);
}

void check_starved(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    double seen = 0;
    array_each (rival, &shard->rivals)
        seen += rival->percent;
    /* Waiting on a CPU that was watched and had no one else on it has some other cause. */
    if (!(shard->rival_wait >= STARVED_PERCENT) || (shard->rivals_known && seen < shard->rival_wait / 2))
        return;
    const struct rival *rival = shard->rivals.count ? &shard->rivals.items[0] : NULL;
    struct finding *finding =
        report_cause(exam, "starved", SK_WARNING,
                     say(exam, "%s waits for a CPU %.0f%% of the time: %s.", exam->label, shard->queued,
                         rival ? describe_rival(exam, rival) : "other tasks have it"),
                     advise_on_rival(exam, rival));
    finding_add_number(finding, "waiting", shard->time[STATE_WAITING]);
    if (rival) {
        finding_add_text(finding, "intruder", rival->name);
        finding_add_number(finding, "intruder_pid", rival->pid ? rival->pid : (double)NAN);
        finding_add_number(finding, "intruder_share", rival->percent);
    }
}
