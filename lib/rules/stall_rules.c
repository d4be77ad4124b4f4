/* Rules for a shard that holds up its requests now and then. */
#include "rules/wording.h"

#include "analysis/culprits.h"
#include "base/name.h"
#include "base/number.h"

#define RECURRING 3
#define NOTABLE_WAIT_FRACTION 0.2
/* A shard that is kept from its CPU this much has too few samples in a burst for that to show. */
#define KEPT_OFF_PERCENT 10.0
#define HELD_UP_PERCENT 5.0
/* One stall from outside that is shorter happens on any machine. */
#define NOTABLE_OUTSIDE_MS 20.0
/* Healthy shards reach 7. */
#define OVERRUN_PERCENT 10.0
/* From here, background work that the samples do not tell could pass for a burst. */
#define BACKGROUND_PERCENT 5.0

/* By the application's own counters. */
static const char *check_counters(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    /* A task also overruns by however long it is kept from its CPU. */
    const double overrun = shard->overrun - or_zero(shard->time[STATE_WAITING]) - or_zero(shard->time[STATE_THROTTLED]);
    if (!(shard->stall_reports > 0 || overrun >= OVERRUN_PERCENT))
        return NULL;
    scoped_text struct text message = { 0 };
    text_add(&message, "%s runs tasks that hold up all others", context->label);
    if (shard->stall_reports > 0)
        text_add(&message, ": it reported %.0f stall%s", shard->stall_reports, plural((uint64_t)shard->stall_reports));
    if (shard->overrun >= 1)
        text_add(&message, "%s they run past their time slice %.0f%% of the time",
                 shard->stall_reports > 0 ? ", and" : ":", shard->overrun);
    struct finding *finding = finding_add(context, SK_WARNING, finding_printf(context, "%s.", text_string(&message)),
                                          "the application's log has each stall's stack; give it to shardstall");
    const struct hot_function *function = hottest_function(shard);
    finding_add_number(finding, "stall_reports", shard->stall_reports);
    finding_add_number(finding, "overrun", shard->overrun);
    finding_add_text(finding, "function", function ? function->function : NULL);
    return NULL;
}

/* Notable stalls that are alike. */
struct series_of_stalls {
    const struct stall *longest;
    unsigned count;
    double shortest_ms, total_ms;
};

static bool is_outside(const struct stall *stall)
{
    return stall->cause >= STALL_STARVED;
}

/* Of one activity, whatever their leaves; else with one cause and function. */
static bool are_alike(const struct stall *a, const struct stall *b)
{
    return stall_is_by_activity(a) || stall_is_by_activity(b)
               ? stall_is_by_activity(a) == stall_is_by_activity(b) && a->activity == b->activity
               : a->cause == b->cause && a->function == b->function;
}

bool finding_tells_stall(const struct finding *finding, const struct stall *stall)
{
    return finding->stall && are_alike(finding->stall, stall);
}

static bool is_in_series(const struct stall *stall, const void *longest)
{
    return !is_outside(stall) && stall->length_ms >= RECURRING_STALL_MS && are_alike(stall, longest);
}

static sk_severity severity_of(const struct series_of_stalls *series)
{
    return series->longest->length_ms >= LONG_STALL_MS || (series->count >= RECURRING && !is_outside(series->longest))
               ? SK_WARNING
               : SK_NOTE;
}

static bool is_worse(const struct series_of_stalls *a, const struct series_of_stalls *b)
{
    if (severity_of(a) != severity_of(b))
        return severity_of(a) > severity_of(b);
    return is_outside(a->longest) != is_outside(b->longest) ? is_outside(b->longest) : a->total_ms > b->total_ms;
}

/* Its `longest` is NULL when there is none. */
static struct series_of_stalls worst_series(const struct shard_ledger *shard)
{
    scoped_array ARRAY(struct series_of_stalls) all = { 0 };
    struct series_of_stalls worst = { 0 };
    array_each (stall, &shard->stalls) {
        struct series_of_stalls *own = NULL;
        if (stall->length_ms < RECURRING_STALL_MS)
            continue;
        array_each (series, &all)
            own = are_alike(series->longest, stall) ? series : own;
        if (!own && array_add(&all, (struct series_of_stalls){ .longest = stall, .shortest_ms = stall->length_ms }))
            own = array_last(&all);
        if (!own)
            break;
        own->count++;
        own->total_ms += stall->length_ms;
        own->shortest_ms = fmin(own->shortest_ms, stall->length_ms);
        own->longest = stall->length_ms > own->longest->length_ms ? stall : own->longest;
    }
    array_each (series, &all)
        if ((!is_outside(series->longest) || series->count >= RECURRING ||
             series->longest->length_ms >= NOTABLE_OUTSIDE_MS) &&
            (!worst.longest || is_worse(series, &worst)))
            worst = *series;
    return worst;
}

const char *describe_stall(struct rule_context *context, const struct stall *stall)
{
    static const char *const hows[] = { [STALL_TASK] = "",
                                        [STALL_FLOOD] = "in a flood of short tasks",
                                        [STALL_POLLER] = "in a poller",
                                        [STALL_KERNEL] = "in the kernel",
                                        [STALL_FAULT] = "taking page faults",
                                        [STALL_BLOCKED] = "asleep",
                                        [STALL_STARVED] = "waiting for its CPU",
                                        [STALL_THROTTLED] = "held back by a quota",
                                        [STALL_STEAL] = "while the hypervisor had its CPU",
                                        [STALL_UNKNOWN] = "for a reason that was not seen" };
    scoped_text struct text text = { 0 };
    if (stall_is_by_activity(stall))
        text_add(&text, "in %s", stall->activity->name);
    if (*hows[stall->cause])
        text_join(&text, ", ", "%s", hows[stall->cause]);
    if (stall->detail)
        text_add(&text, " %s %s", stall->cause == STALL_STARVED ? "behind" : "in", stall->detail);
    if (stall->function) {
        text_add(&text, "%s", text.length ? ", under " : "in ");
        name_add_short(&text, stall->function);
    }
    return finding_printf(context, "%s", text.length ? text.data : "in one task");
}

static const char *advise(struct rule_context *context, const struct stall *stall)
{
    const char *own = stall_is_by_activity(stall) ? section_sentence(context, stall->activity, "advice", NULL) : NULL;
    if (stall->cause < STALL_STARVED)
        return own ? own : advise_ticket(context, "--class stalls");
    switch (stall->cause) {
    case STALL_STARVED:
        return "keep other tasks off the shards' CPUs; shardcheck says how";
    case STALL_THROTTLED:
        return "raise the CPU limit to a whole CPU for each shard, or remove it";
    case STALL_STEAL:
        return "move to dedicated vCPUs or a quieter host";
    default:
        return follow_up_command(context, "-d 30");
    }
}

static const char *check_stalls(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const struct series_of_stalls series = worst_series(shard);
    const struct stall *stall = series.longest;
    if (!stall && (!shard->has_heartbeat || shard->stall_reports > 0))
        return check_counters(context);
    if (!stall)
        return shard->hidden_stalls;
    const char *lengths = round(series.shortest_ms) < round(stall->length_ms)
                              ? finding_printf(context, "%.0f to %.0f", series.shortest_ms, stall->length_ms)
                              : finding_printf(context, "%.0f", stall->length_ms);
    const double waiting_ms = stall->waiting_ms + or_zero(stall->throttled_ms);
    const char *times = series.count > 1 ? finding_printf(context, "%u times", series.count) : "once";
    scoped_text struct text message = { 0 };
    text_add(&message, "%s stalled %s, for %s ms, %s.", context->label, times, lengths, describe_stall(context, stall));
    if (!is_outside(stall) && waiting_ms >= stall->length_ms * NOTABLE_WAIT_FRACTION)
        text_add(&message, " For %.0f ms of %s, it waited for its CPU.", waiting_ms,
                 series.count > 1 ? "the longest" : "that");
    if (!isnan(shard->loop_delay.max_ms))
        text_add(&message, " Requests on it wait up to %.0f ms (p99 %.1f ms).", shard->loop_delay.max_ms,
                 shard->loop_delay.p99_ms);
    struct finding *finding = finding_add(context, severity_of(&series),
                                          finding_printf(context, "%s", text_string(&message)), advise(context, stall));
    finding->told_by = shard_contends(context->ledger, shard) &&
                               stall->function == shard->overheads[OVERHEAD_LOCK].caller && !is_outside(stall)
                           ? "lock-contention"
                           : stall_cause_name(stall->cause);
    finding->stall = stall;
    finding->is_of_requests = stall->cause < STALL_BLOCKED && !activity_is_background(stall->activity);
    finding_add_number(finding, "longest_ms", stall->length_ms);
    finding_add_number(finding, "count", series.count);
    finding_add_number(finding, "total_ms", series.total_ms);
    finding_add_number(finding, "stall_reports", shard->stall_reports);
    finding_add_number(finding, "overrun", shard->overrun);
    finding_add_text(finding, "cause", stall_cause_name(stall->cause));
    finding_add_text(finding, "activity", stall_is_by_activity(stall) ? stall->activity->name : NULL);
    finding_add_text(finding, "function", stall->function);
    finding_add_text(finding, "stack", stall->stack);
    const struct stall held = main_holdup(shard, is_in_series, stall);
    name_culprit(context, finding, &held);
    return NULL;
}

const struct rule stalls_rule = { .id = "stalls",
                                  .traits = { .course = COURSE_STALLS, .place_key = "function" },
                                  .harm = HARM_BY_STALLS,
                                  .scope = SCOPE_SHARD,
                                  .check = check_stalls,
                                  .needs = NEED_STALL_COUNTERS,
                                  .symptom_of = SYMPTOM_DELAYS };

/* How many stalls the application's histogram has gained above a length. NaN when it cannot tell. */
static double count_above(const struct window *window, double least_ms)
{
    const struct series_table *table = &window->trace->series;
    double all = NAN;
    double limit_ms = INFINITY;
    double below = NAN;
    array_each (series, &table->list) {
        double limit_us = INFINITY;
        if (series->id >= 0 || !series_is(series, SHARD_STALL_BUCKETS))
            continue;
        const double rise = window->summaries[series - table->list.items].rise;
        if (!parse_real(series_label(series, "le"), &limit_us) || isinf(limit_us)) {
            all = rise;
        } else if (limit_us >= least_ms * 1000 && limit_us < limit_ms * 1000) {
            limit_ms = limit_us / 1000;
            below = rise;
        }
    }
    return all - below;
}

/* The histogram is in wall time and names no shard, so it speaks only where nothing else can. */
static const char *check_stall_histogram(struct rule_context *context)
{
    const struct ledger *ledger = context->ledger;
    const double count = count_above(ledger->window, RECURRING_STALL_MS);
    const double long_ones = count_above(ledger->window, LONG_STALL_MS);
    bool held_up = false;
    array_each (shard, &ledger->shards) {
        if (shard->has_heartbeat || shard->stall_reports > 0)
            return NULL;
        held_up |=
            shard->time[STATE_WAITING] + or_zero(shard->time[STATE_THROTTLED]) + or_zero(shard->time[STATE_BLOCKED]) >=
            HELD_UP_PERCENT;
    }
    if (!(count >= RECURRING || long_ones >= 1))
        return NULL;
    struct finding *finding = finding_add(
        context, held_up ? SK_NOTE : SK_WARNING,
        finding_printf(context,
                       "the application counted %.0f stall%s of over %.0f ms, and does not say on which shard.", count,
                       plural((uint64_t)count), RECURRING_STALL_MS),
        "run shardprof as root, with --stalls on its default, to see each one");
    finding_add_number(finding, "count", count);
    finding_add_number(finding, "over_50_ms", long_ones);
    return NULL;
}

const struct rule stall_histogram_rule = {
    .id = "stalls",
    .traits = { .course = COURSE_STALLS },
    .harm = HARM_BY_STALLS,
    .scope = SCOPE_WINDOW,
    .check = check_stall_histogram,
    .unlisted = true,
};

static const char *check_bursts(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const struct bursts *bursts = &shard->bursts;
    const struct stall *stall = longest_stall(shard);
    if (shard->thread->shard < 0)
        return NOT_APPLICABLE;
    if (shard->background >= BACKGROUND_PERCENT && shard->sampled_background < shard->background / 4)
        return "the samples do not tell its background work";
    if (!bursts->count && shard->foreground_load < context->thresholds.pegged_percent &&
        shard->time[STATE_WAITING] + or_zero(shard->time[STATE_THROTTLED]) >= KEPT_OFF_PERCENT)
        return "a shard was kept from its CPU too much for its bursts to show";
    if (!bursts->count || shard->foreground_load >= context->thresholds.pegged_percent ||
        (stall && stall->length_ms > bursts->longest_ms / 2))
        return NULL;
    const struct hot_function *function = hottest_function(shard);
    struct finding *finding = finding_add(
        context, bursts->count > 1 ? SK_WARNING : SK_NOTE,
        finding_printf(context, "%s was pegged %s, for %s%.0f ms, though its mean %sload is %.0f%%.", context->label,
                       bursts->count > 1 ? finding_printf(context, "%u times", bursts->count) : "once",
                       bursts->count > 1 ? "up to " : "", bursts->longest_ms,
                       shard->background >= 1 ? "foreground " : "", shard->foreground_load),
        follow_up_command(context, "-o profile.html"));
    finding->yields_advice = finding->is_of_requests = true;
    finding_add_number(finding, "longest_ms", bursts->longest_ms);
    finding_add_number(finding, "count", bursts->count);
    finding_add_text(finding, "function", function ? function->function : NULL);
    return NULL;
}

const struct rule bursts_rule = {
    .id = "bursts",
    .traits = { .course = COURSE_BURSTS },
    .harm = HARM_ALWAYS,
    .scope = SCOPE_SHARD,
    .check = check_bursts,
    .needs = NEED_TIMELINE,
};
