/* shardprof watch: the recorder that keeps only what surrounds an incident. */
#include "shardprof/request.h"

#include "sink/trigger.h"

#define DEFAULT_WATCH_BYTES (100 * MIB)
#define DEFAULT_FOR_SECONDS 5
#define DEFAULT_COOLDOWN_SECONDS 300

struct outcome {
    const struct request *request;
    int status;
};

static bool show(void *context, sk_report *report, const sk_error *error)
{
    struct outcome *outcome = context;
    const int status = report ? present(outcome->request, report, NULL) : trouble("%s", error->message);
    outcome->status = status > outcome->status ? status : outcome->status;
    return status != EXIT_TROUBLE;
}

static int run_watch(struct request *request)
{
    struct outcome outcome = { .request = request };
    struct watch_options options = {
        .for_seconds = request->for_seconds > 0 ? request->for_seconds : DEFAULT_FOR_SECONDS,
        .cooldown_seconds = request->cooldown_seconds >= 0 ? request->cooldown_seconds : DEFAULT_COOLDOWN_SECONDS,
        .count = request->count,
        .show = show,
        .context = &outcome,
    };
    sk_error error;
    request->extras.with_lines = true;
    if (prepare_recorder(request, DEFAULT_WATCH_BYTES, &options.agent) != EXIT_DONE)
        return EXIT_TROUBLE;
    return watch_run(&options, &error) < 0 ? trouble("%s", error.message) : outcome.status;
}

// clang-format off
static const struct command_option watch_options[] = {
    HEADING("Target"), PROCESS_OPTIONS, PEGGED_OPTION, SHARDS_OPTION,
    HEADING("Recordings"), FOLDER_OPTIONS("the folder to record into (default: the current one)", "100M"),
    { 0, "for", "SECONDS", INTO(SECONDS, for_seconds), "how long a warning must last (default 5 s)" },
    { 0, "cooldown", "SECONDS", INTO(SECONDS_OR_0, cooldown_seconds), "how long to wait after each recording (default 5m)" },
    { 0, "count", "N", INTO(COUNT, count), "exit after this many recordings" },
    HEADING("Sampling"), SAMPLING_OPTIONS("how long to record after the warning (default 5 s)", "97"), STALLS_OPTION("5"),
    FINDING_OPTIONS, FAIL_OPTION, OUTPUT_OPTIONS, SYMBOL_OPTIONS, LAST_LIVE_OPTIONS,
};
// clang-format on

static const struct hint hints[] = { { "--output", "it names its own files; give their folder with --dir DIR" },
                                     { 0 } };

const struct command watch_form = {
    .name = "shardprof watch",
    .word = "watch",
    .usage = "shardprof watch [-n NAME | -p PID] [OPTION]...",
    .summary = "Wait for a warning, and record the seconds around it.",
    .examples = "  shardprof watch --dir /var/lib/shardprof      # until it is stopped\n"
                "  shardprof watch -n scylla --for 30 --count 1  # the first warning that lasts 30 s\n",
    .options = watch_options,
    .hints = hints,
    .operand_advice = "give its folder with --dir DIR, and " NAME_THE_PROCESS,
    .run = run_watch,
};
