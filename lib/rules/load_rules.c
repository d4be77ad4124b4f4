/* Rules for how much work a shard has, and of what kind. */
#include "rules/wording.h"

#include "analysis/callers.h"
#include "base/number.h"

/* A group that waits its turn for this much of the time is being held up by the others. */
#define GROUP_STARVED_PERCENT 25.0

#define LISTED_ACTIVITY_PERCENT 10.0
/* Background work is worth a note from here, since it explains a load that is otherwise alarming. */
#define NOTED_BACKGROUND_PERCENT 50.0
#define KERNEL_HEAVY_PERCENT 25.0
#define KERNEL_HEAVY_WARNING_PERCENT 50.0

/* Without times, a thread with few samples may be all but idle, whatever their split. */
#define UNTIMED_LEAST_SAMPLES 200

static const struct group_share *starved_foreground(const struct shard_ledger *shard)
{
    return array_find(group, &shard->groups, !group->background && group->starved >= GROUP_STARVED_PERCENT);
}

/* Its foreground load, and the time in which that waited for background work. */
static double foreground_demand(const struct shard_ledger *shard)
{
    double starved = 0;
    array_each (group, &shard->groups)
        starved = group->background ? starved : fmax(starved, group->starved);
    return shard->foreground_load + fmin(starved, shard->background);
}

/* Such as "compaction 40%, flush 12%"; or "". */
static const char *list_activities(struct rule_context *context, bool background)
{
    scoped_text struct text list = { 0 };
    array_each (share, &context->shard->activities)
        if (share->section && activity_is_background(share->section) == background &&
            share->percent >= LISTED_ACTIVITY_PERCENT)
            text_join(&list, ", ", "%s %.0f%%", share->name, share->percent);
    return finding_printf(context, "%s", text_string(&list));
}

const struct hot_function *hottest_function(const struct shard_ledger *shard)
{
    return array_find(function, &shard->functions, function->state != STATE_POLLING);
}

static const char *pegged_by(struct rule_context *context)
{
    const double *time = context->shard->time;
    const double work = or_zero(time[STATE_WORK]);
    const double kernel = or_zero(time[STATE_KERNEL]);
    const enum load_source source = context->shard->load_source;
    if (context->ledger->method == METHOD_NONE && source == LOAD_SAMPLES)
        return ", unless it spins when idle: no rules say what its polling looks like";
    double overhead;
    const char *doing = describe_overhead(context->shard, &overhead);
    if (overhead >= context->shard->load / 2)
        return finding_printf(context, ", mostly by %s", doing);
    if (overhead >= context->shard->load / 4)
        return finding_printf(context, ", %.0f points of it by %s", overhead, doing);
    if (window_is_timed(context->ledger->window) && work + kernel >= context->shard->load / 2)
        return kernel > work ? ", mostly in the kernel" : " by real work";
    if (source == LOAD_SAMPLES)
        return time[STATE_WAITING] > context->shard->load / 2 ? ", over half of it in waiting for a CPU"
                                                              : ", by the kernel's count of its time";
    return source == LOAD_GAUGE ? ", by the application's lagging gauge" : ", by the application's own count";
}

bool shard_may_be_polling(const struct ledger *ledger, const struct shard_ledger *shard)
{
    return ledger->method == METHOD_NONE && shard->load_source == LOAD_SAMPLES && cpus_only(shard->thread->cpus) >= 0 &&
           shard->time[STATE_SLEEPING] + or_zero(shard->time[STATE_BLOCKED]) < SLEEPER_PERCENT;
}

static const char *check_spinning(struct rule_context *context)
{
    if (!shard_may_be_polling(context->ledger, context->shard))
        return NULL;
    const struct hot_function *function = hottest_function(context->shard);
    struct finding *finding =
        finding_add(context, SK_NOTE,
                    finding_printf(context,
                                   "%s is pinned and never sleeps. Polling cannot be told from work in this program, "
                                   "so it may be idle or pegged.",
                                   context->label),
                    finding_printf(context, "if it polls when idle, run shardprof describe -p %d at a quiet time",
                                   context->ledger->trace->pid));
    finding_add_text(finding, "function", function ? function->function : NULL);
    finding_add_text(finding, "callers", function ? function->callers : NULL);
    return NULL;
}

const struct rule spinning_rule = { .id = "spinning", .scope = SCOPE_SHARD, .check = check_spinning, .unlisted = true };

static void add_load(struct finding *finding, const struct shard_ledger *shard, const struct group_share *group,
                     const struct activity_share *activity)
{
    const struct hot_function *function = hottest_function(shard);
    finding_add_number(finding, "work", shard->time[STATE_WORK]);
    finding_add_number(finding, "kernel", shard->time[STATE_KERNEL]);
    finding_add_number(finding, "background",
                       shard->groups.count || shard->background > 0 ? shard->background : (double)NAN);
    finding_add_text(finding, "group", group ? group->name : NULL);
    finding_add_text(finding, "activity", activity ? activity->name : NULL);
    finding_add_text(finding, "function", function ? function->function : NULL);
    finding_add_text(finding, "callers", function ? function->callers : NULL);
}

static const char *check_pegged(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const bool is_pegged = shard->load >= context->thresholds.pegged_percent;
    if ((!is_pegged && !(shard->sampled_background > 0 && shard->background >= NOTED_BACKGROUND_PERCENT)) ||
        (context->thresholds.counters_only && shard->load_source == LOAD_GAUGE))
        return NULL;
    if (shard_may_be_polling(context->ledger, shard))
        return "polling cannot be told from work";
    const struct group_share *starved = starved_foreground(shard);
    const bool background = shard->background > shard->load / 2;
    const bool is_full = is_pegged && foreground_demand(shard) >= context->thresholds.pegged_percent;
    const bool harmless = !is_full && !(is_pegged && background && starved);
    const char *activities = list_activities(context, harmless || background);
    const struct activity_share *activity = *activities ? main_activity(shard, harmless || background) : NULL;
    const struct group_share *group =
        shard->groups.count && shard->groups.items[0].running >= shard->load / 2 ? &shard->groups.items[0] : NULL;
    scoped_text struct text message = { 0 };
    text_add(&message, "%s is %sat %.0f%%%s", context->label, is_pegged ? "pegged " : "", shard->load,
             background ? " by background work"
             : harmless ? " with background work"
                        : pegged_by(context));
    if (activity)
        text_add(&message, " (%s)", activities);
    else if (group)
        text_add(&message, ", in group %s", group->name);
    if (harmless)
        text_add(&message, ", which takes what CPU is left; foreground work is at %.0f%%", shard->foreground_load);
    else if (background && starved)
        text_add(&message, ", and group %s waits its turn %.0f%% of the time", starved->name, starved->starved);
    if (shard->only_task && !shard->has_heartbeat && window_last_scrape(context->ledger->window) != SCRAPE_READ)
        text_add(&message,
                 "; every sample is in one kind of task, and without metrics it cannot be told from a stuck one");
    text_add(&message, ".");
    const char *queue_advice = explain_queue(context, &message);
    const char *own_advice = section_sentence(context, activity ? activity->section : NULL, "advice", NULL);
    struct finding *finding =
        finding_add(context, harmless ? SK_NOTE : SK_WARNING, finding_printf(context, "%s", text_string(&message)),
                    harmless       ? "nothing, unless latency suffers"
                    : queue_advice ? queue_advice
                    : own_advice   ? own_advice
                                   : follow_up_command(context, "-o profile.html"));
    finding->yields_advice = !queue_advice && !(own_advice && background);
    finding->harm = is_full ? HARM_ALWAYS : HARM_IN_LATENCY;
    finding->is_of_requests = !harmless && !background;
    add_load(finding, shard, group, activity);
    return NULL;
}

const struct rule pegged_rule = {
    .id = "pegged",
    .traits = { .names_state = true },
    .harm = HARM_ALWAYS,
    .scope = SCOPE_SHARD,
    .check = check_pegged,
    .needs = NEED_LOAD,
    .symptom_of = SYMPTOM_LOAD,
    .watched = true,
};

/* Moving data is what a server is for. */
static bool is_serving(const struct shard_ledger *shard)
{
    static const char calls[] = "send*, recv*, writev, readv, io_submit, io_uring_enter, epoll_*";
    double percent = 0;
    array_each (share, &shard->kernel)
        if (share->cause == CAUSE_INTERRUPT || (share->file && equal(share->file, "a socket")) ||
            (share->cause == CAUSE_CALL && share->call && pattern_list_matches(calls, share->call)))
            percent += share->percent;
    return percent > shard->time[STATE_KERNEL] / 2;
}

static bool is_polling_call(const char *call)
{
    return call &&
           pattern_list_matches(
               "sched_yield, *poll, epoll_*wait*, *select*, recv*, io_*getevents, io_uring_enter, clock_gettime", call);
}

static const char *check_kernel_heavy(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const double kernel = shard->time[STATE_KERNEL];
    const bool timed = window_is_timed(context->ledger->window);
    if (!(kernel >= KERNEL_HEAVY_PERCENT && kernel > or_zero(shard->time[STATE_WORK])) ||
        (!timed && shard->samples < UNTIMED_LEAST_SAMPLES))
        return NULL;
    const struct kernel_share unsorted = { .cause = CAUSE_OTHER, .percent = kernel };
    const struct kernel_share *most =
        shard->method == METHOD_COUNTERS || !shard->kernel.count ? &unsorted : &shard->kernel.items[0];
    if (shard_may_be_polling(context->ledger, shard) && is_polling_call(most->call))
        return "polling cannot be told from work";
    const double faults = shard->minor_faults_per_second + shard->major_faults_per_second;
    scoped_text struct text where = { 0 };
    describe_kernel_share(&where, most);
    if (most->cause == CAUSE_FAULT && !isnan(faults))
        text_add(&where, ", at %.0f a second", faults);
    struct finding *finding = finding_add(
        context, kernel >= KERNEL_HEAVY_WARNING_PERCENT && !is_serving(shard) ? SK_WARNING : SK_NOTE,
        finding_printf(context, "%s spends %.0f%% of its %s in the kernel, %.0f%% in %s.", context->label, kernel,
                       timed ? "time" : "samples", most->percent, text_string(&where)),
        most->cause == CAUSE_LOCK ? "see which other threads make that call: they contend for one kernel lock"
                                  : follow_up_command(context, "-o profile.html"));
    finding->yields_advice = true;
    finding_add_number(finding, "kernel", kernel);
    finding_add_number(finding, "work", shard->time[STATE_WORK]);
    finding_add_text(finding, "cause", kernel_cause_name(most->cause));
    finding_add_text(finding, "call", most->call);
    finding_add_text(finding, "file", most->file);
    finding_add_text(finding, "caller", most->caller);
    finding_add_number(finding, "faults_per_second", faults);
    return NULL;
}

const struct rule kernel_heavy_rule = {
    .id = "kernel-heavy",
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_kernel_heavy,
    .needs_to_pass = NEED_SAMPLES | NEED_KERNEL_SAMPLES,
};
