/* What the user asked of shardprof, and the subcommands that act on it. Each returns an exit status. */
#pragma once

#include "common/command.h"
#include "session/archive.h"
#include "shardprof/print.h"

struct request {
    struct selection selection;
    sk_profile_options profile;
    struct plan_extras extras;
    struct replay_options replay;
    struct print_options print;
    struct repeated outputs, times;
    const char *from, *to;
    const char *stalls, *latency, *classes, *against, *directory, *textfile;
    uint64_t max_size_bytes; /* or 0 */
    bool only_stalls;        /* from `classes` */
    bool pegged, polling, paused, explain;
    uint32_t period, count;
    double for_seconds, cooldown_seconds;
    int fail_level;
    json_t *more_json; /* fields to add to the report's; or NULL */
    unsigned states;   /* from `classes`, or 0 */
    char **operands, **command;
    int operand_count;
};

int run_profile(struct request *request);
int run_report(struct request *request);
int run_top(struct request *request);
int run_watch(struct request *request);
int run_record(struct request *request);
int run_diff(struct request *request);
int run_describe(struct request *request);

void print_remarks(const sk_report *report);

/* Makes the report list the functions that the request asks for, and gives the options for printing it. */
struct print_options apply_view(const struct request *request, sk_report *report);

/* Prints the remarks, then the report as text or JSON. `source` is its file, or NULL. */
int present(const struct request *request, sk_report *report, const char *source);
/* The same, and writes the files of -o. */
int present_and_save(const struct request *request, sk_report *report, const char *source);
/* Checks those files, and asks for what they need. */
int prepare_output(struct request *request, bool live);

/* Reads a file or a folder, at a time or NULL, within --from and --to. It remarks on a failure, and returns NULL.
 * `before` may be NULL. */
sk_report *read_operand(const struct request *request, const char *path, const char *at, struct look_back *before);

/* A progress callback that ends the window on Ctrl-C. Its context points to whether to show a line. */
int show_progress(void *context, double elapsed_seconds, double total_seconds);
