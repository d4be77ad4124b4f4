/* Rules for what keeps a shard from its work. Each of these takes the place of "pegged". */
#include "diagnose/profile_rules.h"

#include "base/clock.h"
#include "base/number.h"

/* A shard that never leaves a task is never asleep in the reactor. */
#define STUCK_SLEEP_LIMIT_PERCENT 10.0

/* Below this, a shard that shares its CPU loses too little to matter. */
#define STARVED_PERCENT 10.0

/* Samples cannot tell one task from many of the same kind, so the application must also have stood still. */
static bool application_stood_still(const struct examination *exam)
{
    const struct observation *observation = exam->ledger->observation;
    return (observation->before.outcome == SCRAPE_HUNG && observation->after.outcome == SCRAPE_HUNG) ||
           readings_rise(&observation->before, &observation->after, exam->shard->thread->shard, METRIC_TASKS, "") == 0;
}

void check_stuck(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    if (!shard->only_task || !(shard->time[STATE_SLEEPING] < STUCK_SLEEP_LIMIT_PERCENT) ||
        !application_stood_still(exam))
        return;
    const double seconds = observation_window_ns(exam->ledger->observation) / (double)NS_PER_SECOND;
    struct finding *finding = report(exam, "stuck", SK_CRITICAL,
                                     say(exam, "%s has been in one task for all %.1f s and serves nothing else: %s.",
                                         exam->label, seconds, shard->only_task),
                                     "keep this stack and the application's log for the bug report; if the task does "
                                     "not end, drain and restart the node");
    finding_add_number(finding, "seconds", seconds);
    finding_add_number(finding, "samples", (double)shard->samples);
    finding_add_text(finding, "stack", shard->only_task);
    exam->cause_found = true;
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
        report(exam, "starved", SK_WARNING,
               say(exam, "%s waits for a CPU %.0f%% of the time: %s.", exam->label, shard->time[STATE_WAITING],
                   rival ? describe_rival(exam, rival) : "other tasks have it"),
               advise_on_rival(exam, rival));
    finding_add_number(finding, "waiting", shard->time[STATE_WAITING]);
    if (rival) {
        finding_add_text(finding, "intruder", rival->name);
        finding_add_number(finding, "intruder_pid", rival->pid ? rival->pid : (double)NAN);
        finding_add_number(finding, "intruder_share", rival->percent);
    }
    exam->cause_found = true;
}
