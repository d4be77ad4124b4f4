#include "diagnose/profile_rules.h"

#include "base/name.h"

const char *shard_label(const struct shard_ledger *shard, struct pool *strings)
{
    const struct observed_thread *thread = shard->thread;
    if (thread->shard >= 0)
        return pool_format(strings, "shard %d", thread->shard);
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

const char *short_name(struct examination *exam, const char *function)
{
    scoped_text struct text name = { 0 };
    name_add_short(&name, function);
    return say(exam, "%s", text_string(&name));
}

const char *closer_look(struct examination *exam)
{
    const struct observed_thread *thread = exam->shard->thread;
    if (!thread->pid)
        return "read its hot functions";
    if (thread->shard < 0)
        return say(exam, "shardprof -p %d -d 30", thread->pid);
    return say(exam, "shardprof -p %d -s %d -d 30", thread->pid, thread->shard);
}

/* Causes come before the load that they explain. */
static void (*const shard_rules[])(struct examination *exam) = {
    check_stuck,
    check_starved,
    check_pegged,
    check_kernel_heavy,
};

int diagnose_profile(const struct ledger *ledger, double pegged_percent, struct findings *findings, sk_error *error)
{
    bool any_sampled = false;
    array_each (shard, &ledger->shards)
        any_sampled |= shard->thread->sampled;
    array_each (shard, &ledger->shards) {
        /* Of a shard left out on purpose we know the load alone, and "pegged" may be the wrong word for that. */
        if (any_sampled ? !shard->thread->sampled : !shard->thread->profiled)
            continue;
        struct examination exam = examine(ledger, shard, findings);
        exam.pegged_percent = pegged_percent;
        for (size_t i = 0; i < COUNT_OF(shard_rules); i++)
            shard_rules[i](&exam);
    }
    check_imbalance(ledger, findings);
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled) {
            struct examination exam = examine(ledger, shard, findings);
            check_confidence(&exam);
        }
    return findings_finish(findings, error);
}
