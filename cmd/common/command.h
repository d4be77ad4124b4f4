/* What every command does alike: finding its target, messages, signals and exit statuses. */
#pragma once

#include "base/clock_time.h"
#include "common/memory_limit.h"
#include "common/options.h"
#include "host/find.h"
#include "output/json.h"
#include "source/metrics/access.h"

#include <stdatomic.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FINDINGS = 1,
    EXIT_TROUBLE = 2,
};

/* The options that say which process is meant. */
struct selection {
    const char *name, *runtime, *sysroot;
    sk_profile_options profile; /* the shards, the way to their metrics, and how to measure */
    uint32_t pid;
    bool json, verbose;
    struct transcript *transcript; /* or NULL */
};

/* One line on standard error, behind the command's name, with control characters spelled out. */
PRINTF_LIKE(1) void remark(const char *format, ...);

/* The same, as a callback for the library. */
void remark_line(const char *line);

/* The same, unless `made` shows that it has been made. */
void remark_once(struct pool *made, const char *line);

/* A remark, and EXIT_TROUBLE. */
#define trouble(...) (remark(__VA_ARGS__), EXIT_TROUBLE)

/* Prints to standard output like printf, with control characters spelled out, and ends the line. */
PRINTF_LIKE(1) void print_line(const char *format, ...);

/* Prints the document and releases it. Returns an exit status. */
int print_json(json_t *document);

/* These remark on a failure and return NULL. The second also fails when several processes match,
 * unless just one of them serves the metrics that the user named. */
sk_targets *find_targets(const struct selection *selection);
sk_targets *find_one_target(const struct selection *selection);

/* From now on, SIGINT, SIGTERM and SIGHUP only make `interrupted` true. A later one ends the process. */
void catch_interrupts(void);
bool interrupted(void);
const atomic_bool *interrupt_flag(void);
/* The signal, unless it came from the terminal, which sends it to our children too; else 0. */
int interrupt_to_pass_on(void);

/* Each thread that we watch, and each of its libraries, takes a descriptor. */
void raise_file_limit(void);

/* Returns `status`, or EXIT_TROUBLE if standard output could not be written. */
int command_finish(int status);
