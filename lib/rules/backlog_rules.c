/* The rule for tasks that wait long for their turn. */
#include "rules/rule.h"

#include "base/number.h"

#define WAIT_MS 10.0
/* Two glances at a queue stand for the whole window only if the group had tasks most of the time. */
#define RUNNABLE_PERCENT 75.0
#define LEAST_QUEUED 2.0
#define STARVED_PERCENT 25.0
#define FLOOD_PERCENT 25.0

/* Time in pollers, or off the CPU, counts as starvation too. */
static const struct group_share *rival_of(const struct shard_ledger *shard, const struct group_share *group)
{
    return array_find(other, &shard->groups,
                      other != group && group->starved >= STARVED_PERCENT && other->running >= group->starved / 2);
}

/* With very many tasks queued, a loop may run them all before it polls again, and write its heartbeat meanwhile. A
 * scrape waits too, so it finds the queue short. What shows is time beyond the slice that no stall accounts for. */
static const char *check_flood(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const double percent = shard->overrun - shard->stalled - or_zero(shard->time[STATE_WAITING]) -
                           or_zero(shard->time[STATE_THROTTLED]) - or_zero(shard->time[STATE_BLOCKED]) -
                           shard->background;
    if (!(percent >= FLOOD_PERCENT))
        return NULL;
    if (!(shard->loop_delay.p99_ms < WAIT_MS / 10))
        return "tasks run past their time slice, and the heartbeat does not tell whether that is a flood";
    struct finding *finding = finding_add(
        context, SK_WARNING,
        finding_printf(context,
                       "%s runs a flood of short tasks, and takes no new request meanwhile: %.0f%% of the time.",
                       context->label, percent),
        "have clients send fewer requests at once; the application's log may name the tasks, so give it to shardstall");
    finding->harm = HARM_ALWAYS;
    finding_add_text(finding, "cause", "flood");
    finding_add_number(finding, "flooded", percent);
    return NULL;
}

static const char *check_backlog(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const struct group_share *worst = NULL;
    bool known = shard->groups.count;
    if (shard->thread->shard < 0)
        return NOT_APPLICABLE;
    array_each (group, &shard->groups) {
        known &= group->background || !isnan(group->wait_ms);
        if (!group->background && group->queued >= LEAST_QUEUED &&
            group->running + or_zero(group->starved) >= RUNNABLE_PERCENT &&
            group->wait_ms >= (worst ? worst->wait_ms : WAIT_MS))
            worst = group;
    }
    if (!worst)
        return known ? check_flood(context) : "queued tasks are not counted by shard";
    const struct group_share *rival = rival_of(shard, worst);
    scoped_text struct text message = { 0 };
    text_add(&message, "%s has %.0f tasks queued in group %s, and each waits about %.0f ms for its turn.",
             context->label, worst->queued, worst->name, worst->wait_ms);
    if (rival)
        text_add(&message, " It is starved by group %s, which runs %.0f%% of the time.", rival->name, rival->running);
    struct finding *finding =
        finding_add(context, SK_WARNING, finding_printf(context, "%s", text_string(&message)),
                    rival ? finding_printf(context, "lower the shares of group %s, or slow its work down", rival->name)
                          : "have clients send fewer requests at once, or add CPUs");
    finding_add_number(finding, "wait_ms", worst->wait_ms);
    finding_add_number(finding, "queue_length", worst->queued);
    finding_add_number(finding, "starved", worst->starved);
    finding_add_text(finding, "group", worst->name);
    finding_add_text(finding, "starved_by", rival ? rival->name : NULL);
    return NULL;
}

const struct rule backlog_rule = {
    .id = "backlog", .harm = HARM_IN_LATENCY, .scope = SCOPE_SHARD, .check = check_backlog, .needs = NEED_BUSY_COUNTER
};
