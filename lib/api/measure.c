/* The functions of shardkit.h that make a report. */
#include "api/sized.h"
#include "base/clock.h"
#include "session/report.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

/* A measurement runs on a thread of its own, which may move between CPUs. The caller's only reports progress. */
struct measurement {
    const sk_target *target;
    sk_profile_options options;
    enum session_kind kind;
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
    scoped(pacer_free_scoped) struct pacer *pacer = pacer_new(0, &measurement->stop, error);
    scoped(budget_close_scoped) struct budget *budget =
        pacer ? budget_open(measurement->options.memory_bytes, false, error) : NULL;
    if (budget)
        measurement->report = report_measure(measurement->kind, measurement->target, &measurement->options,
                                             &(struct plan_extras){ .budget = budget, .pacer = pacer }, error);
}

static sk_report *measure(const sk_target *target, const sk_profile_options *options, enum session_kind kind,
                          sk_error *error)
{
    sk_profile_options given;
    if (copy_in(&given, sizeof given, options, error) < 0)
        return NULL;
    struct measurement measurement = { .target = target, .options = given, .kind = kind, .error = error };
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
    return measure(target, options, FOR_PROFILE, error);
}

sk_report *sk_read_load(const sk_target *target, const sk_profile_options *options, sk_error *error)
{
    return measure(target, options, FOR_LOAD, error);
}

sk_report *sk_open(const char *path, const sk_open_options *options, sk_error *error)
{
    sk_open_options given;
    if (copy_in(&given, sizeof given, options, error) < 0)
        return NULL;
    if (!(given.from_seconds >= 0 && (given.to_seconds == 0 || given.to_seconds > given.from_seconds)))
        return fail_null(error, SK_BAD_INPUT,
                         "the window ends before it starts; give from_seconds from 0, and a later to_seconds");
    scoped(budget_close_scoped) struct budget *budget = budget_open(given.memory_bytes, false, error);
    const struct replay_options replay = { .runtime = given.runtime,
                                           .from_seconds = given.from_seconds,
                                           .to_seconds = given.to_seconds,
                                           .has_range = given.from_seconds > 0 || given.to_seconds > 0,
                                           .budget = budget };
    const sk_profile_options view = {
        .shards = given.shards, .threshold = given.threshold, .latency_ms = given.latency_ms, .flags = given.flags
    };
    return budget ? report_read(path, &replay, &view, error) : NULL;
}
