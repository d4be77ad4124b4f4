/* shardprof record and shardprof watch, which run unattended. */
#include "shardprof/request.h"

#include "output/textfile.h"
#include "recording/rotation.h"
#include "recording/watch_directory.h"
#include "session/flight_recorder.h"
#include "session/watch.h"

#define DEFAULT_WATCH_BYTES (100 * MIB)
#define DEFAULT_FOR_SECONDS 5
#define DEFAULT_COOLDOWN_SECONDS 300

static struct pool remarks;

static void remark_on_watch(const char *line)
{
    remark_once(&remarks, line);
}

static void announce(const char *line)
{
    remark("%s", line);
}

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

static struct agent_options agent_options_of(const struct request *request, const char *directory, uint64_t usual_bytes)
{
    static bool shows_progress = false;
    struct agent_options options = {
        .find = { .name = request->selection.name,
                  .pid = request->selection.pid,
                  .runtime = request->selection.runtime },
        .profile = request->profile,
        .extras = request->extras,
        .directory = directory,
        .limit_bytes = request->max_size_bytes ? request->max_size_bytes : usual_bytes,
        .textfile = request->textfile,
        .announce = announce,
        .remark = remark_on_watch,
    };
    options.profile.progress = show_progress;
    options.profile.context = &shows_progress;
    return options;
}

/* A wrong description or place is not worth waiting for. */
static int prepare(const struct agent_options *options, sk_error *error)
{
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(options->find.runtime, error);
    if (!catalog || (options->textfile && textfile_check(options->textfile, error) < 0) ||
        make_recording_directory(options->directory, error) < 0)
        return -1;
    raise_file_limit();
    catch_interrupts();
    return 0;
}

int run_record(struct request *request)
{
    sk_error error;
    if (!request->directory)
        return trouble("record needs a folder of its own; give one, such as --dir /var/lib/shardprof");
    const struct agent_options options = agent_options_of(request, request->directory, DEFAULT_ROTATION_BYTES);
    const bool failed = prepare(&options, &error) < 0 || flight_record(&options, &error) < 0;
    pool_free(&remarks);
    return failed ? trouble("%s", error.message) : EXIT_DONE;
}

int run_watch(struct request *request)
{
    sk_error error;
    const char *output = request->outputs.count ? request->outputs.items[0] : NULL;
    if (output && (request->outputs.count > 1 || output_kind_of(output, &(enum output_kind){ 0 }, NULL) == 0))
        return trouble("watch names its own recordings; give it a directory with --dir, not %s",
                       *array_last(&request->outputs));
    struct outcome outcome = { .request = request };
    struct watch_options options = {
        .agent = agent_options_of(request,
                                  request->directory ? request->directory
                                  : output           ? output
                                                     : ".",
                                  DEFAULT_WATCH_BYTES),
        .for_seconds = request->for_seconds > 0 ? request->for_seconds : DEFAULT_FOR_SECONDS,
        .cooldown_seconds = request->cooldown_seconds >= 0 ? request->cooldown_seconds : DEFAULT_COOLDOWN_SECONDS,
        .count = request->count,
        .show = show,
        .context = &outcome,
    };
    options.agent.extras.with_lines = true;
    const bool failed = prepare(&options.agent, &error) < 0 || watch_run(&options, &error) < 0;
    pool_free(&remarks);
    return failed ? trouble("%s", error.message) : outcome.status;
}
