/* shardstat: each thread's time by state, interval after interval. */
#include "base/number.h"
#include "common/command.h"
#include "common/launch.h"
#include "session/statistics.h"
#include "shardstat/fleet.h"
#include "shardstat/output.h"
#include "trace/metrics.h"

#define LEAST_INTERVAL_SECONDS 0.05
#define DEFAULT_WINDOW_SECONDS 60
#define DEFAULT_TOP 20

struct request {
    struct selection selection;
    struct statistics_options statistics;
    struct fleet_request fleet;
    uint32_t tid;
    bool machine, all;
    int32_t count; /* 0 for no end */
    char **command;
};

static void print_heading(const struct request *request, const sk_target *target, int cpus)
{
    scoped_text struct text line = { 0 };
    text_add(&line, "%s (pid %d)%s; 100%% is ", request->command ? request->command[0] : target->name, target->pid,
             request->statistics.threads.children ? " and its descendants" : "");
    if (request->machine)
        text_add(&line, "all %d CPU%s", cpus, plural((uint64_t)cpus));
    else
        text_add(&line, "one CPU");
    print_line("%s", text_string(&line));
}

static int report_intervals(const struct request *request, struct statistics *statistics, struct output *output)
{
    scoped(pool_free) struct pool remarks = { 0 };
    for (int32_t done = 0; !request->count || done < request->count; done++) {
        sk_error error;
        const struct interval *interval = statistics_next(statistics, &error);
        if (!interval) {
            remark("%s%s", error.message,
                   done || error.status != SK_NOT_FOUND
                       ? ""
                       : " within the first interval; give a shorter one, or start it with 'shardstat -- COMMAND'");
            return done && error.status == SK_NOT_FOUND ? EXIT_DONE : EXIT_TROUBLE;
        }
        array_each (line, &statistics->session.run.trace->remarks)
            remark_once(&remarks, *line);
        const bool last = interrupted() || launch_ended();
        if ((interval->seconds >= LEAST_INTERVAL_SECONDS || launch_ended() || !last) &&
            output_interval(output, interval) != EXIT_DONE)
            return EXIT_TROUBLE;
        if (last)
            break;
    }
    return EXIT_DONE;
}

static int watch(const struct request *request)
{
    scoped(sk_targets_free_scoped) sk_targets *targets = find_one_target(&request->selection);
    if (!targets)
        return EXIT_TROUBLE;
    sk_error error;
    scoped(statistics_close) struct statistics statistics = { 0 };
    if (statistics_open(&statistics, sk_targets_get(targets, 0), &request->statistics, &error) < 0)
        return trouble("%s", error.message);
    scoped(output_free) struct output output = { .pid = sk_target_pid(sk_targets_get(targets, 0)),
                                                 .counters = &statistics.plan.settings.event_counters,
                                                 .io = request->statistics.io ? &statistics.interval.io : NULL,
                                                 .json = request->selection.json,
                                                 .all = request->all || request->statistics.threads.all_threads ||
                                                        request->statistics.threads.children,
                                                 .files = request->statistics.files,
                                                 .children = request->statistics.threads.children,
                                                 .cpus = request->machine ? (int)sysconf(_SC_NPROCESSORS_ONLN) : 1 };
    catch_interrupts();
    if (output.files && !output.io && runtime_has_metric(sk_targets_get(targets, 0)->runtime, IO_OPERATIONS->name))
        remark("--files cannot see asynchronous I/O, which is how this program uses its disks; --io shows that");
    if (request->command && !launch_release())
        return EXIT_TROUBLE;
    if (!output.json)
        print_heading(request, sk_targets_get(targets, 0), output.cpus);
    const int status = report_intervals(request, &statistics, &output);
    output_summary(&output);
    return status == EXIT_DONE ? command_finish(status) : status;
}

static int launch(struct request *request)
{
    if (request->selection.name || request->selection.pid || request->selection.profile.shards || request->tid)
        return trouble("a command follows '--', so -n, -p, -s and -t do not apply; drop them");
    const int32_t pid = launch_prepare(request->command);
    if (pid < 0)
        return EXIT_TROUBLE;
    request->selection.pid = (uint32_t)pid;
    request->statistics.threads.children = request->statistics.threads.launched = true;
    return launch_finish(watch(request));
}

static int rank_fleet(struct request *request)
{
    const struct statistics_options *local = &request->statistics;
    if (request->command || request->selection.name || request->selection.pid || request->tid || request->machine ||
        request->selection.profile.metrics || local->textfile || local->io || local->threads.all_threads ||
        local->threads.children || local->files || local->counters)
        return trouble("--prometheus reads no process here; drop the options that are about one, or drop it");
    request->fleet.window_seconds =
        request->fleet.window_seconds > 0 ? request->fleet.window_seconds : DEFAULT_WINDOW_SECONDS;
    request->fleet.top = request->fleet.top ? request->fleet.top : DEFAULT_TOP;
    return show_fleet(&request->fleet, &request->selection, local->seconds, request->count);
}

static int read_operands(struct request *request, int count, char **operands)
{
    request->statistics.seconds = 1;
    request->count = count || request->command ? 0 : 1;
    if (count > 2)
        return trouble("'%s' is one word too many; give INTERVAL and COUNT, and put a command after '--'", operands[2]);
    if (count > 0 && (!parse_seconds(operands[0], &request->statistics.seconds) ||
                      request->statistics.seconds < LEAST_INTERVAL_SECONDS))
        return trouble(
            "'%s' is not an interval of %g seconds or more; name a process with -n, or put a command after '--'",
            operands[0], LEAST_INTERVAL_SECONDS);
    if (count > 1 && (!parse_id(operands[1], &request->count) || !request->count))
        return trouble("'%s' is not a count; give a whole number above 0", operands[1]);
    return EXIT_DONE;
}

// clang-format off
static const struct command_option command_options[] = {
    HEADING("Target"), PROCESS_OPTIONS, SHARDS_OPTION,
    { 't', "tid", "TID", INTO(COUNT, tid), "only this thread" },
    { 0, "threads", NULL, INTO(FLAG, statistics.threads.all_threads), "a row for every thread, not only for shards" },
    { 0, "children", NULL, INTO(FLAG, statistics.threads.children), "the process with all its descendants" },
    HEADING("More figures"),
    { 0, "files", NULL, INTO(FLAG, statistics.files), "time and bytes of reads and writes, by file; slows them" },
    { 0, "io", NULL, INTO(FLAG, statistics.io), "the application's disk I/O, by shard, class and mount" },
    { 0, "counters", "[=LIST]", INTO(TEXT, statistics.counters), "count events, such as cycles,page-faults" },
    HEADING("Output"), JSON_OPTION, ALL_OPTION(all),
    { 0, "machine", NULL, INTO(FLAG, machine), "100% is all CPUs, not one" },
    { 0, "textfile", "FILE", INTO(TEXT, statistics.textfile), "keep this .prom file current, for node_exporter" },
    HEADING("A fleet"),
    { 0, "prometheus", "URL", INTO(TEXT, fleet.url), "rank the shards of all nodes that this server scrapes" },
    { 0, "window", "SECONDS", INTO(SECONDS, fleet.window_seconds), "by their load over this long (default 1m)" },
    { 0, "top", "N", INTO(COUNT, fleet.top), "how many of them to print (default 20)" },
    TLS_TOPIC, HEADING("General"), RUNTIME_OPTION, METRICS_OPTION, VERBOSE_OPTION, LAST_OPTIONS,
};
// clang-format on

static const struct command command = {
    .name = "shardstat",
    .usage = "shardstat [-n NAME | -p PID | -t TID] [OPTION]... [INTERVAL [COUNT]]\n"
             "       shardstat [OPTION]... [INTERVAL [COUNT]] -- COMMAND...\n"
             "       shardstat --prometheus URL [OPTION]... [INTERVAL [COUNT]]",
    .summary = "Show each shard's or thread's time as user, system, waiting and sleeping.",
    .examples = "  shardstat 1                              # every second, until Ctrl-C\n"
                "  shardstat -n scylla --io 5 3             # with disk I/O, three times 5 s\n"
                "  shardstat --prometheus http://host:9090  # the hottest shards of a fleet\n",
    .options = command_options,
    .hints = (const struct hint[]){ { "-d", "give an interval and a count, as in 'shardstat 5 1'" }, { 0 } },
    .runs_command = true,
};

int main(int argc, char **argv)
{
    struct request request = { 0 };
    const struct invocation invocation =
        command_parse((const struct command *[]){ &command, NULL }, &request, argc, argv);
    request.command = invocation.command;
    if (read_operands(&request, invocation.operand_count, invocation.operands) != EXIT_DONE)
        return EXIT_TROUBLE;
    if (request.statistics.counters && !*request.statistics.counters)
        request.statistics.counters = DEFAULT_COUNTERS;
    request.statistics.budget = command_budget();
    request.statistics.verbose = request.selection.verbose ? remark_line : NULL;
    request.statistics.profile = request.selection.profile;
    request.statistics.profile.progress = stop_on_interrupt;
    request.statistics.threads.tid = (int32_t)request.tid;
    if (request.fleet.url)
        return rank_fleet(&request);
    if (request.fleet.top || request.fleet.window_seconds > 0)
        return trouble("--top and --window go with --prometheus URL; add it, or drop them");
    if (request.command)
        return launch(&request);
    if (!request.selection.name && !request.selection.pid)
        request.selection.pid = request.tid;
    return watch(&request);
}
