/* A runtime description: all that we know of one kind of program. docs/runtimes.md gives the file format. */
#pragma once

#include "base/pool.h"
#include "base/scoped.h"

/* Why a thread is running a frame. */
enum purpose {
    PURPOSE_UNKNOWN,
    PURPOSE_WORK,
    PURPOSE_POLLING,
};

enum metric {
    METRIC_UTILIZATION, /* a gauge, in percent */
    METRIC_BUSY,        /* this and the group's times: seconds */
    METRIC_TASKS,
    METRIC_GROUP_RUNTIME,
    METRIC_GROUP_STARVED,
    METRIC_GROUP_OVERRUN, /* tasks running past their time slice */
    METRIC_STALL_REPORTS,
    METRIC_COUNT,
};

struct frame_rule {
    const char *pattern;
    enum purpose purpose;
};

struct metric_rule {
    const char *name; /* without the application's prefix */
    enum metric metric;
    double scale; /* to the metric's unit */
};

/* Rules are in order of precedence: a description's own come before those that it inherits. */
struct runtime {
    const char *name;
    const char *extends;    /* or NULL */
    string_array processes; /* not inherited; if there are any, the process's name must match one */

    int32_t main_shard; /* the shard that the main thread runs, or -1 */
    string_array shard_threads, helper_threads, marker_threads;

    id_array ports;
    string_array port_flags, filters;
    const char *path, *shard_label, *group_label;
    ARRAY(struct metric_rule) metrics;
    string_array background_groups;

    string_array cpu_flags, count_flags, unpinned_flags;
    const char *settings_file, *settings_variable;
    uint8_t heap_alignment_bits,
        heap_shard_bits; /* shard N's heap is at an aligned base + (N << bits); 0 when unknown */

    ARRAY(struct frame_rule) frames;
    string_array wait_calls; /* in which the reactor itself sleeps */

    struct pool strings;
};

/* One with nothing but its name, which may be NULL. */
struct runtime *runtime_new(const char *name, sk_error *error);

/* Reads one description, which does not yet have what it extends. An error names file, line and key. */
struct runtime *runtime_parse(FILE *file, const char *file_name, sk_error *error);

/* Adds what `parent` has, behind what `runtime` has. */
int runtime_inherit(struct runtime *runtime, const struct runtime *parent, sk_error *error);

void runtime_free(struct runtime *runtime);
DEFINE_SCOPED(struct runtime, runtime_free)

bool matches_any(const string_array *patterns, const char *name);

/* Whether a thread's name fits one of the patterns. `shard` gets the number at %shard, or -1 without one. */
bool thread_matches(const string_array *patterns, const char *name, int32_t *shard);

/* The first rule that matches a normalized function name, or NULL. `runtime` may be NULL. */
const struct frame_rule *runtime_match_frame(const struct runtime *runtime, const char *function);

bool runtime_knows_polling(const struct runtime *runtime);
