/* What happened, and when. A fresh event is at an instant; old ones are merged into longer intervals. */
#pragma once

#include "base/array.h"
#include "base/map.h"

enum event_kind {
    EVENT_SAMPLE,   /* a thread was on a CPU, with this stack */
    EVENT_LOOK,     /* we looked whether a thread was asleep */
    EVENT_SLEEP,    /* and it was: in this call, with this stack of user frames */
    EVENT_CPU_TASK, /* a task ran on a watched CPU; its count is in nanoseconds */
    EVENT_KIND_COUNT,
};

struct event {
    uint64_t start_ns, end_ns; /* on the monotonic clock */
    uint64_t count;
    uint64_t longest_ns; /* of a sleep, as it stood at the event's end */
    const char *call;    /* this and the next are pooled, or NULL */
    const char *file;    /* that the first argument would name if this is a call on a descriptor */
    union {
        uint32_t thread; /* indexes in the trace's tables, as is the stack */
        uint32_t task;
    };
    uint32_t stack;
    int32_t cpu; /* or -1 */
    enum event_kind kind;
};

typedef ARRAY(struct event) event_array;

/* Joins events that differ only in time and count. They stay in the order of their first coming. A zeroed one is
 * empty. */
struct event_merger {
    event_array events;
    struct map by_key;
};

/* Events of different `cell`s stay apart. False when memory is exhausted. */
bool event_merge(struct event_merger *merger, const struct event *event, uint64_t cell);
void event_merger_free(struct event_merger *merger);
