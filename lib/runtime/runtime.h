/* A runtime description: all that we know of one kind of program. docs/runtimes.md gives the file format. */
#pragma once

#include "base/intern.h"
#include "base/scoped.h"
#include "base/text.h"
#include "runtime/frame_name.h"
#include "runtime/section.h"

/* Why a thread is running a frame. */
enum purpose {
    PURPOSE_UNKNOWN,
    PURPOSE_WORK,
    PURPOSE_POLLING,
};

/* A series that a description adds is listed in the JSON. The others are known to the analysis by their keys. */
enum metric_listing {
    LISTED_NOT,
    LISTED_COUNTER,
    LISTED_GAUGE,
    /* These are read by the expressions of its named sections. */
    SELECTED_COUNTER,
    SELECTED_GAUGE,
};

/* How to tell that a shard on a CPU has nothing to do. */
enum polling_mode {
    POLLING_UNSET,
    POLLING_RULES,
    POLLING_OPTIONAL, /* by the rules; but if one shard sleeps, none is spinning */
    POLLING_NEVER,    /* it sleeps instead */
    POLLING_COUNTERS, /* empty and full polls run the same functions */
    POLLING_LEAVES,   /* a polling rule matches only the program's deepest function, and all else is work */
};

/* Work that serves no request. */
enum overhead {
    OVERHEAD_NONE,
    OVERHEAD_EXCEPTIONS,
    OVERHEAD_LOCK,
    OVERHEAD_ALLOCATOR,
    OVERHEAD_RECLAIM,
    OVERHEAD_CROSS_SHARD,
    OVERHEAD_METRICS,
    OVERHEAD_COUNT,
};

/* The main thread's shard is numbered like the others are: after its CPU. */
#define MAIN_SHARD_BY_CPU (-2)

struct frame_rule {
    const char *pattern;
    enum purpose purpose;
    const char *origin; /* "FILE:LINE", or NULL */
    bool is_fallback;   /* it counts only in a stack that matches no other rule */
};

struct metric_rule {
    const char *name; /* without the application's prefix */
    size_t name_length;
    const char *series; /* its name in a trace: the key, such as "busy", or the name that the description gives it */
    const char *unit;   /* of a listed one, or "" */
    enum metric_listing listing;
    double scale;       /* to the series' unit; 0 for ticks of an unknown length */
    const char *detail; /* of a selected one, its matchers; of a partition's, what it counts; else NULL */
};

static inline bool metric_tells_load(const struct metric_rule *rule)
{
    return equal(rule->series, "busy") || equal(rule->series, "utilization");
}

/* Rules are in order of precedence: a description's own come before those that it inherits. */
struct runtime {
    const char *name;
    const char *extends, *extends_origin; /* or NULL */
    string_array processes;               /* if there are any, the process's name must match one */

    string_array tools;  /* first arguments with which the program is no server */
    int32_t main_shard;  /* the shard that the main thread runs; or -1, or MAIN_SHARD_BY_CPU */
    int32_t first_shard; /* of those that are numbered by age; -1 for 0 */
    string_array main_flags;
    string_array shard_threads, unnumbered_threads, worker_titles, helper_threads, marker_threads, pool_threads;
    bool children_work; /* its descendants on a shard's CPU do that shard's work */

    id_array ports;
    id_array internal_ports;     /* for other nodes and for administration */
    string_array port_settings;  /* each is a YAML file, a blank and a key */
    string_array settings_flags; /* that name another such file */
    string_array port_flags, paths, filters, partition_filters;
    const char *adapter, *adapter_origin; /* that speaks to `sockets`; or NULL */
    string_array sockets, socket_flags;
    string_array shard_labels, group_labels;
    string_array class_labels, mount_labels, pool_labels; /* of I/O */
    string_array partition_labels; /* each is a label, perhaps with a blank and what we call it */
    string_array ignored_labels;   /* each is a matcher, such as LABEL=PATTERN */
    ARRAY(struct metric_rule) metrics;
    const char *partition_advice, *client_advice; /* or NULL; %shard and the partition's labels are filled in */
    const char *queue_advice, *shard_advice;      /* likewise: for a hot queue, and where nothing tells why */
    string_array background_groups, background_classes;

    string_array cpu_flags, count_flags, unpinned_flags;
    string_array other_flags;  /* inherited ones that mean something else here */
    string_array irq_settings; /* a YAML file, and the key of the CPUs that are kept for interrupts */
    string_array irq_modes;    /* the same for perftune's mode, which implies them */
    bool pinning_optional;
    const char *settings_file, *settings_variable;
    uint8_t heap_alignment_bits,
        heap_shard_bits; /* shard N's heap is at an aligned base + (N << bits); 0 when unknown */

    enum polling_mode polling_mode;
    ARRAY(struct frame_rule) frames;
    bool unmatched_is_work;
    string_array library_frames;  /* the runtime's own functions, as against the program's */
    string_array metric_prefixes; /* by which saved metrics are known as its */
    string_array uptimes;         /* "NAME+NAME UNIT": metrics whose sum is the time since its start */
    string_array glue_frames;     /* those that only pass a call on */
    const char *debug_package;    /* that has the names, or NULL */
    bool has_heartbeat;      /* each shard keeps the monotonic time of its loop's last turn in a thread-local word */
    bool heartbeat_has_twin; /* and the real time in another */
    /* Each is the value of its key, or NULL. */
    const char *heartbeat_symbol, *heartbeat_global, *heartbeat_stride, *heartbeat_unit, *heartbeat_waits;
    string_array overhead_frames[OVERHEAD_COUNT];
    string_array backend_flags;
    string_array backend_frames; /* each is a name, a blank and a pattern */

    string_array wait_calls; /* in which the reactor itself sleeps */
    bool total_omits_sleep;  /* its counter of busy and idle time stands still during that sleep */

    ARRAY(struct section) sections;
    ARRAY(struct metric_rule) selected; /* the series that those read; those of one metric lie together */

    struct pool strings;
};

/* One with nothing but its name, which may be NULL. */
struct runtime *runtime_new(const char *name, sk_error *error);

/* Reads one description, which does not yet have what it extends. An error names file, line and key. */
struct runtime *runtime_parse(FILE *file, const char *file_name, sk_error *error);

/* Adds what `parent` has, behind what `runtime` has. */
int runtime_inherit(struct runtime *runtime, const struct runtime *parent, sk_error *error);

/* The part of that, and of runtime_free, for the keys that are stored as they are read. The first is false when memory
 * is exhausted. */
bool runtime_inherit_keys(struct runtime *runtime, const struct runtime *parent);
void runtime_free_keys(struct runtime *runtime);

/* The section with this one's heading, which is added if there is none. NULL at SECTION_LIMIT, or without memory. */
struct section *runtime_open_section(struct runtime *runtime, const struct section *heading);
/* Works out `selected`, once the sections are whole. */
int runtime_select_series(struct runtime *runtime, sk_error *error);
void runtime_free(struct runtime *runtime);
DEFINE_SCOPED(struct runtime, runtime_free)

/* Whether one of `uptimes` has a part with which the name ends. */
bool uptime_has_metric(const char *uptime, const char *name);

bool matches_any(const string_array *patterns, const char *name);

/* Whether a thread's name fits one of the patterns. `shard` gets the number at %shard, or -1 without one. */
bool thread_matches(const string_array *patterns, const char *name, int32_t *shard);

/* The first rule that matches a normalized function name, as it is or qualified; or NULL. `runtime` may be NULL. */
const struct frame_rule *runtime_match_name(const struct runtime *runtime, const struct frame_name *name);
const struct frame_rule *runtime_match_frame(const struct runtime *runtime, const char *function);

/* These take NULL too. */
enum overhead runtime_match_overhead(const struct runtime *runtime, const struct frame_name *name);
bool runtime_has_metric(const struct runtime *runtime, const char *key);
bool runtime_knows_polling(const struct runtime *runtime);

/* Of the word that is its heartbeat; 0 for a counter. */
uint64_t runtime_beat_unit_ns(const struct runtime *runtime);

static inline bool runtime_polls(const struct runtime *runtime, enum polling_mode mode)
{
    return runtime && runtime->polling_mode == mode;
}

/* The spelling of each mode, in descriptions and recordings. It ends with NULL. */
extern const char *const polling_mode_names[];

/* The same for overheads, from OVERHEAD_EXCEPTIONS on. */
extern const char *const overhead_names[OVERHEAD_COUNT];

/* The rule for a metric's name that is either the rule's own, or that behind a prefix ending in '_'. Or NULL. */
const struct metric_rule *runtime_match_metric(const struct runtime *runtime, const char *name, size_t length);
/* Whether the name is the rule's in that way. */
bool metric_rule_matches(const struct metric_rule *rule, const char *name, size_t length);

/* The name in a trace of a series that an expression reads. */
#define SELECTED_NAME_BYTES (SELECTOR_BYTES + sizeof "counter:")
const char *selected_name(const struct selector *selector, enum series_use use, char name[SELECTED_NAME_BYTES]);

/* NULL when there is none. `runtime` may be NULL. */
const struct section *runtime_find_section(const struct runtime *runtime, enum section_kind kind, const char *name);

#define runtime_each_section(section, runtime, wanted) \
    if (runtime)                                       \
        array_each (section, &(runtime)->sections)     \
            if (section->kind == (wanted))
