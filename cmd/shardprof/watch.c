/* shardprof watch: waits for trouble, records it, and goes on waiting. */
#include "shardprof/request.h"

#include "output/textfile.h"
#include "recording/watch_directory.h"
#include "session/watch.h"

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

int run_watch(struct request *request)
{
    scoped_text struct text path = { 0 };
    sk_error error;
    const char *output = request->outputs.count ? request->outputs.items[0] : NULL;
    if (output && (request->outputs.count > 1 || output_kind_of(output, &(enum output_kind){ 0 }, NULL) == 0))
        return trouble("watch names its own recordings; give it a directory with --dir, not %s",
                       *array_last(&request->outputs));
    struct outcome outcome = { .request = request };
    struct watch_options options = {
        .find = { .name = request->selection.name,
                  .pid = request->selection.pid,
                  .runtime = request->selection.runtime },
        .profile = request->profile,
        .extras = request->extras,
        .directory = request->directory ? request->directory
                     : output           ? output
                                        : ".",
        .textfile = request->textfile,
        .limit_bytes = request->max_size_bytes,
        .for_seconds = request->for_seconds > 0 ? request->for_seconds : DEFAULT_FOR_SECONDS,
        .cooldown_seconds = request->cooldown_seconds >= 0 ? request->cooldown_seconds : DEFAULT_COOLDOWN_SECONDS,
        .count = request->count,
        .announce = announce,
        .remark = remark_on_watch,
        .show = show,
        .context = &outcome,
    };
    options.profile.progress = show_progress;
    options.profile.context = &(bool){ false };
    /* A wrong description is not worth waiting for. */
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(request->selection.runtime, &error);
    if (!catalog || (request->textfile && textfile_check(request->textfile, &error) < 0) ||
        watch_name_file(options.directory, 0, &path, &error) < 0)
        return trouble("%s", error.message);
    raise_file_limit();
    catch_interrupts();
    const int status = watch_run(&options, &error) < 0 ? trouble("%s", error.message) : outcome.status;
    pool_free(&remarks);
    return status;
}
