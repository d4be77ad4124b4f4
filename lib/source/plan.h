/* What to observe, checked and with its defaults filled in. */
#pragma once

#include "host/budget.h"
#include "host/pacer.h"
#include "host/target.h"
#include "source/metrics/endpoint.h"
#include "symbol/debug_file.h"

#include <linux/perf_event.h>

#define DEFAULT_SECONDS 5
#define DEFAULT_STALL_MS 2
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
    string_array recordings; /* the paths to record to as it goes */
    const char *made_by;
    void (*verbose)(const char *line); /* gets what each source found, tried and cost; or NULL */
    bool (*is_paused)(void);
    /* For a target that we launched and that waits: lets it run, or says why not itself. */
    bool (*release)(void);
};

struct plan {
    sk_profile_options options;
    struct plan_extras extras;
    struct perf_event_attr event; /* if the extras name one */
    struct access access;
    struct endpoint *endpoint; /* once found; it serves later sessions too */
    uint64_t scrape_limit_ns;  /* or 0 for the usual */
    double heartbeat_percent;  /* of a CPU, that its reader may take; or 0 for the usual */
    bool sliding;              /* window follows window, and each is forgotten */
    bool rolling;              /* sliding, but each window stays as a segment, and all is done to spare the shards */
    bool is_between_steps, skips_scrape; /* of this rolling window: it will not be judged; it ends without a scrape */
    bool counters_only;                  /* light enough to run for ever, and needs no pacer */
    bool metrics_only;                   /* and not even the kernel's counters */
    bool is_survey;                      /* a brief look before the run itself */
    bool take_samples;
    bool load_only;          /* nothing else is wanted of the application */
    bool rate_chosen;        /* by the user, so it is not ours to lower */
    hwloc_bitmap_t profiled; /* shards; NULL for a process without any */
    hwloc_bitmap_t surveyed; /* further shards to sample slowly, for their load alone; may be NULL */
    hwloc_bitmap_t cpus;     /* to watch whether or not a shard is there; may be NULL */
};

/* `extras` may be NULL. */
int plan_make(struct plan *plan, const sk_target *target, const sk_profile_options *options,
              const struct plan_extras *extras, sk_error *error);
/* For a target whose shards have changed. */
int plan_retarget(struct plan *plan, const sk_target *target, sk_error *error);
void plan_free(struct plan *plan);
