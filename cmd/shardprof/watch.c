/* shardprof watch: waits for trouble, records it, and goes on waiting. */
#include "shardprof/request.h"

#include "base/clock.h"
#include "base/number.h"
#include "driver/watch.h"
#include "format/textfile.h"

#define DEFAULT_FOR_SECONDS 5
#define DEFAULT_COOLDOWN_SECONDS 300
#define RETRY_SECONDS 30
#define SEARCH_INTERVAL_NS (2 * NS_PER_SECOND)

static struct pool remarks;

static void remark_on_watch(const char *line)
{
    remark_once(&remarks, line);
}

static void rest_until(uint64_t deadline_ns)
{
    while (now_ns() < deadline_ns && !interrupted())
        sleep_until(deadline_ns);
}

/* Gives an exit status. A failure is told, and the watch goes on: the disk may have room again next time. */
static int record(const struct request *request, const sk_target *target, const char *reason, uint64_t limit_bytes)
{
    scoped_text struct text path = { 0 };
    sk_error error;
    bool progress_shown = false;
    sk_profile_options options = request->profile;
    options.progress = show_progress;
    options.context = &progress_shown;
    struct plan_extras extras = request->extras;
    scoped(report_free_scoped) sk_report *report = NULL;
    if (watch_name_file(request->directory, target->pid, &path, &error) == 0) {
        remark("%s; recording to %s", reason, path.data);
        extras.recordings = (string_array){ .items = (const char **)&path.data, .count = 1 };
        extras.made_by = WATCH_MAKER;
        extras.with_lines = true;
        /* The time spent waiting is no part of this run's cost. */
        pacer_restart_usage(extras.pacer);
        report = report_profile(target, &options, &extras, &error);
    }
    if (watch_trim_directory(request->directory, limit_bytes) > limit_bytes)
        remark_on_watch("one recording is larger than --max-size, and is kept all the same; raise that, or lower -d");
    if (report && request->textfile && textfile_write(request->textfile, report->ledger, &report->findings, &error) < 0)
        remark_on_watch(error.message);
    return report ? present(request, report, NULL) : trouble("%s", error.message);
}

/* A restarted target has a new PID, so from then on it is looked for by name. NULL when interrupted. */
static sk_targets *wait_for_target(const sk_find_options *options, sk_error *error)
{
    for (; !interrupted(); rest_until(now_ns() + SEARCH_INTERVAL_NS)) {
        scoped(targets_free_scoped) sk_targets *targets = targets_find(options, NULL, error);
        if (targets && (options->pid || (targets->found.count == 1 && targets->found.items[0]->runtime)))
            return take(targets);
        if (!targets && (error->status != SK_NOT_FOUND || options->pid))
            return NULL;
        remark_on_watch(targets && targets->found.count > 1
                            ? "several processes match; waiting until there is one, or give -p PID"
                            : "waiting for the reactor to start");
    }
    error->status = SK_OK;
    return NULL;
}

static int keep_watch(const struct request *request, uint64_t limit_bytes)
{
    struct watch_options options = {
        .shards = request->profile.shards,
        .textfile = request->textfile,
        .access = request->selection.access,
        .budget = command_budget(),
        .threshold = request->profile.threshold > 0 ? request->profile.threshold : DEFAULT_PEGGED_PERCENT,
        .for_seconds = request->for_seconds > 0 ? request->for_seconds : DEFAULT_FOR_SECONDS,
        .should_stop = interrupted,
        .remark = remark_on_watch
    };
    sk_find_options find = { .name = request->selection.name,
                             .pid = request->selection.pid,
                             .runtime = request->selection.runtime };
    sk_error error;
    int32_t announced = 0;
    bool attached = false;
    int status = EXIT_DONE;
    for (uint32_t caught = 0; !interrupted();) {
        scoped(targets_free_scoped) sk_targets *targets = wait_for_target(&find, &error);
        if (!targets)
            return error.status == SK_OK ? status : trouble("%s", error.message);
        const sk_target *target = targets->found.items[0];
        if (announced != target->pid && target->runtime)
            remark("watching %s (pid %d), %zu shard%s", target->name, target->pid, target->row_count,
                   plural(target->row_count));
        announced = target->pid;
        scoped_text struct text reason = { 0 };
        /* Bad options must not wait for the incident to show. */
        scoped(plan_free) struct plan trial = { 0 };
        const int outcome =
            !attached && target->runtime && plan_make(&trial, target, &request->profile, &request->extras, &error) < 0
                ? -1
                : watch_until_trouble(targets, &options, &reason, &error);
        if (outcome < 0 && !attached)
            return trouble("%s", error.message);
        attached = true;
        /* A reactor that is starting again may not have all its shards yet. */
        if (outcome < 0) {
            remark_on_watch(error.message);
            rest_until(now_ns() + SEARCH_INTERVAL_NS);
        }
        if (outcome == WATCH_TRIGGERED) {
            const int recorded = record(request, target, text_string(&reason), limit_bytes);
            status = recorded > status ? recorded : status;
            if (++caught == request->count)
                break;
            options.quiet_until_ns =
                now_ns() + ns_of(recorded == EXIT_TROUBLE ? fmin(RETRY_SECONDS, request->cooldown_seconds)
                                                          : request->cooldown_seconds);
        }
        if (find.pid && !target_is_running(target))
            find = (sk_find_options){ .name = pool_string(&remarks, target->name), .runtime = find.runtime };
    }
    return status;
}

int run_watch(struct request *request)
{
    scoped_text struct text path = { 0 };
    sk_error error;
    const char *output = request->outputs.count ? request->outputs.items[0] : NULL;
    if (output && (request->outputs.count > 1 || output_kind_of(output, &(enum output_kind){ 0 }, NULL) == 0))
        return trouble("watch names its own recordings; give it a directory with --dir, not %s",
                       *array_last(&request->outputs));
    request->directory = request->directory ? request->directory : output ? output : ".";
    request->cooldown_seconds = request->cooldown_seconds >= 0 ? request->cooldown_seconds : DEFAULT_COOLDOWN_SECONDS;
    /* A wrong description is not worth waiting for. */
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(request->selection.runtime, &error);
    if (!catalog || (request->textfile && textfile_check(request->textfile, &error) < 0) ||
        watch_name_file(request->directory, 0, &path, &error) < 0)
        return trouble("%s", error.message);
    raise_file_limit();
    catch_interrupts();
    const int status = keep_watch(request, request->max_size_bytes);
    pool_free(&remarks);
    return status;
}
