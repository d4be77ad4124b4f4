/* What in the kernel holds a shard up, or is held up by it, in plain words. */
#include "rules/wording.h"

#include "analysis/culprits.h"
#include "base/number.h"

/* A worker that waits this much of the time, and this long each time, is what the disk requests wait for. */
#define STARVED_WORKER_PERCENT 25.0
#define STARVED_WORKER_MS 2.0

static const char *describe_culprit(struct rule_context *context, const struct culprit *culprit)
{
    return !culprit->pid ? culprit->name
           : culprit->pid == context->shard->thread->pid
               ? finding_printf(context, "its own process's thread %s", culprit->name)
               : finding_printf(context, "%s (pid %d)", culprit->name, culprit->pid);
}

static const char *tell_mmap_lock(struct rule_context *context, const struct culprit *culprit, const char *who,
                                  const char **advice)
{
    const int32_t pid = context->shard->thread->pid;
    if (!who) {
        *advice = finding_printf(context, "look for a monitor that reads /proc/%d/smaps, and stop that", pid);
        return "It waits for the lock on its memory map, mmap_lock.";
    }
    if (culprit->pid != pid)
        *advice = finding_printf(context, "stop %s from reading this process's smaps, numa_maps and memory", who);
    return finding_printf(context, "It waits for the lock on its memory map, mmap_lock, which %s holds%s.", who,
                          culprit->reads_maps ? " to read that map in /proc" : "");
}

static const char *tell(struct rule_context *context, const struct stall *stall, const char **advice)
{
    const char *who = stall->culprit.name ? describe_culprit(context, &stall->culprit) : NULL;
    switch (stall->holdup) {
    case HOLDUP_MMAP_LOCK:
        return tell_mmap_lock(context, &stall->culprit, who, advice);
    case HOLDUP_HUGE_PAGES:
        *advice =
            "echo defer >/sys/kernel/mm/transparent_hugepage/defrag; if it goes on, have the program fault in its "
            "memory at the start, or write never to 'enabled' there";
        return stall->cause == STALL_BLOCKED && who
                   ? finding_printf(context, "It waits for %s, which gathers huge pages.", who)
                   : "The kernel clears or compacts huge pages for it.";
    case HOLDUP_XFS:
        *advice = "find what else uses these files or freezes that file system, such as a backup; else see whether its "
                  "disk is slow, with iostat -x 1";
        return who ? finding_printf(context, "It waits in XFS, until %s lets it go on.", who)
                   : "It waits in XFS, for a lock, the journal or the disk.";
    case HOLDUP_READER:
        *advice = who ? finding_printf(context, "mend the reader, %s: see what holds it up, such as a full disk", who)
                      : "mend whatever reads its log: see what holds that up, such as a full disk";
        return who ? finding_printf(context, "What it writes is not read in time by %s.", who)
                   : "What it writes is not read in time.";
    default:
        return finding_printf(context, "It is woken by %s.", who);
    }
}

void name_culprit(struct rule_context *context, struct finding *finding, const struct stall *stall)
{
    if (!stall->holdup && !stall->culprit.name)
        return;
    finding->message = finding_printf(context, "%s %s", finding->message, tell(context, stall, &finding->advice));
    finding_add_text(finding, "holdup", holdup_name(stall->holdup));
    finding_add_text(finding, "culprit", stall->culprit.name);
    finding_add_number(finding, "culprit_pid", stall->culprit.pid ? (double)stall->culprit.pid : (double)NAN);
    finding_add_text(finding, "kernel_stack", stall->kernel_stack);
}

static const char *check_starved_worker(struct rule_context *context)
{
    const struct window *window = context->ledger->window;
    const struct series *worst = NULL;
    double worst_ns = 0;
    double wait_ns = 0;
    double waits = 0;
    series_each_of (series, &window->trace->series, context->shard->thread - window->threads.items) {
        if (!series_is(series, THREAD_WORKER_WAIT))
            continue;
        const double own_ns = or_zero(window_summary(window, THREAD_WORKER_WAIT, series->id, series->labels)->rise);
        wait_ns += own_ns;
        waits += or_zero(window_summary(window, THREAD_WORKER_WAITS, series->id, series->labels)->rise);
        worst = own_ns > worst_ns ? series : worst;
        worst_ns = fmax(worst_ns, own_ns);
    }
    const double percent = fmin(100, percent_of(wait_ns, window_ns(window)));
    if (!worst || !(percent >= STARVED_WORKER_PERCENT && waits > 0 && wait_ns / waits >= STARVED_WORKER_MS * 1e6))
        return NULL;
    const double pid = window_summary(window, THREAD_WORKER, worst->id, worst->labels)->last;
    const struct culprit worker = { .name = series_label(worst, "name"),
                                    .pid = pid > 0 && pid < INT32_MAX ? (int32_t)pid : 0 };
    struct finding *finding = finding_add(
        context, SK_WARNING,
        finding_printf(context,
                       "%s starves the kernel's I/O worker %s, which completes its disk writes. That waits for the "
                       "shard's CPU %.0f%% of the time, %s at once.",
                       context->label, describe_culprit(context, &worker), percent,
                       duration_text(context, wait_ns / waits / 1e6)),
        finding_printf(context,
                       "take any real-time priority or negative nice from the shards: chrt -p %d shows it; else lower "
                       "the scheduler's base_slice_ns or wakeup_granularity_ns",
                       context->shard->thread->tid));
    finding_add_number(finding, "waiting", percent);
    finding_add_number(finding, "mean_ms", wait_ns / waits / 1e6);
    finding_add_text(finding, "culprit", worker.name);
    finding_add_number(finding, "culprit_pid", worker.pid ? (double)worker.pid : (double)NAN);
    return NULL;
}

const struct rule starved_worker_rule = { .id = "starved-worker",
                                          .harm = HARM_IN_LATENCY,
                                          .scope = SCOPE_SHARD,
                                          .check = check_starved_worker,
                                          .unlisted = true };
