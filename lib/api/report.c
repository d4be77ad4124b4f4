/* The functions of shardkit.h that read a report. */
#include "rules/report.h"
#include "api/findings.h"
#include "api/sized.h"
#include "output/profile_json.h"

int sk_report_ledger(const sk_report *report, size_t index, sk_ledger *ledger)
{
    if (index >= report->ledger->shards.count)
        return -1;
    const struct shard_ledger *shard = &report->ledger->shards.items[index];
    const double *time = shard->time;
    const struct loop_delay delay =
        shard->has_heartbeat ? shard->loop_delay : (struct loop_delay){ NAN, NAN, NAN, NAN };
    const sk_ledger own = {
        .shard = shard->thread->shard,
        .tid = shard->thread->tid,
        .samples = shard->samples,
        .utilization = shard->utilization,
        .load = shard->load,
        .sampled_load = shard->sampled_load,
        .work = time[STATE_WORK],
        .kernel = time[STATE_KERNEL],
        .polling = time[STATE_POLLING],
        .unknown = time[STATE_UNKNOWN],
        .waiting = time[STATE_WAITING],
        .throttled = time[STATE_THROTTLED],
        .blocked = time[STATE_BLOCKED],
        .sleeping = time[STATE_SLEEPING],
        .foreground_load = shard->foreground_load,
        .peak_load = shard->peak_load,
        .delay_p50_ms = delay.p50_ms,
        .delay_p99_ms = delay.p99_ms,
        .delay_p999_ms = delay.p999_ms,
        .delay_max_ms = delay.max_ms,
        .stalls = shard->has_heartbeat ? (int64_t)shard->stalls.count : -1,
    };
    return copy_out(ledger, &own, sizeof own);
}

int sk_report_function(const sk_report *report, size_t ledger_index, size_t index, sk_function *function)
{
    if (ledger_index >= report->ledger->shards.count)
        return -1;
    array_each (hot, &report->ledger->shards.items[ledger_index].functions)
        if ((report->shown_states >> hot->state & 1) && index-- == 0)
            return copy_out(
                function,
                &(sk_function){ .name = hot->function, .state = state_name(hot->state), .percent = hot->percent },
                sizeof *function);
    return -1;
}

int sk_report_finding(const sk_report *report, size_t index, sk_finding *finding)
{
    return copy_out_finding(&report->findings, index, finding);
}

int sk_report_stall(const sk_report *report, size_t ledger_index, size_t index, sk_stall *stall)
{
    if (ledger_index >= report->ledger->shards.count ||
        index >= report->ledger->shards.items[ledger_index].stalls.count)
        return -1;
    const struct trace *trace = report->ledger->trace;
    const struct stall *found = &report->ledger->shards.items[ledger_index].stalls.items[index];
    const sk_stall own = { .start_ns = found->start_ns,
                           .start_unix_ms = trace->origin.started_unix_ms ? trace_unix_ms(trace, found->start_ns) : 0,
                           .length_ms = found->length_ms,
                           .cause = stall_cause_name(found->cause),
                           .function = found->function,
                           .stack = found->stack,
                           .detail = found->detail,
                           .ongoing = found->ongoing,
                           .activity = found->activity ? found->activity->name : NULL };
    return copy_out(stall, &own, sizeof own);
}

int sk_report_io(const sk_report *report, size_t ledger_index, size_t index, sk_io *io)
{
    if (ledger_index >= report->ledger->shards.count || index >= report->ledger->shards.items[ledger_index].io.count)
        return -1;
    const struct io_rate *rate = &report->ledger->shards.items[ledger_index].io.items[index];
    const sk_io own = { .class_name = rate->class,
                        .mountpoint = rate->mountpoint,
                        .operations_per_second = rate->operations_per_second,
                        .bytes_per_second = rate->bytes_per_second,
                        .queue_ms = rate->queue_ms,
                        .disk_ms = rate->disk_ms,
                        .queue_length = rate->queue_length };
    return copy_out(io, &own, sizeof own);
}

int sk_report_overhead(const sk_report *report, size_t ledger_index, size_t index, sk_overhead *overhead)
{
    for (enum overhead kind = OVERHEAD_EXCEPTIONS; ledger_index < report->ledger->shards.count && kind < OVERHEAD_COUNT;
         kind++) {
        const struct overhead_share share = listed_overhead(&report->ledger->shards.items[ledger_index], kind);
        if (share.percent > 0 && index-- == 0)
            return copy_out(
                overhead,
                &(sk_overhead){ .kind = overhead_names[kind], .caller = share.caller, .percent = share.percent },
                sizeof *overhead);
    }
    return -1;
}

int sk_report_activity(const sk_report *report, size_t ledger_index, size_t index, sk_activity *activity)
{
    if (ledger_index >= report->ledger->shards.count ||
        index >= report->ledger->shards.items[ledger_index].activities.count)
        return -1;
    const struct activity_share *share = &report->ledger->shards.items[ledger_index].activities.items[index];
    const sk_activity own = { .name = share->name,
                              .percent = share->percent,
                              .background = activity_is_background(share->section) };
    return copy_out(activity, &own, sizeof own);
}

int sk_report_request(const sk_report *report, size_t index, sk_request *request)
{
    if (index >= report->ledger->requests.kinds.count)
        return -1;
    const struct request_rate *rate = &report->ledger->requests.kinds.items[index];
    const sk_request own = { .kind = rate->kind,
                             .per_second = rate->per_second,
                             .failed_percent = rate->failed_percent,
                             .p50_ms = rate->p50_ms,
                             .p99_ms = rate->p99_ms };
    return copy_out(request, &own, sizeof own);
}

int sk_report_skipped(const sk_report *report, size_t index, sk_skipped *skipped)
{
    return copy_out_skipped(&report->findings, index, skipped);
}

int sk_report_cost(const sk_report *report, sk_cost *cost)
{
    const struct own_cost *taken = &report->ledger->trace->own_cost;
    const sk_cost own = { .cpu_seconds = taken->cpu_seconds,
                          .largest_shard_percent = taken->largest_shard_percent,
                          .peak_rss_bytes = taken->peak_rss_bytes };
    return copy_out(cost, &own, sizeof own);
}

double sk_report_seconds(const sk_report *report)
{
    return window_seconds(report->window);
}

int sk_report_hottest(const sk_report *report, size_t *ledger_index)
{
    const struct shard_ledger *hottest = ledger_hottest(report->ledger, true);
    if (!hottest)
        return -1;
    *ledger_index = (size_t)(hottest - report->ledger->shards.items);
    return 0;
}

const char *sk_report_remark(const sk_report *report, size_t index)
{
    return index < report->window->remarks.count ? report->window->remarks.items[index] : NULL;
}

char *sk_report_json(const sk_report *report, sk_error *error)
{
    return json_finish(profile_json(report->ledger, &report->findings, report->shown_states), error);
}
