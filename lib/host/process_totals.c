#include "host/process_totals.h"

#include <math.h>

struct process_total total_of(int32_t pid, const struct task_stat *stat, unsigned scope)
{
    const uint64_t own[TOTAL_COUNT] = { stat->user_ticks, stat->system_ticks, stat->minor_faults, stat->major_faults };
    const uint64_t reaped[TOTAL_COUNT] = { stat->reaped_user_ticks, stat->reaped_system_ticks,
                                           stat->reaped_minor_faults, stat->reaped_major_faults };
    struct process_total total = { .pid = pid, .parent = stat->parent, .start_ticks = stat->start_ticks };
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        total.values[i] = (scope & TOTAL_OWN ? own[i] : 0) + (scope & TOTAL_REAPED ? reaped[i] : 0);
    return total;
}

static const struct process_total *same_process(const process_total_array *totals, const struct process_total *process)
{
    const struct process_total *found = array_find_id(totals, process->pid);
    return found && found->start_ticks == process->start_ticks ? found : NULL;
}

/* The nearest ancestor that is still there, or NULL. */
static const struct process_total *heir_of(const process_total_array *before, const process_total_array *after,
                                           const struct process_total *gone)
{
    for (size_t steps = 0; gone && steps < before->count; steps++) {
        gone = array_find_id(before, gone->parent);
        if (gone && same_process(after, gone))
            return same_process(after, gone);
    }
    return NULL;
}

void totals_between(const process_total_array *before, const process_total_array *after, double rises[TOTAL_COUNT])
{
    scoped_free double *own_rises = calloc(after->count + 1, sizeof *own_rises);
    for (size_t i = 0; i < TOTAL_COUNT; i++) {
        rises[i] = own_rises ? 0 : (double)NAN;
        if (!own_rises)
            continue;
        array_each (late, after) {
            const struct process_total *early = same_process(before, late);
            own_rises[late - after->items] = (double)late->values[i] - (early ? (double)early->values[i] : 0);
        }
        /* What it had used before the interval comes with it, unless the heir ignores its children's ends. */
        array_each (early, before) {
            const struct process_total *heir = same_process(after, early) ? NULL : heir_of(before, after, early);
            if (heir && own_rises[heir - after->items] >= (double)early->values[i])
                own_rises[heir - after->items] -= (double)early->values[i];
        }
        for (size_t process = 0; process < after->count; process++)
            rises[i] += fmax(own_rises[process], 0);
    }
}
