/* The functions of shardkit.h. */
#include "shardkit.h"

#include "base/clock.h"
#include "host/find.h"
#include "output/profile_json.h"
#include "session/report.h"

#include <stdatomic.h>

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

/* A caller built against an older header passes a shorter struct, and one built against a newer one a longer. */
static int copy_in(void *own, size_t own_size, const void *given, sk_error *error)
{
    memset(own, 0, own_size);
    if (!given)
        return 0;
    const size_t size = *(const size_t *)given;
    if (size < sizeof size)
        return fail(error, SK_BAD_INPUT, "the options have no size; set it to their sizeof");
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i])
            return fail(error, SK_BAD_INPUT,
                        "an option is set that shardkit " SHARDKIT_VERSION " does not have; upgrade the library");
    memcpy(own, given, size < own_size ? size : own_size);
    return 0;
}

static int copy_out(void *given, const void *own, size_t own_size)
{
    const size_t size = *(const size_t *)given;
    if (size < sizeof size)
        return -1;
    memset((char *)given + sizeof size, 0, size - sizeof size);
    memcpy((char *)given + sizeof size, (const char *)own + sizeof size,
           (size < own_size ? size : own_size) - sizeof size);
    return 0;
}

const char *sk_version(void)
{
    return SHARDKIT_VERSION;
}

sk_targets *sk_find(const sk_find_options *options, sk_error *error)
{
    sk_find_options own;
    return copy_in(&own, sizeof own, options, error) < 0 ? NULL : targets_find(&own, NULL, error);
}

void sk_targets_free(sk_targets *targets)
{
    targets_free(targets);
}

size_t sk_targets_count(const sk_targets *targets)
{
    return targets->found.count;
}

const sk_target *sk_targets_get(const sk_targets *targets, size_t index)
{
    return index < targets->found.count ? targets->found.items[index] : NULL;
}

int32_t sk_target_pid(const sk_target *target)
{
    return target->pid;
}

const char *sk_target_name(const sk_target *target)
{
    return target->name;
}

const char *sk_target_runtime(const sk_target *target)
{
    return target->runtime ? target->runtime->name : NULL;
}

int sk_target_shard(const sk_target *target, size_t index, sk_shard *shard)
{
    if (index >= target->row_count)
        return -1;
    const struct target_thread *thread = &target->threads.items[index];
    const sk_shard own = { .shard = thread->shard,
                           .pid = thread->pid,
                           .tid = thread->tid,
                           .pinned = cpus_only(thread->cpus) >= 0,
                           .name = thread->name,
                           .cpus = thread->cpu_list };
    return copy_out(shard, &own, sizeof own);
}

/* A measurement runs on a thread of its own, which may move between CPUs. The caller's only reports progress. */
struct measurement {
    const sk_target *target;
    sk_profile_options options;
    bool take_samples;
    sk_report *report;
    sk_error *error;
    _Atomic double elapsed_seconds, total_seconds;
    atomic_bool stop;
};

static int note_progress(void *context, double elapsed_seconds, double total_seconds)
{
    struct measurement *measurement = context;
    measurement->elapsed_seconds = elapsed_seconds;
    measurement->total_seconds = total_seconds;
    return measurement->stop;
}

static void run_measurement(void *context)
{
    struct measurement *measurement = context;
    sk_error *error = measurement->error;
    scoped(pacer_free_scoped) struct pacer *pacer = pacer_new(0, error);
    scoped(budget_close_scoped) struct budget *budget =
        pacer ? budget_open(measurement->options.memory_bytes, false, error) : NULL;
    if (budget)
        measurement->report = (measurement->take_samples ? report_profile : report_load)(
            measurement->target, &measurement->options, &(struct plan_extras){ .budget = budget, .pacer = pacer },
            error);
}

static sk_report *measure(const sk_target *target, const sk_profile_options *options, bool take_samples,
                          sk_error *error)
{
    sk_profile_options given;
    if (copy_in(&given, sizeof given, options, error) < 0)
        return NULL;
    struct measurement measurement = {
        .target = target, .options = given, .take_samples = take_samples, .error = error
    };
    measurement.options.progress = note_progress;
    measurement.options.context = &measurement;
    pthread_t thread;
    const int failure = pacer_start(NULL, &thread, run_measurement, &measurement);
    if (failure) {
        error_set_errno(error, failure, "cannot start a thread; check 'ulimit -u'");
        return NULL;
    }
    while (given.progress && !measurement.stop) {
        const struct timespec next = timespec_of(clock_read_ns(CLOCK_REALTIME) + PROGRESS_INTERVAL_NS);
        if (pthread_timedjoin_np(thread, NULL, &next) == 0)
            return measurement.report;
        if (measurement.total_seconds > 0)
            measurement.stop = given.progress(given.context, measurement.elapsed_seconds, measurement.total_seconds);
    }
    pthread_join(thread, NULL);
    return measurement.report;
}

sk_report *sk_profile(const sk_target *target, const sk_profile_options *options, sk_error *error)
{
    return measure(target, options, true, error);
}

sk_report *sk_read_load(const sk_target *target, const sk_profile_options *options, sk_error *error)
{
    return measure(target, options, false, error);
}

void sk_report_free(sk_report *report)
{
    report_free(report);
}

int sk_report_ledger(const sk_report *report, size_t index, sk_ledger *ledger)
{
    if (index >= report->ledger->shards.count)
        return -1;
    const struct shard_ledger *shard = &report->ledger->shards.items[index];
    const double *time = shard->time;
    const sk_ledger own = {
        .shard = shard->thread->shard,
        .tid = shard->thread->tid,
        .samples = shard->samples,
        .utilization = shard->utilization,
        .load = shard->load,
        .sampled_load = shard->sampled_load,
        .work = time[STATE_WORK],
        .kernel = time[STATE_KERNEL],
        .polling = time[STATE_POLLING],
        .unknown = time[STATE_UNKNOWN],
        .waiting = time[STATE_WAITING],
        .throttled = time[STATE_THROTTLED],
        .blocked = time[STATE_BLOCKED],
        .sleeping = time[STATE_SLEEPING],
    };
    return copy_out(ledger, &own, sizeof own);
}

int sk_report_function(const sk_report *report, size_t ledger_index, size_t index, sk_function *function)
{
    if (ledger_index >= report->ledger->shards.count)
        return -1;
    array_each (hot, &report->ledger->shards.items[ledger_index].functions)
        if ((report->shown_states >> hot->state & 1) && index-- == 0)
            return copy_out(
                function,
                &(sk_function){ .name = hot->function, .state = state_name(hot->state), .percent = hot->percent },
                sizeof *function);
    return -1;
}

int sk_report_finding(const sk_report *report, size_t index, sk_finding *finding)
{
    if (index >= report->findings.list.count)
        return -1;
    const struct finding *found = &report->findings.list.items[index];
    const sk_finding own = { .id = found->id,
                             .message = found->message,
                             .advice = found->advice,
                             .severity = found->severity,
                             .shard = found->shard };
    return copy_out(finding, &own, sizeof own);
}

int sk_report_hottest(const sk_report *report, size_t *ledger_index)
{
    const struct shard_ledger *hottest = ledger_hottest(report->ledger, true);
    if (!hottest)
        return -1;
    *ledger_index = (size_t)(hottest - report->ledger->shards.items);
    return 0;
}

const char *sk_report_remark(const sk_report *report, size_t index)
{
    return index < report->window->remarks.count ? report->window->remarks.items[index] : NULL;
}

char *sk_report_json(const sk_report *report, sk_error *error)
{
    return json_finish(profile_json(report->ledger, &report->findings, report->shown_states), error);
}
