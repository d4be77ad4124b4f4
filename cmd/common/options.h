/* A command's options are one table, from which come its parser, its help and its refusals. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum option_kind {
    OPTION_END,
    OPTION_HEADING,      /* no option: it starts a group. One with a name is shown only by --help=NAME. */
    OPTION_FLAG,         /* bool */
    OPTION_TEXT,         /* const char * */
    OPTION_LIST,         /* struct repeated: each time that it is given */
    OPTION_SIZE,         /* uint64_t, in bytes; takes K, M and G */
    OPTION_COUNT,        /* uint32_t, from 1 */
    OPTION_NUMBER,       /* double, above 0 */
    OPTION_SECONDS,      /* double, above 0; takes a unit */
    OPTION_SECONDS_OR_0, /* the same, or 0 */
    OPTION_MS,           /* double, above 0; takes a unit */
    OPTION_MS_OR_OFF,    /* the same, or -1 for "off" */
    OPTION_LEVEL,        /* int: an sk_severity, or LEVEL_NEVER */
    OPTION_MEMORY,       /* the parser itself acts on these three */
    OPTION_HELP,
    OPTION_VERSION,
};

#define LEVEL_NEVER (SK_CRITICAL + 1)

#define REPEAT_LIMIT 16

/* Without the same one twice. */
struct repeated {
    const char *items[REPEAT_LIMIT];
    size_t count;
};

/* Each program defines its own, for the values of its options. */
struct request;

struct command_option {
    char letter; /* or 0 */
    const char *name;
    const char *argument; /* its name in the help, in brackets if it may be left out; NULL for a flag */
    enum option_kind kind;
    size_t offset; /* in struct request */
    const char *help;
};

/* The way on for a user who typed what this form does not take. */
struct hint {
    const char *typed; /* a pattern for an option, by its long name if another form has it; or "--" */
    const char *advice;
};

/* A program, or one form of it. A letter or a name must take a value in all its forms or in none. */
struct command {
    const char *name; /* as a user types it, such as "shardprof top" */
    const char *word; /* the first operand, which chooses it; or NULL */
    const char *usage, *summary, *examples;
    const struct command_option *options;
    const struct hint *hints;   /* ended by a zeroed one; may be NULL */
    const char *operand_advice; /* if it takes no operands: what to do instead */
    bool runs_command;          /* it takes one after "--" */
    int (*run)(struct request *request);
};

#define NAME_THE_PROCESS "name a process with -n NAME or -p PID"

struct invocation {
    const struct command *form;
    char **operands;
    int operand_count;
    char **command; /* the words after "--", or NULL */
};

/* Chooses one of the forms, fills in its options' values, and begins the memory limit. The first form is the default,
 * and NULL ends them. Exits for --help and --version, and on a refusal. */
struct invocation command_parse(const struct command *const *forms, struct request *request, int argc, char **argv);

/* `topic` is "" for the usual help. Returns an exit status. */
int print_help(const struct command *const *forms, const struct command *form, const char *topic);

/* The groups that several programs share. Their requests have a `struct selection selection`. */
// clang-format off
#define INTO(kind, member) OPTION_##kind, offsetof(struct request, member)
#define HEADING(title) { .kind = OPTION_HEADING, .help = (title) }
#define TOPIC(topic, title) { .kind = OPTION_HEADING, .name = (topic), .help = (title) }
#define PROCESS_OPTIONS \
    { 'n', "name", "NAME", INTO(TEXT, selection.name), "the process, by its name, executable or argv[0]" }, \
    { 'p', "pid", "PID", INTO(COUNT, selection.pid), "the process, by its id" }
#define SHARDS_OPTION { 's', "shard", "LIST", INTO(TEXT, selection.profile.shards), "only these shards, such as 0 or 2,4-7" }
#define RUNTIME_OPTION { 0, "runtime", "NAME|FILE", INTO(TEXT, selection.runtime), "use this runtime description instead of detecting one" }
#define METRICS_OPTION { 0, "metrics", "URL|none", INTO(TEXT, selection.profile.metrics), "the application's metrics, if they are not found" }
#define TLS_TOPIC TOPIC("tls", "Metrics behind TLS or a login"), \
    { 0, "cacert", "FILE", INTO(TEXT, selection.profile.ca_file), "use HTTPS, and trust this authority" }, \
    { 0, "tls-name", "NAME", INTO(TEXT, selection.profile.tls_name), "use HTTPS, and expect a certificate for this name" }, \
    { 0, "cert", "FILE", INTO(TEXT, selection.profile.certificate_file), "use HTTPS, with this client certificate" }, \
    { 0, "key", "FILE", INTO(TEXT, selection.profile.key_file), "that certificate's key, if it is in another file" }, \
    { 0, "credentials", "FILE", INTO(TEXT, selection.profile.credentials_file), "log in with this file's USER:PASSWORD or bearer token" }
#define SAVED_HOST_OPTIONS(topology) \
    { 0, "sysroot", "DIR", INTO(TEXT, selection.sysroot), "read proc/ and sys/ from a saved tree" }, \
    { 0, "topology", "FILE.xml", INTO(TEXT, topology), "use this hwloc topology instead of the machine's" }
#define RANGE_OPTIONS \
    { 0, "from", "TIME", INTO(TEXT, from), "only from this time on" }, \
    { 0, "to", "TIME", INTO(TEXT, to), "only up to this time" }, \
    { 0, "since", "TIME", INTO(TEXT, from), "the same as --from" }, \
    { 0, "until", "TIME", INTO(TEXT, to), "the same as --to" }
#define DEBUG_OPTIONS \
    { 0, "debug-file", "FILE", INTO(TEXT, debug.file), "the debug file of a stripped program" }, \
    { 0, "debug-dir", "DIR", INTO(TEXT, debug.directory), "look for debug files here too" }, \
    { 0, "debuginfod", NULL, INTO(FLAG, debug.use_debuginfod), "ask the servers in DEBUGINFOD_URLS for debug files" }
#define ALL_OPTION(member) { 0, "all", NULL, INTO(FLAG, member), "print each shard, also where several are alike" }
#define JSON_OPTION { 0, "json", NULL, INTO(FLAG, selection.json), "write JSON" }
#define VERBOSE_OPTION { 0, "verbose", NULL, INTO(FLAG, selection.verbose), "say what each source found, tried and cost" }
/* These end every table. */
#define LAST_OPTIONS \
    { 0, "memory", "SIZE", OPTION_MEMORY, 0, "the memory limit (default 256M, or half of what is free)" }, \
    { 'h', "help", "[=TOPIC]", OPTION_HELP, 0, "show this help; the topic 'all' has every option" }, \
    { 'V', "version", NULL, OPTION_VERSION, 0, "show the version" }, { 0 }
// clang-format on
