#include "host/successor.h"

#include "base/clock.h"
#include "base/intern.h"
#include "host/task.h"

/* An exit is noticed up to this late. */
#define NOTICE_TICKS (3 * NS_PER_SECOND / NS_PER_TICK)
/* In an upgrade without downtime, the successor starts up to this much before the other ends. */
#define OVERLAP_TICKS (60 * NS_PER_SECOND / NS_PER_TICK)
#define LISTING_TICKS (240 * NS_PER_SECOND / NS_PER_TICK)
#define OTHERS_LIMIT 4096

static struct instance instance_of(const sk_target *target)
{
    const char *words = text_string(&target->arguments);
    const size_t name_length = strlen(words);
    return (struct instance){ target->pid, target->start_ticks,
                              hash_bytes(words + name_length, target->arguments.length - name_length) };
}

static bool is_same(struct instance a, struct instance b)
{
    return a.pid == b.pid && a.start_ticks == b.start_ticks;
}

static bool is_running(const struct host *host, struct instance instance)
{
    struct task_stat stat;
    return process_read_stat(host, instance.pid, &stat) && stat.start_ticks == instance.start_ticks &&
           stat.state != 'Z';
}

static bool is_other(const struct lineage *lineage, struct instance instance)
{
    return array_find(other, &lineage->others, is_same(*other, instance));
}

static void add_other(struct lineage *lineage, struct instance instance)
{
    if (!is_same(instance, lineage->followed) && !is_other(lineage, instance) && lineage->others.count < OTHERS_LIMIT)
        (void)array_add(&lineage->others, instance);
}

void lineage_follow(struct lineage *lineage, const sk_target *target)
{
    lineage->seen_ticks = clock_read_ns(CLOCK_BOOTTIME) / NS_PER_TICK;
    if (is_same(lineage->followed, instance_of(target)) &&
        (lineage->seen_ticks < lineage->listed_ticks + LISTING_TICKS || !is_running(target->host, lineage->followed)))
        return;
    const bool is_new = !is_same(lineage->followed, instance_of(target));
    lineage->followed = instance_of(target);
    lineage->listed_ticks = lineage->seen_ticks;
    lineage->others.count = 0;
    scoped(sk_targets_free_scoped) sk_targets *namesakes =
        targets_find(&(sk_find_options){ .size = sizeof(sk_find_options), .name = target->name }, NULL, NULL);
    if (namesakes)
        array_each (namesake, &namesakes->found)
            if (is_new || (*namesake)->start_ticks + OVERLAP_TICKS < lineage->seen_ticks)
                add_other(lineage, instance_of(*namesake));
}

/* Where another instance has ended too, a newcomer may be that one's successor. Then only the arguments tell. */
static bool may_succeed(const struct lineage *lineage, const struct host *host, struct instance newcomer)
{
    const bool is_alike = newcomer.arguments == lineage->followed.arguments;
    array_each (other, &lineage->others)
        if (!is_running(host, *other) && (!is_alike || other->arguments == newcomer.arguments))
            return false;
    return !is_other(lineage, newcomer) &&
           newcomer.start_ticks + (is_alike ? OVERLAP_TICKS : NOTICE_TICKS) >= lineage->seen_ticks;
}

const sk_target *lineage_choose(struct lineage *lineage, const sk_targets *targets)
{
    const sk_target *chosen = NULL;
    size_t count = 0;
    array_each (target, &targets->found) {
        if (is_same(lineage->followed, instance_of(*target)))
            return *target;
        if (!lineage->followed.pid || may_succeed(lineage, targets->host, instance_of(*target))) {
            chosen = *target;
            count++;
        } else if ((*target)->start_ticks + NOTICE_TICKS < lineage->seen_ticks) {
            add_other(lineage, instance_of(*target));
        }
    }
    return count == 1 ? chosen : NULL;
}
