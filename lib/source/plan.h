/* What to observe, checked and with its defaults filled in. */
#pragma once

#include "host/budget.h"
#include "host/pacer.h"
#include "host/target.h"
#include "source/metrics/endpoint.h"
#include "source/settings.h"
#include "symbol/debug_file.h"

#include <linux/perf_event.h>

#define DEFAULT_SECONDS 5
#define DEFAULT_FREQUENCY_HZ 499
#define DEFAULT_STACK_BYTES 32768

/* A window this long is ended by the user or by the target. */
#define NO_END_SECONDS (366 * 86400.0)

/* What the commands can ask for beyond the public options. */
struct plan_extras {
    struct budget *budget; /* observing needs these two */
    struct pacer *pacer;
    const char *event;
    uint64_t period;
    bool with_lines, shows_kernel;
    struct debug_search debug;
    string_array recordings;           /* the paths to record to as it goes */
    void (*verbose)(const char *line); /* gets what each source found, tried and cost; or NULL */
    void (*on_slowing)(void);          /* the window is over, and its report may take long; or NULL */
    bool (*is_paused)(void);
    /* For a target that we launched and that waits: lets it run, or says why not itself. */
    bool (*release)(void);
};

struct plan {
    struct settings settings;
    sk_profile_options options;
    struct plan_extras extras;
    struct perf_event_attr event; /* if the extras name one */
    struct endpoint *endpoint;    /* once found; it serves later sessions too */
    hwloc_bitmap_t profiled;      /* shards; NULL for a process without any */
    hwloc_bitmap_t surveyed;      /* further shards to sample slowly, for their load alone; may be NULL */
    hwloc_bitmap_t cpus;          /* to watch whether or not a shard is there; may be NULL */
};
