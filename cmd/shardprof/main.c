/* shardprof: where each shard's time goes, and what is wrong. */
#include "shardprof/request.h"

#include "base/number.h"
#include "common/launch.h"

#include <signal.h>

/* Which options each form takes, between blanks. */
#define VIEWING " all leaves shard pegged threshold latency polling class json runtime fail-on "
#define TREES " callers callees lines explain output "
#define SAMPLING " frequency stack-size duration stalls "
#define METRICS " metrics tls-name cacert cert key credentials "
#define ATTACHING " name pid " METRICS
#define EVENTS " event period "
#define NAMING " debug-file debug-dir debuginfod "

static const struct subcommand {
    const char *name;
    int (*run)(struct request *request);
    const char *options;
    bool takes_files;
} subcommands[] = {
    { "a live profile", run_profile, VIEWING TREES SAMPLING ATTACHING EVENTS " cpu paused ", false },
    { "a command", run_profile,
      " all pegged threshold latency polling class json runtime fail-on " TREES SAMPLING METRICS EVENTS " paused ",
      false },
    { "report", run_report, VIEWING TREES " pid at from to ", true },
    { "diff", run_diff, " shard polling class json runtime pid at from to against ", true },
    { "top", run_top, VIEWING SAMPLING ATTACHING EVENTS " cpu count ", false },
    { "watch", run_watch, VIEWING SAMPLING ATTACHING " for dir output cooldown max-size count textfile ", false },
    { "describe", run_describe, " name pid shard frequency stack-size duration ", false },
    { "record", run_record, " threshold latency runtime " SAMPLING ATTACHING " dir max-size textfile ", false },
};

static int read_classes(struct request *request)
{
    scoped_free char *copy = request->classes ? strdup(request->classes) : NULL;
    for (char *rest = copy; rest;) {
        const char *name = trim(strsep(&rest, ","));
        if (equal(name, "stalls")) {
            request->only_stalls = true;
            continue;
        }
        enum state state = 0;
        while (state < ON_CPU_STATES && !equal(name, state_name(state)))
            state++;
        if (state == ON_CPU_STATES)
            return trouble("'%s' is not a class; use work, kernel, polling, unknown or stalls", name);
        request->states |= 1U << state;
    }
    request->states = request->only_stalls && !request->states ? ALL_STATES : request->states;
    return EXIT_DONE;
}

/* A bare number, or a time with its unit. */
static bool parse_milliseconds(const char *text, double *ms)
{
    double seconds;
    if (parse_real(text, ms) && *ms > 0 && isfinite(*ms))
        return true;
    if (!parse_seconds(text, &seconds))
        return false;
    *ms = seconds * 1000;
    return true;
}

static int read_lengths(struct request *request)
{
    if (request->stalls && equal(request->stalls, "off"))
        request->profile.stall_ms = -1;
    else if (request->stalls && !parse_milliseconds(request->stalls, &request->profile.stall_ms))
        return trouble("'%s' is not a stall's length; give --stalls milliseconds, such as 5, or off", request->stalls);
    if (request->latency && !parse_milliseconds(request->latency, &request->profile.latency_ms))
        return trouble("'%s' is not a latency; give --latency milliseconds, such as 20", request->latency);
    return read_classes(request);
}

static int dispatch(struct request *request, const struct command *command, uint64_t given)
{
    const struct subcommand *subcommand = &subcommands[request->command != NULL];
    for (size_t i = 2; request->operands && request->operand_count && i < COUNT_OF(subcommands); i++)
        if (equal(request->operands[0], subcommands[i].name)) {
            if (request->command)
                return trouble("%s runs no command; drop the '--'%s", subcommands[i].name,
                               subcommands[i].takes_files ? "" : ", and name a process with -n or -p");
            subcommand = &subcommands[i];
            request->operands++;
            request->operand_count--;
            break;
        }
    if (request->operands && request->operand_count && !subcommand->takes_files)
        return trouble("'%s' is not a subcommand or an option; name a process with -n NAME, read a file with 'report', "
                       "or put a command after '--'",
                       request->operands[0]);
    for (size_t i = 0; command->options[i].name; i++) {
        char word[32];
        snprintf(word, sizeof word, " %s ", command->options[i].name);
        if ((given >> i & 1) && !strstr(subcommand->options, word) && !strstr(NAMING, word))
            return trouble("--%s does not apply to %s; drop it", command->options[i].name, subcommand->name);
    }
    if (request->selection.json && (request->print.callers || request->print.callees || request->print.lines))
        return trouble("trees and lines are text only; drop --json, or export with -o FILE.pprof");
    /* Until the target is known, any CPU may be a shard's. */
    if (!subcommand->takes_files)
        pacer_place(request->extras.pacer, pacer_allowed(request->extras.pacer), TENANCY_SHARED);
    return read_lengths(request) == EXIT_DONE ? subcommand->run(request) : EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
    struct request request = { .fail_level = LEVEL_NEVER, .cooldown_seconds = -1 };
    const struct command_option options[] = {
        PROCESS_OPTIONS(&request.selection),
        { 0, "pegged", NULL, OPTION_FLAG, &request.pegged,
          "profile the hottest shard, and say so if it is not pegged" },
        SHARDS_OPTION(&request.selection),
        { 'C', "cpu", "LIST", OPTION_TEXT, &request.profile.cpus,
          "the shards on these CPUs, and whatever else ran there" },
        { 'd', "duration", "SECONDS", OPTION_SECONDS, &request.profile.seconds, "how long to sample (default 5)" },
        { 'F', "frequency", "HZ", OPTION_COUNT, &request.profile.frequency_hz,
          "samples a second on each shard (default 499)" },
        { 'e', "event", "EVENT", OPTION_TEXT, &request.extras.event,
          "sample on an event such as page-faults; gives no ledger" },
        { 'c', "period", "COUNT", OPTION_COUNT, &request.period, "take a sample every COUNT events" },
        { 0, "stalls", "MS|off", OPTION_TEXT, &request.stalls, "the shortest stall to look for (default 2)" },
        { 0, "paused", NULL, OPTION_FLAG, &request.paused, "sample only between a SIGUSR1 and a SIGUSR2" },
        { 0, "stack-size", "BYTES", OPTION_COUNT, &request.profile.stack_bytes,
          "stack copied with each sample (default 32768, at most 65528)" },
        { 'o', "output", "FILE", OPTION_LIST, &request.outputs,
          "also save a .shardprof recording, .html, .folded, .pprof or .json; repeatable" },
        { 0, "threshold", "PERCENT", OPTION_NUMBER, &request.profile.threshold,
          "the load from which a shard is pegged (default 90)" },
        { 0, "latency", "MS", OPTION_TEXT, &request.latency, "the p99 above which requests are slow (default 50)" },
        ALL_OPTION(&request.print.all),
        { 0, "polling", NULL, OPTION_FLAG, &request.polling, "keep polling among the hot functions" },
        { 0, "class", "LIST", OPTION_TEXT, &request.classes,
          "only functions of these classes: work, kernel, polling, unknown, stalls" },
        { 0, "callers", "[=FUNCTION]", OPTION_TEXT, &request.print.callers,
          "a tree from the hot functions, or that one, up" },
        { 0, "callees", "[=FUNCTION]", OPTION_TEXT, &request.print.callees,
          "a tree from the root, or that function, down" },
        { 0, "leaves", NULL, OPTION_FLAG, &request.print.leaves, "list leaf functions, not the program's own" },
        { 0, "lines", NULL, OPTION_FLAG, &request.print.lines, "the hottest source lines" },
        { 0, "explain", NULL, OPTION_FLAG, &request.explain,
          "which rule classified the top stacks, and which matched none" },
        { 0, "at", "TIME", OPTION_LIST, &request.times, "report, diff: what happened then, such as 03:12 or -10m" },
        { 0, "from", "TIME", OPTION_TEXT, &request.from,
          "report, diff: only from that time, or so many seconds into the file" },
        { 0, "to", "TIME", OPTION_TEXT, &request.to, "report, diff: only up to then" },
        { 0, "against", "LIST|others", OPTION_TEXT, &request.against, "diff: the shards to compare those of -s with" },
        { 0, "for", "SECONDS", OPTION_SECONDS, &request.for_seconds,
          "watch: how long steady trouble must last (default 5)" },
        { 0, "dir", "DIR", OPTION_TEXT, &request.directory, "record, watch: where to record (watch's default is .)" },
        { 0, "cooldown", "SECONDS", OPTION_MOMENT, &request.cooldown_seconds,
          "watch: how long to wait after each recording (default 5m)" },
        { 0, "max-size", "SIZE", OPTION_SIZE, &request.max_size_bytes,
          "record, watch: how much the recordings may take (default 2G, 100M)" },
        { 0, "textfile", "FILE", OPTION_TEXT, &request.textfile,
          "record, watch: keep this .prom file current, for node_exporter" },
        { 0, "count", "N", OPTION_COUNT, &request.count, "watch, top: exit after this many reports" },
        { 0, "fail-on", "LEVEL", OPTION_LEVEL, &request.fail_level,
          "exit with 1 on a note, warning or critical finding" },
        DEBUG_OPTIONS(&request.extras.debug),
        JSON_OPTION(&request.selection),
        RUNTIME_OPTION(&request.selection),
        METRICS_OPTIONS(&request.selection),
        { 0 },
    };
    uint64_t given = 0;
    const struct command command = {
        .usage = "shardprof [-n NAME | -p PID] [--pegged | -s LIST | -C LIST] [-o FILE] [OPTION]...\n"
                 "       shardprof [OPTION]... -- COMMAND...\n"
                 "       shardprof report FILE        a recording, a perf.data or folded stacks\n"
                 "       shardprof record --dir DIR   record without end\n"
                 "       shardprof report DIR         its incidents; with --at TIME, one of them\n"
                 "       shardprof diff FILE [FILE]   two profiles, two times, or a shard and its peers\n"
                 "       shardprof top                a report every second\n"
                 "       shardprof watch              wait for trouble, and record it\n"
                 "       shardprof describe -p PID    propose a description of an idle reactor that we do not know",
        .summary = "Split each shard's time into work, kernel, polling and waiting, and say what is wrong.",
        .options = options,
        .given = &given
    };
    const int launched = launch_find(argc, argv);
    const int own_words = launched ? launched - 1 : argc;
    const int operand = command_parse(&command, own_words, argv);
    request.command = launched ? argv + launched : NULL;
    request.operands = argv + operand;
    request.operand_count = own_words - operand;
    request.profile.shards = request.selection.shards;
    access_apply(&request.selection.access, &request.profile);
    request.profile.flags = (request.pegged ? SK_PROFILE_HOTTEST : 0U) | (request.polling ? SK_PROFILE_POLLING : 0U);
    request.extras.period = request.period;
    request.replay.debug = request.extras.debug;
    request.replay.runtime = request.selection.runtime;
    request.replay.pid = (int32_t)request.selection.pid;
    request.replay.budget = request.extras.budget = command_budget();
    sk_error error;
    scoped(pacer_free_scoped) struct pacer *pacer = request.extras.pacer = pacer_new(SIGURG, &error);
    if (!pacer)
        return trouble("%s", error.message);
    return dispatch(&request, &command, given);
}
