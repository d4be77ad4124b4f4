#include "trace/event.h"

#include "base/intern.h"
#include "base/number.h"

static bool is_alike(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && a->thread == b->thread && a->stack == b->stack && a->cpu == b->cpu &&
           a->call == b->call && a->file == b->file && a->state == b->state;
}

bool event_merge(struct event_merger *merger, const struct event *event, uint64_t cell)
{
    const uint64_t parts[] = { key_of_pair(event->thread, event->stack), key_of_pair((uint32_t)event->cpu, event->kind),
                               (uintptr_t)event->call, (uintptr_t)event->file, cell };
    uint64_t key = hash_bytes(parts, sizeof parts);
    for (uint32_t index; (index = map_get(&merger->by_key, key)) != NO_INDEX; key++) {
        struct event *known = &merger->events.items[index];
        if (!is_alike(known, event))
            continue;
        known->start_ns = least_of(known->start_ns, event->start_ns);
        known->end_ns = most_of(known->end_ns, event->end_ns);
        known->longest_ns = most_of(known->longest_ns, event->longest_ns);
        known->count += event->count;
        return true;
    }
    return array_add(&merger->events, *event) && map_put(&merger->by_key, key, merger->events.count - 1);
}

void event_merger_free(struct event_merger *merger)
{
    array_free(&merger->events);
    map_free(&merger->by_key);
}
