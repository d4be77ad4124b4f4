#include "recording/schema.h"

// clang-format off
#define NAMED(type, key, member, kind, detail) { key, kind, offsetof(struct type, member), sizeof(((struct type *)0)->member), detail }
#define FIELD(type, member, kind) NAMED(type, #member, member, kind, NULL)
#define WITH(type, member, kind, detail) NAMED(type, #member, member, kind, detail)

/* These spellings are part of the format. */
static const char *const roles[] = { [ROLE_SHARD] = "shard", [ROLE_HELPER] = "helper", [ROLE_PLAIN] = "plain", NULL };
static const char *const purposes[] = { [PURPOSE_UNKNOWN] = "unknown", [PURPOSE_WORK] = "work", [PURPOSE_POLLING] = "polling", NULL };
static const char *const subjects[] = { [SUBJECT_PROCESS] = "process", [SUBJECT_THREAD] = "thread", [SUBJECT_SHARD] = "shard",
                                        [SUBJECT_CPU] = "cpu", [SUBJECT_CGROUP] = "cgroup", NULL };
static const char *const metric_kinds[] = { [METRIC_COUNTER] = "counter", [METRIC_GAUGE] = "gauge", NULL };
const char *const event_kind_names[EVENT_KIND_COUNT] = { [EVENT_SAMPLE] = "sample", [EVENT_LOOK] = "look", [EVENT_SLEEP] = "sleep",
                                                         [EVENT_CPU_TASK] = "cpu_task", [EVENT_STALL] = "stall",
                                                         [EVENT_STALL_STACK] = "stall_stack", [EVENT_STALL_SLEEP] = "stall_sleep",
                                                         [EVENT_STALL_WAKER] = "stall_waker" };
static const char *const stall_states[] = { [STALL_RAN] = "ran", [STALL_SLEPT] = "slept", [STALL_WAITED] = "waited", [STALL_OURS] = "ours",
                                            [STALL_UNSEEN] = "unseen", NULL };

static const struct field origin_fields[] = {
    FIELD(origin, host, FIELD_STRING), FIELD(origin, kernel, FIELD_STRING), FIELD(origin, backend, FIELD_STRING),
    FIELD(origin, boot_id, FIELD_STRING), FIELD(origin, started_unix_ms, FIELD_UINT64),
    FIELD(origin, started_monotonic_ns, FIELD_UINT64), FIELD(origin, stall_source, FIELD_STRING), { 0 },
};

static const struct field cost_fields[] = {
    FIELD(own_cost, cpu_seconds, FIELD_DOUBLE), FIELD(own_cost, peak_rss_bytes, FIELD_UINT64),
    FIELD(own_cost, largest_shard_percent, FIELD_DOUBLE), FIELD(own_cost, seconds, FIELD_DOUBLE), { 0 },
};

const struct field trace_fields[] = {
    WITH(trace, origin, FIELD_STRUCT, origin_fields), FIELD(trace, pid, FIELD_INT32), FIELD(trace, ns_pid, FIELD_INT32),
    FIELD(trace, name, FIELD_STRING), FIELD(trace, counts_only, FIELD_BOOL), FIELD(trace, whole_tree, FIELD_BOOL),
    FIELD(trace, incomplete, FIELD_BOOL), FIELD(trace, event, FIELD_STRING), FIELD(trace, period, FIELD_UINT64),
    FIELD(trace, frequency_hz, FIELD_UINT32), FIELD(trace, stack_bytes, FIELD_UINT32), FIELD(trace, kernel_hidden, FIELD_BOOL),
    WITH(trace, own_cost, FIELD_STRUCT, cost_fields), FIELD(trace, endpoint, FIELD_STRING),
    FIELD(trace, watched_cpus, FIELD_CPUS), FIELD(trace, least_stall_ns, FIELD_UINT64), FIELD(trace, no_heartbeat, FIELD_STRING), { 0 },
};

const struct field thread_fields[] = {
    FIELD(trace_thread, pid, FIELD_INT32), FIELD(trace_thread, tid, FIELD_INT32), FIELD(trace_thread, shard, FIELD_INT32),
    WITH(trace_thread, role, FIELD_ENUM, roles), FIELD(trace_thread, name, FIELD_STRING), FIELD(trace_thread, cpus, FIELD_CPUS),
    FIELD(trace_thread, sampled, FIELD_BOOL), FIELD(trace_thread, profiled, FIELD_BOOL),
    FIELD(trace_thread, members, FIELD_UINT32), { 0 },
};

const struct field task_fields[] = {
    FIELD(cpu_task, pid, FIELD_INT32), FIELD(cpu_task, tid, FIELD_INT32), FIELD(cpu_task, name, FIELD_STRING),
    FIELD(cpu_task, ours, FIELD_BOOL), { 0 },
};

const struct field series_fields[] = {
    NAMED(series, "name", metric.name, FIELD_STRING, NULL), NAMED(series, "unit", metric.unit, FIELD_STRING, NULL),
    NAMED(series, "kind", metric.kind, FIELD_ENUM, metric_kinds), NAMED(series, "subject", metric.subject, FIELD_ENUM, subjects),
    NAMED(series, "sparse", metric.sparse, FIELD_BOOL, NULL), NAMED(series, "listed", metric.listed, FIELD_BOOL, NULL),
    FIELD(series, id, FIELD_INT32), FIELD(series, labels, FIELD_LABELS),
    NAMED(series, "base_ns", base.time_ns, FIELD_UINT64, NULL), NAMED(series, "base", base.value, FIELD_DOUBLE, NULL), { 0 },
};

const struct field segment_fields[] = { FIELD(segment, start_ns, FIELD_UINT64), FIELD(segment, end_ns, FIELD_UINT64), { 0 } };

const struct field point_fields[] = {
    FIELD(point, series, FIELD_UINT32), NAMED(point, "step_ns", time_ns, FIELD_TIME_NS, NULL), FIELD(point, value, FIELD_DOUBLE), { 0 },
};

const struct field event_fields[] = {
    NAMED(event, "step_us", start_ns, FIELD_TIME_US, NULL), NAMED(event, "length_us", end_ns, FIELD_TIME_US, NULL),
    FIELD(event, count, FIELD_UINT64), FIELD(event, thread, FIELD_UINT32), FIELD(event, stack, FIELD_UINT32),
    FIELD(event, cpu, FIELD_INT32), FIELD(event, call, FIELD_STRING), FIELD(event, file, FIELD_STRING),
    FIELD(event, longest_ns, FIELD_UINT64), WITH(event, state, FIELD_ENUM, stall_states), FIELD(event, ongoing, FIELD_BOOL),
    FIELD(event, ran_percent, FIELD_PERCENT), FIELD(event, slept_percent, FIELD_PERCENT), FIELD(event, waited_percent, FIELD_PERCENT),
    FIELD(event, throttled_percent, FIELD_PERCENT), FIELD(event, pid, FIELD_INT32), { 0 },
};

const struct field module_fields[] = {
    FIELD(module_info, path, FIELD_STRING),
    FIELD(module_info, build_id, FIELD_STRING),
    FIELD(module_info, kernel, FIELD_BOOL),
    { 0 },
};

const struct field frame_rule_fields[] = {
    FIELD(frame_rule, pattern, FIELD_STRING),
    WITH(frame_rule, purpose, FIELD_ENUM, purposes),
    FIELD(frame_rule, origin, FIELD_STRING), FIELD(frame_rule, is_fallback, FIELD_BOOL),
    { 0 },
};

const struct field section_fields[] = {
    WITH(section, kind, FIELD_ENUM, section_kind_names), FIELD(section, name, FIELD_STRING), FIELD(section, cause, FIELD_STRING),
    FIELD(section, origin, FIELD_STRING), { 0 },
};

const struct field runtime_fields[] = {
    FIELD(runtime, name, FIELD_STRING),
    WITH(runtime, polling_mode, FIELD_ENUM, polling_mode_names),
    FIELD(runtime, unmatched_is_work, FIELD_BOOL), FIELD(runtime, debug_package, FIELD_STRING),
    FIELD(runtime, partition_advice, FIELD_STRING), FIELD(runtime, client_advice, FIELD_STRING),
    FIELD(runtime, queue_advice, FIELD_STRING), FIELD(runtime, shard_advice, FIELD_STRING),
    FIELD(runtime, total_omits_sleep, FIELD_BOOL),
    { 0 },
};
// clang-format on
