/* Where and when the trace was taken. */
#include "source/source.h"

#include "base/clock.h"

#include <sys/utsname.h>

static int open_origin(void *state, struct run *run)
{
    (void)state;
    struct trace *trace = run->trace;
    struct utsname names;
    trace->origin.boot_id = host_boot_id(run->target->host, &trace->strings);
    if (uname(&names) == 0) {
        trace->origin.host = pool_string(&trace->strings, names.nodename);
        trace->origin.kernel = pool_string(&trace->strings, names.release);
    }
    return 0;
}

/* By its command line, or else by the functions that it ran. */
static const char *find_backend(struct trace *trace, const sk_target *reactor)
{
    array_each (flag, &reactor->runtime->backend_flags) {
        const char *value = arguments_find(&reactor->arguments, *flag);
        if (value && *value)
            return pool_string(&trace->strings, value);
    }
    array_each (rule, &reactor->runtime->backend_frames) {
        const size_t length = strcspn(*rule, " \t");
        const char *pattern = *rule + length + strspn(*rule + length, " \t");
        array_each (frame, &trace->stacks.frames)
            if (pattern_matches(pattern, frame->function))
                return pool_substring(&trace->strings, *rule, length);
    }
    return NULL;
}

static int poll_origin(void *state, struct run *run, enum moment moment)
{
    (void)state;
    struct origin *origin = &run->trace->origin;
    if ((moment == MOMENT_STARTED || moment == MOMENT_REPORT) && !origin->backend && run->reactor)
        origin->backend = find_backend(run->trace, run->reactor);
    /* The start moves when the window slides. */
    const uint64_t start_ns = run->trace->segments.items[0].start_ns;
    if (origin->started_monotonic_ns != start_ns) {
        origin->started_monotonic_ns = start_ns;
        origin->started_unix_ms = (clock_read_ns(CLOCK_REALTIME) - (now_ns() - start_ns)) / NS_PER_MS;
    }
    return 0;
}

const struct source origin_source = { .name = "origin", .open = open_origin, .poll = poll_origin };
