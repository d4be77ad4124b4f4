#include "format/profile_json.h"

#include "base/clock.h"
#include "base/number.h"

#define TOP_LIMIT 100

static json_t *time_json(const struct ledger *ledger, const struct shard_ledger *shard)
{
    if (!shard->thread->profiled || ledger->observation->event)
        return json_null();
    json_t *time = json_object();
    for (enum state state = 0; state < STATE_COUNT; state++)
        json_object_set_new(time, state_name(state), json_figure(shard->time[state]));
    return time;
}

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

static json_t *shard_json(const struct ledger *ledger, const struct shard_ledger *shard, unsigned states)
{
    const struct observed_thread *thread = shard->thread;
    return json_pack("{so so so so so so so so so so so so so so so so ss so}", "shard", json_from(thread->shard, 0),
                     "name", json_text(thread->name), "pid", json_from(thread->pid, 1), "tid",
                     json_from(thread->tid, 1), "cpus", json_cpus(thread->cpus), "samples",
                     json_from(thread->profiled && thread->sampled ? (int64_t)shard->samples : -1, 0), "utilization",
                     json_figure(shard->utilization), "load", json_figure(shard->load), "load_source",
                     json_text(load_source_name(shard->load_source)), "sampled_load", json_figure(shard->sampled_load),
                     "time", time_json(ledger, shard), "top", top_json(shard, states), "groups", groups_json(shard),
                     "steal", json_figure(shard->steal), "kernel", kernel_json(shard), "blocks", blocks_json(shard),
                     "method", method_name(shard->method), "threads", json_from(thread->members, 1));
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

static json_t *own_cost_json(const struct own_cost *cost)
{
    json_t *object = json_object();
    json_object_set_new(object, "cpu_seconds",
                        isnan(cost->cpu_seconds) ? json_null() : json_real(round(cost->cpu_seconds * 1e4) / 1e4));
    json_object_set_new(object, "peak_rss_bytes", json_from((int64_t)cost->peak_rss_bytes, 1));
    json_object_set_new(object, "largest_shard_percent", json_figure(cost->largest_shard_percent));
    return object;
}

json_t *profile_json(const struct ledger *ledger, const struct findings *findings, unsigned states)
{
    const struct observation *observation = ledger->observation;
    const bool timed = observation_is_timed(observation);
    json_t *profiled = json_array();
    json_t *shards = json_array();
    array_each (shard, &ledger->shards) {
        json_array_append_new(shards, shard_json(ledger, shard, states));
        if (shard->thread->profiled && shard->thread->shard >= 0)
            json_array_append_new(profiled, json_integer(shard->thread->shard));
    }
    return json_pack("{si so so so so so so so so ss ss so so so s{so so so} so sI so so sb so so}", "schema",
                     JSON_SCHEMA, "pid", json_from(observation->pid, 1), "ns_pid", json_from(observation->ns_pid, 1),
                     "name", json_text(*observation->name ? observation->name : NULL), "runtime",
                     json_text(ledger->runtime ? ledger->runtime->name : NULL), "seconds",
                     json_figure(observation->end_ns > observation->start_ns
                                     ? seconds_of(observation->end_ns - observation->start_ns)
                                     : (double)NAN),
                     "frequency", json_from(observation->frequency_hz, 1), "metrics", json_text(observation->endpoint),
                     "profiled", profiled, "method", method_name(ledger->method), "time_basis",
                     timed ? "wall" : "samples", "shards", shards, "others", others_json(ledger), "findings",
                     json_findings(findings), "quality", "lost", json_figure(ledger->lost), "truncated",
                     json_figure(ledger->truncated), "unnamed", json_figure(ledger->unnamed), "remarks",
                     json_strings(&observation->remarks), "samples", (json_int_t)ledger->samples, "event",
                     json_text(observation->event), "period", json_from((int64_t)observation->period, 1), "incomplete",
                     observation->incomplete, "unnamed_modules", unnamed_json(ledger), "own_cost",
                     own_cost_json(&observation->own_cost));
}
