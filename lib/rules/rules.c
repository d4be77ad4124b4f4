#include "rules/rules.h"

#include "rules/advice.h"
#include "rules/chain.h"

/* Causes replace a symptom when they account for this much of the shard's time. */
#define EXPLAINING_PERCENT 20.0

/* In the order in which findings of one severity are shown. A run of rules for each shard is shown shard by shard. */
// clang-format off
#define RULES(RULE) \
    RULE(failing_requests) RULE(slow_requests) RULE(slow_client) RULE(described) RULE(network) \
    RULE(stuck) RULE(paging) RULE(blocked) RULE(throttled) RULE(steal) RULE(starved) RULE(interrupts) \
    RULE(busy_without_work) RULE(lock_contention) RULE(exceptions) RULE(memory_pressure) RULE(starved_worker) RULE(slow_disk) \
    RULE(io_queue) RULE(backlog) RULE(cross_shard) \
    RULE(interrupt_cpus) \
    RULE(pegged) RULE(spinning) RULE(kernel_heavy) RULE(stalls) RULE(bursts) RULE(stall_histogram) \
    RULE(imbalance) \
    RULE(confidence) \
    RULE(expectation) RULE(unpinned) RULE(shared_cpu) RULE(configuration) RULE(quota) RULE(intruders) \
    RULE(smt_siblings) RULE(shard_interrupts) RULE(remote_memory) RULE(host_settings)
// clang-format on

#define DECLARE(name) extern const struct rule name##_rule;
#define POINT_TO(name) &name##_rule,
RULES(DECLARE)
static const struct rule *const rules[] = { RULES(POINT_TO) };

const struct rule *rule_named(const char *id)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (equal(rules[i]->id, id))
            return rules[i];
    return &described_rule;
}

static const char *unmet_by_shard(const struct ledger *ledger, const struct shard_ledger *shard, unsigned needs)
{
    const bool timed = window_is_timed(ledger->window);
    const bool scraped = !isnan(shard->counter_load);
    const char *no_times = "the input has no times";
    const char *no_metrics = window_is_whole(ledger->window) ? "the application gave no counters"
                                                             : "the application's counters do not cover this part";
    const struct {
        enum need need;
        bool met;
        const char *reason;
    } table[] = {
        { NEED_KERNEL_COUNTERS, timed && !isnan(shard->running), timed ? "a thread has no counters" : no_times },
        { NEED_CPU_TIMES, ledger->cpu_usage.count, timed ? "the CPUs' times do not cover this window" : no_times },
        { NEED_QUOTA, ledger->quota.known, timed ? "the cgroup could not be read" : no_times },
        { NEED_LOAD, !isnan(shard->load), timed ? "a load is unknown" : no_times },
        { NEED_SAMPLES, shard->thread->sampled, "there are no samples" },
        { NEED_KERNEL_SAMPLES, !ledger->trace->kernel_hidden, "the samples have no kernel frames" },
        { NEED_RULES, shard->method == METHOD_RULES, "no rules match its functions" },
        { NEED_SLEEPS, !isnan(shard->time[STATE_BLOCKED]), timed ? "its sleeps were not seen" : no_times },
        { NEED_BUSY_COUNTER, scraped, timed ? no_metrics : no_times },
        { NEED_STALL_COUNTERS, shard->has_heartbeat || !isnan(shard->stall_reports) || !isnan(shard->overrun),
          scraped ? "the application does not count stalls"
          : timed ? no_metrics
                  : no_times },
        { NEED_TIMELINE, !isnan(shard->peak_load) || shard->bursts.count || shard->thread->shard < 0,
          timed ? "the samples do not give the load over time" : no_times },
    };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if ((needs & table[i].need) && !table[i].met)
            return !ledger->trace->only_metrics ? table[i].reason
                   : ledger->trace->is_instant  ? "one scrape does not tell"
                                                : "the scrapes do not tell";
    return NULL;
}

static const char *unmet(const struct rule_context *context, unsigned needs)
{
    if (context->shard)
        return unmet_by_shard(context->ledger, context->shard, needs);
    if (!(needs & NEED_PINS) || !context->process->target->runtime)
        return NULL;
    array_each (pin, &context->pins)
        if (pin->process == context->process)
            return NULL;
    return "no shard is pinned";
}

static const char *run_once(struct rule_context *context)
{
    const char *reason = unmet(context, context->rule->needs);
    reason = reason ? reason : context->rule->check(context);
    return reason ? reason : unmet(context, context->rule->needs_to_pass);
}

static const char *run_on_shards(struct rule_context *context)
{
    const struct ledger *ledger = context->ledger;
    const uint64_t order = context->order;
    const char *reason = ledger->shards.count ? NULL : "there are no threads";
    bool any_sampled = false;
    array_each (shard, &ledger->shards)
        any_sampled |= shard->thread->sampled;
    array_each (shard, &ledger->shards) {
        /* Of a shard left out on purpose we know the load alone, and "pegged" may be the wrong word for that. */
        if (!(any_sampled ? shard->thread->sampled : shard->thread->profiled))
            continue;
        context_set_shard(context, shard);
        context->order = order + ((uint64_t)(shard - ledger->shards.items) << 24);
        const char *own = run_once(context);
        reason = own ? own : reason;
    }
    return reason;
}

static const char *run_on_processes(struct rule_context *context)
{
    const char *reason = NULL;
    bool applied = false;
    array_each (process, &context->placement->processes) {
        if (!process->audited || (!process->target->runtime && (context->rule->needs & NEED_SHARDS)))
            continue;
        context->process = process;
        const char *own = run_once(context);
        reason = own ? own : reason;
        applied = true;
    }
    return applied ? reason : context->rule->on_request ? NOT_APPLICABLE : "there are no shards";
}

/* Returns why it could not be ruled out everywhere, or NULL. */
static const char *run_rule(struct rule_context *context)
{
    context_set_shard(context, NULL);
    if (context->ledger && context->ledger->trace->event)
        return "the samples do not count time";
    if (context->ledger)
        return context->rule->scope == SCOPE_SHARD ? run_on_shards(context) : context->rule->check(context);
    return context->rule->scope == SCOPE_PROCESS ? run_on_processes(context) : context->rule->check(context);
}

static bool is_replaced(const struct findings *findings, const struct finding *symptom)
{
    array_each (cause, &findings->list) {
        if (cause == symptom)
            continue;
        /* Requests that time out are slow too. */
        if ((symptom->rule->symptom_of & cause->rule->replaces) == SYMPTOM_SLOW_REQUESTS && cause->delay_ms > 0)
            return true;
        if (cause->section && !symptom->section &&
            (!cause->row || cause->row == symptom->row || symptom->is_of_any_shard) &&
            (symptom->is_of_requests || symptom->severity == SK_NOTE) &&
            section_matches(cause->section, "replaces", symptom->id))
            return true;
    }
    return false;
}

static bool is_explained(const struct findings *findings, const struct finding *symptom)
{
    const struct shard_ledger *shard = symptom->row;
    double explained = 0;
    if ((!symptom->rule->symptom_of && !symptom->told_by) || !shard)
        return false;
    array_each (cause, &findings->list)
        if (symptom->told_by && cause->row == shard &&
            (equal(cause->id, symptom->told_by) || cause->traits.course == COURSE_ONE_STALL))
            return true;
    if (symptom->told_by)
        return false;
    array_each (cause, &findings->list)
        explained += cause->row == shard && (cause->rule->replaces & symptom->rule->symptom_of) ? cause->explained : 0;
    /* A task overruns by however long it is held up, but only one that runs gets reported. */
    return explained >= EXPLAINING_PERCENT || (symptom->rule->symptom_of == SYMPTOM_DELAYS &&
                                               !(shard->stall_reports > 0) && explained >= shard->overrun / 2);
}

/* Takes out the symptoms that causes on the same shard have replaced. */
static void replace_symptoms(struct rule_context *context)
{
    struct findings *findings = context->findings;
    for (size_t next = findings->list.count; next-- > 0;) {
        const struct finding *finding = &findings->list.items[next];
        if (!is_explained(findings, finding) && !is_replaced(findings, finding))
            continue;
        array_each (outcome, &context->outcomes)
            outcome->reason = equal(outcome->id, finding->id) ? EXPLAINED_ELSEWHERE : outcome->reason;
        array_remove(&findings->list, next, 1);
    }
}

static void list_outcome(struct findings *findings, const struct outcome *outcome)
{
    array_each (finding, &findings->list)
        if (equal(finding->id, outcome->id) && (!outcome->reason || outcome->is_by_shard))
            return;
    findings->strings.exhausted |=
        outcome->reason ? !array_add(&findings->skipped, (struct skipped_check){ outcome->id, outcome->reason })
                        : !array_add(&findings->passed, outcome->id);
}

static int judge(struct rule_context *context, sk_error *error)
{
    uint64_t run = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct rule *rule = context->rule = rules[i];
        run += rule->scope != SCOPE_SHARD || (i && rules[i - 1]->scope != SCOPE_SHARD);
        context->order = run << 56;
        const bool applies = (rule->scope >= SCOPE_PROCESS) == (context->placement != NULL) &&
                             (rule->watched || !context->thresholds.counters_only);
        const char *reason = applies ? run_rule(context) : NOT_APPLICABLE;
        if (!rule->unlisted)
            context_add_outcome(context, rule->id, reason, rule->scope == SCOPE_SHARD);
    }
    replace_symptoms(context);
    array_each (outcome, &context->outcomes)
        list_outcome(context->findings, outcome);
    array_free(&context->outcomes);
    if (findings_finish(context->findings, error) < 0)
        return -1;
    if (context->ledger)
        chain_findings(context);
    return context->findings->strings.exhausted ? fail_memory(error) : 0;
}

int judge_profile(const struct ledger *ledger, struct thresholds thresholds, struct findings *findings, sk_error *error)
{
    return judge(&(struct rule_context){ .ledger = ledger, .findings = findings, .thresholds = thresholds }, error);
}

int judge_placement(const struct placement *placement, const struct expectation *expectation,
                    hwloc_const_bitmap_t shards, struct findings *findings, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t occupied = hwloc_bitmap_alloc();
    scoped_cpus hwloc_bitmap_t taken = hwloc_bitmap_alloc();
    struct rule_context context = { .placement = placement,
                                    .expectation = expectation,
                                    .shards = shards,
                                    .findings = findings,
                                    .occupied = occupied,
                                    .taken = taken };
    const int result = occupied && taken && find_pins(&context) ? judge(&context, error) : fail_memory(error);
    array_free(&context.pins);
    map_free(&context.home_by_tid);
    return result;
}
