#include "diagnose/profile_rules.h"

const char *shard_label(const struct shard_ledger *shard, struct pool *strings)
{
    const struct observed_thread *thread = shard->thread;
    if (thread->shard >= 0)
        return pool_format(strings, "shard %d", thread->shard);
    if (thread->members)
        return pool_format(strings, "pool %s (%u thread%s)", thread->name, thread->members, plural(thread->members));
    return thread->tid > 0 ? pool_format(strings, "thread %s (tid %d)", thread->name, thread->tid)
                           : pool_format(strings, "thread %s", thread->name);
}

struct examination examine(const struct ledger *ledger, const struct shard_ledger *shard, struct findings *findings)
{
    return (struct examination){
        .ledger = ledger, .shard = shard, .label = shard_label(shard, &findings->strings), .findings = findings
    };
}

struct finding *report(struct examination *exam, const char *id, sk_severity severity, const char *message,
                       const char *advice)
{
    const struct observed_thread *thread = exam->shard->thread;
    struct finding *finding = findings_add(exam->findings, (struct finding){ .id = id,
                                                                             .severity = severity,
                                                                             .pid = thread->pid,
                                                                             .shard = thread->shard,
                                                                             .tid = thread->tid > 0 ? thread->tid : 0,
                                                                             .message = message,
                                                                             .advice = advice });
    finding_add_number(finding, "load", exam->shard->load);
    if (cpus_only(thread->cpus) >= 0)
        finding_add_number(finding, "cpu", cpus_only(thread->cpus));
    return finding;
}

struct finding *report_cause(struct examination *exam, const char *id, sk_severity severity, const char *message,
                             const char *advice)
{
    struct finding *finding = report(exam, id, severity, message, advice);
    finding_add_number(finding, "utilization", exam->shard->utilization);
    finding_add_number(finding, "stall_reports", exam->shard->stall_reports);
    finding_add_number(finding, "overrun", exam->shard->overrun);
    exam->cause_found = exam->delays_explained = true;
    return finding;
}

const char *closer_look(struct examination *exam, const char *option)
{
    const struct observed_thread *thread = exam->shard->thread;
    const struct observation *observation = exam->ledger->observation;
    if (observation->counts_only || observation->whole_tree || !thread->pid)
        return say(exam, "look closer with %s", option);
    if (thread->shard < 0)
        return say(exam, "shardprof -p %d %s", observation->pid, option);
    return say(exam, "shardprof -p %d -s %d %s", observation->pid, thread->shard, option);
}

static void (*const cause_rules[])(struct examination *exam) = {
    check_stuck, check_paging,  check_blocked,    check_throttled,
    check_steal, check_starved, check_interrupts, check_busy_without_work,
};

static void (*const symptom_rules[])(struct examination *exam) = {
    check_pegged,
    check_kernel_heavy,
    check_stalls,
};

int diagnose_profile(const struct ledger *ledger, double pegged_percent, struct findings *findings, sk_error *error)
{
    /* Counts of some other event say nothing of time. */
    if (ledger->observation->event)
        return 0;
    bool any_sampled = false;
    array_each (shard, &ledger->shards)
        any_sampled |= shard->thread->sampled;
    scoped_array ARRAY(struct examination) exams = { 0 };
    array_each (shard, &ledger->shards) {
        struct examination exam = examine(ledger, shard, findings);
        exam.pegged_percent = pegged_percent;
        /* Of a shard left out on purpose we know the load alone, and "pegged" may be the wrong word for that. */
        if ((any_sampled ? shard->thread->sampled : shard->thread->profiled) && !array_add(&exams, exam))
            return fail_memory(error);
    }
    /* Every cause comes before any symptom. */
    array_each (exam, &exams)
        for (size_t i = 0; i < COUNT_OF(cause_rules); i++)
            cause_rules[i](exam);
    check_interrupt_cpus(ledger, findings);
    array_each (exam, &exams)
        for (size_t i = 0; i < COUNT_OF(symptom_rules); i++)
            symptom_rules[i](exam);
    check_imbalance(ledger, findings);
    array_each (exam, &exams)
        if (exam->shard->thread->profiled)
            check_confidence(exam);
    return findings_finish(findings, error);
}
