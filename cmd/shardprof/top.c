/* shardprof top: a report every second. */
#include "shardprof/request.h"

#include "common/findings.h"
#include "output/profile_json.h"

#include <sys/ioctl.h>

struct screen {
    const struct request *request;
    bool on_terminal;
    uint32_t shown;
    int status;
    struct pool remarks;
};

/* The lines that fit, each cut at the right edge, over the previous ones so that nothing flickers. */
static void redraw(const sk_report *report, const struct print_options *options)
{
    struct winsize size = { .ws_row = 24 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    scoped_free char *page = NULL;
    size_t length;
    FILE *terminal = stdout;
    FILE *memory = open_memstream(&page, &length);
    if (!memory)
        return;
    stdout = memory;
    print_report(report, options);
    stdout = terminal;
    fclose(memory);
    fputs("\033[H\033[?7l", stdout);
    char *rest = page;
    for (unsigned row = 1; rest && (row < size.ws_row || !size.ws_row); row++)
        printf("%s\033[K\n", strsep(&rest, "\n"));
    fputs("\033[J\033[?7h", stdout);
}

static bool show(void *context, sk_report *report)
{
    struct screen *screen = context;
    const struct request *request = screen->request;
    struct print_options options = apply_view(request, report);
    options.brief = true;
    options.most_rows = screen->on_terminal && !options.chosen ? 8 : 0;

    if (request->selection.json)
        print_json(profile_json(report->ledger, &report->findings, report->shown_states));
    else if (screen->on_terminal)
        redraw(report, &options);
    else if (!screen->shown || putchar('\n') != EOF)
        print_report(report, &options);
    array_each (line, &report->window->remarks)
        remark_once(&screen->remarks, *line);
    screen->status = command_finish(screen->status | findings_status(&report->findings, request->fail_level));
    return ++screen->shown != request->count && screen->status != EXIT_TROUBLE;
}

int run_top(struct request *request)
{
    scoped(targets_free_scoped) sk_targets *targets = find_one_target(&request->selection);
    if (!targets)
        return EXIT_TROUBLE;
    struct screen screen = { .request = request, .on_terminal = isatty(STDOUT_FILENO) && !request->selection.json };
    bool progress_shown = false;
    sk_profile_options options = request->profile;
    options.progress = show_progress;
    options.context = &progress_shown;
    /* -d is the whole run's length here, as it is everywhere else. */
    if (options.seconds > 0 && !request->count)
        request->count = (uint32_t)ceil(options.seconds);
    options.seconds = 1;

    catch_interrupts();
    if (screen.on_terminal)
        fputs("\033[H\033[2J", stdout);
    sk_error error;
    const int result = report_repeatedly(targets->found.items[0], &options, &request->extras, show, &screen, &error);
    pool_free(&screen.remarks);
    if (result < 0)
        remark("%s", error.message);
    return result < 0 && (!screen.shown || error.status != SK_NOT_FOUND) ? EXIT_TROUBLE : screen.status;
}
