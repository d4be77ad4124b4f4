#include "output/profile_json.h"

#include "analysis/culprits.h"
#include "base/number.h"

#define TOP_LIMIT 100
#define STALL_LIMIT 1000

static json_t *top_json(const struct shard_ledger *shard, unsigned states)
{
    json_t *top = json_array();
    array_each (function, &shard->functions)
        if (shard->thread->profiled && json_array_size(top) < TOP_LIMIT && (states >> function->state & 1))
            json_array_append_new(top, json_pack("{so ss so so}", "function", json_text(function->function), "class",
                                                 state_name(function->state), "percent", json_figure(function->percent),
                                                 "callers", json_text(function->callers)));
    return top;
}

json_t *profile_row_json(const struct profile_row *row)
{
    json_t *object = json_object();
    json_set(object, "depth", json_integer(row->depth));
    json_set(object, "activity", json_text(row->activity));
    json_set(object, "function", json_text(row->function));
    json_set(object, "callers", json_text(row->callers));
    json_set(object, "within", json_text(row->within));
    return object;
}

json_t *profile_tree_json(const struct ledger *ledger, const struct shard_ledger *shard, unsigned states,
                          json_t *(*figure)(double))
{
    scoped(profile_tree_free) struct profile_tree tree = { 0 };
    if (states && !profile_tree_of_shard(&tree, ledger, shard, states, TREE_ROWS))
        return NULL;
    json_t *rows = json_array();
    array_each (row, &tree.rows) {
        json_t *object = profile_row_json(row);
        json_set(object, "total", figure(row->total[0]));
        json_set(object, "self", figure(row->self[0]));
        json_array_append_new(rows, object);
    }
    return rows;
}

static json_t *groups_json(const struct shard_ledger *shard)
{
    json_t *groups = json_array();
    array_each (group, &shard->groups)
        json_array_append_new(groups, json_pack("{so so so sb}", "name", json_text(group->name), "percent",
                                                json_figure(group->running), "starved", json_figure(group->starved),
                                                "background", group->background));
    return groups;
}

static json_t *kernel_json(const struct shard_ledger *shard)
{
    json_t *causes = json_array();
    array_each (share, &shard->kernel)
        if (shard->thread->profiled)
            json_array_append_new(causes,
                                  json_pack("{ss so so so so}", "cause", kernel_cause_name(share->cause), "call",
                                            json_text(share->call), "file", json_text(share->file), "caller",
                                            json_text(share->caller), "percent", json_figure(share->percent)));
    return causes;
}

static json_t *blocks_json(const struct shard_ledger *shard)
{
    json_t *blocks = json_array();
    array_each (block, &shard->blocks)
        if (shard->thread->profiled)
            json_array_append_new(
                blocks, json_pack("{so so so so so so}", "call", json_text(block->call), "file", json_text(block->file),
                                  "caller", json_text(block->caller), "stack", json_text(block->stack), "percent",
                                  json_figure(block->percent), "longest_ms",
                                  json_figure(block->longest_ms > 0 ? block->longest_ms : (double)NAN)));
    return blocks;
}

static json_t *one_series_json(const struct series *series, const struct summary *summary)
{
    const bool counts = series->metric.kind == METRIC_COUNTER;
    json_t *object = json_object();
    json_set(object, "name", json_text(series->metric.name));
    json_set(object, "labels", json_labels(series->labels));
    json_set(object, "unit", json_text(*series->metric.unit ? series->metric.unit : NULL));
    json_set(object, "per_second", json_precise(counts ? summary_rate(summary) : (double)NAN));
    json_set(object, "value", json_precise(counts ? (double)NAN : summary->last));
    return object;
}

static json_t *series_json(const struct window *window, const struct trace_thread *thread)
{
    const struct series_table *table = &window->trace->series;
    json_t *list = json_array();
    array_each (series, &table->list) {
        const enum subject subject = series->metric.subject;
        if (series->metric.listed && ((subject == SUBJECT_SHARD && series->id == thread->shard) ||
                                      (subject == SUBJECT_THREAD && series->id == thread - window->threads.items)))
            json_array_append_new(list, one_series_json(series, &window->summaries[series - table->list.items]));
    }
    return list;
}

static json_t *loop_delay_json(const struct shard_ledger *shard)
{
    const struct loop_delay *delay = &shard->loop_delay;
    return shard->has_heartbeat
               ? json_pack("{so so so so}", "p50_ms", json_figure(delay->p50_ms), "p99_ms", json_figure(delay->p99_ms),
                           "p999_ms", json_figure(delay->p999_ms), "max_ms", json_figure(delay->max_ms))
               : json_null();
}

static json_t *culprit_json(const struct culprit *culprit)
{
    return culprit->name ? json_pack("{so so}", "name", json_text(culprit->name), "pid", json_from(culprit->pid, 1))
                         : json_null();
}

static json_t *stalls_json(const struct ledger *ledger, const struct shard_ledger *shard)
{
    scoped_array stall_list stalls = { 0 };
    if (!shard->has_heartbeat || !longest_stalls(shard, STALL_LIMIT, &stalls))
        return json_null();
    json_t *list = json_array();
    for (size_t i = 0; i < stalls.count; i++) {
        const struct stall *stall = stalls.items[i];
        json_t *object = json_object();
        json_set(object, "start_ms",
                 json_figure((double)(int64_t)(stall->start_ns - ledger->trace->origin.started_monotonic_ns) / 1e6));
        json_set(object, "length_ms", json_figure(stall->length_ms));
        json_set(object, "running_ms", json_figure(stall->running_ms));
        json_set(object, "blocked_ms", json_figure(stall->blocked_ms));
        json_set(object, "waiting_ms", json_figure(stall->waiting_ms));
        json_set(object, "throttled_ms", json_figure(stall->throttled_ms));
        json_set(object, "ongoing", json_boolean(stall->ongoing));
        json_set(object, "cause", json_text(stall_cause_name(stall->cause)));
        json_set(object, "function", json_text(stall->function));
        json_set(object, "stack", json_text(stall->stack));
        json_set(object, "detail", json_text(stall->detail));
        json_set(object, "activity", json_text(stall->activity ? stall->activity->name : NULL));
        json_set(object, "kernel_stack", json_text(stall->kernel_stack));
        json_set(object, "holdup", json_text(holdup_name(stall->holdup)));
        json_set(object, "culprit", culprit_json(&stall->culprit));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *overheads_json(const struct shard_ledger *shard)
{
    if (!shard->thread->profiled || !shard->thread->sampled)
        return json_null();
    json_t *list = json_array();
    for (enum overhead kind = OVERHEAD_EXCEPTIONS; kind < OVERHEAD_COUNT; kind++) {
        const struct overhead_share share = listed_overhead(shard, kind);
        if (share.percent > 0)
            json_array_append_new(list, json_pack("{ss so so}", "kind", overhead_names[kind], "percent",
                                                  json_figure(share.percent), "caller", json_text(share.caller)));
    }
    return list;
}

static json_t *activities_json(const struct shard_ledger *shard)
{
    if (!shard->thread->profiled || !shard->thread->sampled || isnan(shard->time[STATE_WORK]))
        return json_null();
    json_t *list = json_array();
    array_each (share, &shard->activities)
        json_array_append_new(list, json_pack("{so so sb}", "name", json_text(share->name), "percent",
                                              json_figure(share->percent), "background",
                                              activity_is_background(share->section)));
    return list;
}

static json_t *connections_json(const struct connections *connections)
{
    if (connections->lack)
        return json_null();
    json_t *object = json_object();
    json_set(object, "count", json_figure(connections->count));
    json_set(object, "new_per_second", json_figure(connections->accepted_per_second));
    json_set(object, "unread_percent", json_figure(connections->unread_percent));
    json_set(object, "lost_percent",
             json_figure(fmin(100, or_zero(percent_of(connections->lost, connections->segments)))));
    return object;
}

static json_t *io_json(const struct window *window, const struct shard_ledger *shard)
{
    if (!window->counts_io)
        return json_null();
    json_t *list = json_array();
    array_each (rate, &shard->io)
        json_array_append_new(list, json_io_rate(rate));
    return list;
}

static json_t *shard_json(const struct ledger *ledger, const struct shard_ledger *shard, unsigned states)
{
    const struct trace_thread *thread = shard->thread;
    json_t *object = json_object();
    json_set(object, "shard", json_from(thread->shard, 0));
    json_set(object, "name", json_text(thread->name));
    json_set(object, "pid", json_from(thread->pid, 1));
    json_set(object, "tid", json_from(thread->tid, 1));
    json_set(object, "cpus", json_cpus(thread->cpus));
    json_set(object, "samples", json_from(thread->profiled && thread->sampled ? (int64_t)shard->samples : -1, 0));
    json_set(object, "utilization", json_figure(shard->utilization));
    json_set(object, "load", json_figure(shard->load));
    json_set(object, "load_source", json_text(load_source_name(shard->load_source)));
    json_set(object, "sampled_load", json_figure(shard->sampled_load));
    json_set(object, "time", thread->profiled && !ledger->trace->event ? json_states(shard->time) : json_null());
    json_set(object, "tree", profile_tree_json(ledger, shard, states, json_figure));
    json_set(object, "top", top_json(shard, states));
    json_set(object, "groups", groups_json(shard));
    json_set(object, "steal", json_figure(shard->steal));
    json_set(object, "kernel", kernel_json(shard));
    json_set(object, "blocks", blocks_json(shard));
    json_set(object, "method", json_text(method_name(shard->method)));
    json_set(object, "threads", json_from(thread->members, 1));
    json_set(object, "foreground_load", json_figure(shard->foreground_load));
    json_set(object, "loop_overhead",
             json_figure(shard->thread->profiled && shard->samples ? shard->loop_overhead : (double)NAN));
    json_set(object, "peak_load", json_figure(shard->peak_load));
    json_set(object, "loop_delay", loop_delay_json(shard));
    json_set(object, "stalls", stalls_json(ledger, shard));
    json_set(object, "series", series_json(ledger->window, thread));
    json_set(object, "overheads", overheads_json(shard));
    json_set(object, "io", io_json(ledger->window, shard));
    json_set(object, "activities", activities_json(shard));
    return object;
}

static json_t *others_json(const struct ledger *ledger)
{
    json_t *others = json_array();
    array_each (other, &ledger->others)
        json_array_append_new(others,
                              json_pack("{si so so so}", "cpu", other->cpu, "name", json_text(other->tasks.name), "pid",
                                        json_from(other->tasks.pid, 1), "percent", json_figure(other->tasks.percent)));
    return others;
}

static json_t *unnamed_json(const struct ledger *ledger)
{
    json_t *modules = json_array();
    array_each (share, &ledger->unnamed_modules)
        json_array_append_new(modules, json_pack("{so so so}", "path", json_text(share->module->path), "build_id",
                                                 json_text(*share->module->build_id ? share->module->build_id : NULL),
                                                 "percent", json_figure(share->percent)));
    return modules;
}

static json_t *own_cost_json(const struct ledger *ledger)
{
    const struct own_cost *cost = &ledger->trace->own_cost;
    json_t *object = json_object();
    json_set(object, "cpu_seconds", json_precise(cost->cpu_seconds));
    json_set(object, "peak_rss_bytes", json_from((int64_t)cost->peak_rss_bytes, 1));
    json_set(object, "largest_shard_percent", json_figure(cost->largest_shard_percent));
    json_set(object, "stalls", json_from(ledger->trace->least_stall_ns ? (int64_t)ledger->own_stalls : -1, 0));
    return object;
}

static json_t *origin_json(const struct trace *trace)
{
    const struct origin *origin = &trace->origin;
    json_t *object = json_object();
    json_set(object, "host", json_text(origin->host));
    json_set(object, "kernel", json_text(origin->kernel));
    json_set(object, "backend", json_text(origin->backend));
    json_set(object, "stall_source",
             json_text(!trace->least_stall_ns      ? NULL
                       : trace_has_switches(trace) ? "bpf"
                                                   : "reader"));
    json_set(object, "least_stall_ms", json_figure(trace->least_stall_ns ? (double)trace->least_stall_ns / 1e6 : NAN));
    json_set(object, "started_unix_ms", json_from((int64_t)origin->started_unix_ms, 1));
    json_set(object, "started_monotonic_ns", json_from((int64_t)origin->started_monotonic_ns, 1));
    return object;
}

static json_t *quality_json(const struct ledger *ledger)
{
    json_t *object = json_object();
    json_set(object, "lost", json_figure(ledger->lost));
    json_set(object, "truncated", json_figure(ledger->truncated));
    json_set(object, "unnamed", json_figure(ledger->unnamed));
    return object;
}

json_t *profile_json(const struct ledger *ledger, const struct findings *findings, unsigned states)
{
    const struct trace *trace = ledger->trace;
    const double seconds = window_ns(ledger->window) / 1e9;
    json_t *profiled = json_array();
    json_t *shards = json_array();
    array_each (shard, &ledger->shards) {
        json_array_append_new(shards, shard_json(ledger, shard, states));
        if (shard->thread->profiled && shard->thread->shard >= 0)
            json_array_append_new(profiled, json_integer(shard->thread->shard));
    }
    json_t *document = json_document();
    json_set(document, "pid", json_from(trace->pid, 1));
    json_set(document, "ns_pid", json_from(trace->ns_pid, 1));
    json_set(document, "name", json_text(*trace->name ? trace->name : NULL));
    json_set(document, "runtime", json_text(ledger->runtime ? ledger->runtime->name : NULL));
    json_set(document, "seconds", json_figure(seconds > 0 && !ledger->trace->is_instant ? seconds : (double)NAN));
    json_set(document, "frequency", json_from(trace->frequency_hz, 1));
    json_set(document, "metrics", json_text(ledger->window->endpoint));
    json_set(document, "profiled", profiled);
    json_set(document, "method", json_text(method_name(ledger->method)));
    json_set(document, "time_basis", json_text(window_is_timed(ledger->window) ? "wall" : "samples"));
    json_set(document, "requests", json_requests(&ledger->requests));
    json_set(document, "connections", connections_json(&ledger->connections));
    json_set(document, "shards", shards);
    json_set(document, "others", others_json(ledger));
    json_set(document, "findings", json_findings(findings));
    json_set(document, "quality", quality_json(ledger));
    json_set(document, "remarks", json_strings(&ledger->window->remarks));
    json_set(document, "samples", json_integer((json_int_t)ledger->samples));
    json_set(document, "weighted", json_boolean(ledger->sample_weight > 1));
    json_set(document, "event", json_text(trace->event));
    json_set(document, "period", json_from((int64_t)trace->period, 1));
    json_set(document, "incomplete", json_boolean(trace->incomplete));
    json_set(document, "unnamed_modules", unnamed_json(ledger));
    json_set(document, "own_cost", own_cost_json(ledger));
    json_set(document, "origin", origin_json(trace));
    json_set_outcomes(document, findings);
    return document;
}
