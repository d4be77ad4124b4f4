/* What every command does alike: options and help from one table, messages, and exit statuses. */
#pragma once

#include "common/restraint.h"
#include "host/find.h"
#include "output/json.h"
#include "source/metrics/access.h"

DEFINE_SCOPED(sk_targets, sk_targets_free)
DEFINE_SCOPED(sk_report, sk_report_free)

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FINDINGS = 1,
    EXIT_TROUBLE = 2,
};

enum option_kind {
    OPTION_FLAG,    /* bool */
    OPTION_TEXT,    /* const char * */
    OPTION_LIST,    /* struct repeated: each time that it is given */
    OPTION_SIZE,    /* uint64_t, in bytes; takes K, M and G */
    OPTION_COUNT,   /* uint32_t, from 1 */
    OPTION_NUMBER,  /* double, above 0 */
    OPTION_SECONDS, /* double, above 0; takes ms, s, m and h */
    OPTION_MOMENT,  /* the same, or 0 */
    OPTION_LEVEL,   /* int: an sk_severity, or LEVEL_NEVER */
};

#define LEVEL_NEVER (SK_CRITICAL + 1)

#define REPEAT_LIMIT 16

/* Without the same one twice. */
struct repeated {
    const char *items[REPEAT_LIMIT];
    size_t count;
};

struct command_option {
    char letter; /* or 0 */
    const char *name;
    const char *argument; /* its name in the help; NULL for a flag */
    enum option_kind kind;
    void *value;
    const char *help;
};

struct command {
    const char *usage; /* a line for each form */
    const char *summary;
    const struct command_option *options; /* ended by one without a name */
    uint64_t *given;                      /* gets a bit for each of them that was; may be NULL */
};

/* The options that say which process is meant. */
struct selection {
    const char *name, *runtime, *sysroot, *shards;
    struct access access;
    uint32_t pid;
    bool json;
    struct transcript *transcript; /* or NULL */
};

// clang-format off
#define PROCESS_OPTIONS(selection) \
    { 'n', "name", "NAME", OPTION_TEXT, &(selection)->name, "the process, by its name, executable or argv[0]" }, \
    { 'p', "pid", "PID", OPTION_COUNT, &(selection)->pid, "the process, by its id" }
#define SHARDS_OPTION(selection) { 's', "shard", "LIST", OPTION_TEXT, &(selection)->shards, "only these shards, such as 0 or 2,4-7" }
#define RUNTIME_OPTION(selection) { 0, "runtime", "NAME|FILE", OPTION_TEXT, &(selection)->runtime, "use this runtime description instead of detecting one" }
#define METRICS_OPTIONS(selection) \
    { 0, "metrics", "URL|none", OPTION_TEXT, &(selection)->access.choice, "the application's metrics or their socket, instead of looking" }, \
    { 0, "cacert", "FILE", OPTION_TEXT, &(selection)->access.ca_file, "use HTTPS, and trust this authority" }, \
    { 0, "tls-name", "NAME", OPTION_TEXT, &(selection)->access.tls_name, "use HTTPS, and expect a certificate for this name" }, \
    { 0, "cert", "FILE", OPTION_TEXT, &(selection)->access.certificate_file, "use HTTPS, with this client certificate" }, \
    { 0, "key", "FILE", OPTION_TEXT, &(selection)->access.key_file, "that certificate's key, if it is not in the same file" }, \
    { 0, "credentials", "FILE", OPTION_TEXT, &(selection)->access.credentials_file, "log in with this file's USER:PASSWORD or bearer token" }
#define SYSROOT_OPTION(selection) { 0, "sysroot", "DIR", OPTION_TEXT, &(selection)->sysroot, "read proc/ and sys/ from a saved tree" }
#define TOPOLOGY_OPTION(path) { 0, "topology", "FILE.xml", OPTION_TEXT, path, "use this hwloc topology instead of the machine's" }
#define DEBUG_OPTIONS(search) \
    { 0, "debug-file", "FILE", OPTION_TEXT, &(search)->file, "the debug file of a stripped program" }, \
    { 0, "debug-dir", "DIR", OPTION_TEXT, &(search)->directory, "look for debug files here too" }, \
    { 0, "debuginfod", NULL, OPTION_FLAG, &(search)->use_debuginfod, "ask the servers in DEBUGINFOD_URLS for debug files" }
#define ALL_OPTION(flag) { 0, "all", NULL, OPTION_FLAG, flag, "print each shard, also where several are alike" }
#define JSON_OPTION(selection) { 0, "json", NULL, OPTION_FLAG, &(selection)->json, "write JSON" }
// clang-format on

/* Fills in the options' values and returns the index of the first operand.
 * Exits for --help and --version, and on a bad option. Every command also takes --memory, and is restrained. */
int command_parse(const struct command *command, int argc, char **argv);

/* A time above zero, in seconds unless it ends in ms, m or h. */
bool parse_seconds(const char *text, double *seconds);

/* One line on standard error, behind the command's name, with control characters spelled out. */
PRINTF_LIKE(1) void remark(const char *format, ...);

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
/* The signal, unless it came from the terminal, which sends it to our children too; else 0. */
int interrupt_to_pass_on(void);

/* Each thread that we watch, and each of its libraries, takes a descriptor. */
void raise_file_limit(void);

/* Returns `status`, or EXIT_TROUBLE if standard output could not be written. */
int command_finish(int status);
