#include "import/fields.h"

// clang-format off
#define NAMED(type, key, member, kind, detail) { key, kind, offsetof(struct type, member), sizeof(((struct type *)0)->member), detail }
#define FIELD(type, member, kind) NAMED(type, #member, member, kind, NULL)
#define WITH(type, member, kind, detail) NAMED(type, #member, member, kind, detail)

/* These spellings are part of the format. */
static const char *const roles[] = { [ROLE_SHARD] = "shard", [ROLE_HELPER] = "helper", [ROLE_PLAIN] = "plain", NULL };
static const char *const purposes[] = { [PURPOSE_UNKNOWN] = "unknown", [PURPOSE_WORK] = "work", [PURPOSE_POLLING] = "polling", NULL };
static const char *const outcomes[] = { [SCRAPE_NONE] = "none", [SCRAPE_READ] = "read", [SCRAPE_HUNG] = "hung", [SCRAPE_FAILED] = "failed", NULL };
static const char *const metrics[METRIC_COUNT + 1] = {
    [METRIC_UTILIZATION] = "utilization", [METRIC_BUSY] = "busy", [METRIC_TASKS] = "tasks",
    [METRIC_GROUP_RUNTIME] = "group_runtime", [METRIC_GROUP_STARVED] = "group_starved",
    [METRIC_GROUP_OVERRUN] = "group_overrun", [METRIC_STALL_REPORTS] = "stall_reports", [METRIC_TOTAL] = "total",
};

static const struct field quota_fields[] = {
    FIELD(observed_quota, known, FIELD_BOOL),
    FIELD(observed_quota, cgroup, FIELD_STRING),
    FIELD(observed_quota, cpus, FIELD_DOUBLE),
    FIELD(observed_quota, throttled_ns, FIELD_UINT64),
    FIELD(observed_quota, others_wait_ns, FIELD_UINT64),
    { 0 },
};

static const struct field scrape_fields[] = {
    WITH(readings, outcome, FIELD_ENUM, outcomes),
    FIELD(readings, time_ns, FIELD_UINT64),
    FIELD(readings, took_ns, FIELD_UINT64),
    { 0 },
};

static const struct field cost_fields[] = {
    FIELD(own_cost, cpu_seconds, FIELD_DOUBLE),
    FIELD(own_cost, peak_rss_bytes, FIELD_UINT64),
    FIELD(own_cost, largest_shard_percent, FIELD_DOUBLE),
    { 0 },
};

const struct field window_fields[] = {
    FIELD(observation, pid, FIELD_INT32),
    FIELD(observation, ns_pid, FIELD_INT32),
    FIELD(observation, name, FIELD_STRING),
    FIELD(observation, start_ns, FIELD_UINT64),
    FIELD(observation, end_ns, FIELD_UINT64),
    FIELD(observation, unix_time, FIELD_UINT64),
    FIELD(observation, counts_only, FIELD_BOOL),
    FIELD(observation, whole_tree, FIELD_BOOL),
    FIELD(observation, incomplete, FIELD_BOOL),
    FIELD(observation, event, FIELD_STRING),
    FIELD(observation, period, FIELD_UINT64),
    FIELD(observation, frequency_hz, FIELD_UINT32),
    FIELD(observation, stack_bytes, FIELD_UINT32),
    FIELD(observation, kernel_hidden, FIELD_BOOL),
    FIELD(observation, lost_samples, FIELD_UINT64),
    FIELD(observation, own_cpu_ns, FIELD_UINT64),
    WITH(observation, own_cost, FIELD_STRUCT, cost_fields),
    FIELD(observation, boot_id, FIELD_STRING),
    FIELD(observation, endpoint, FIELD_STRING),
    FIELD(observation, watched_cpus, FIELD_CPUS),
    FIELD(observation, swapped_bytes, FIELD_UINT64),
    WITH(observation, quota, FIELD_STRUCT, quota_fields),
    NAMED(observation, "first_scrape", before, FIELD_STRUCT, scrape_fields),
    NAMED(observation, "last_scrape", after, FIELD_STRUCT, scrape_fields),
    { 0 },
};

static const struct field counter_fields[] = {
    FIELD(thread_counters, valid, FIELD_BOOL),
    FIELD(thread_counters, stopped, FIELD_BOOL),
    FIELD(thread_counters, run_ns, FIELD_UINT64),
    FIELD(thread_counters, wait_ns, FIELD_UINT64),
    FIELD(thread_counters, timeslices, FIELD_UINT64),
    FIELD(thread_counters, minor_faults, FIELD_UINT64),
    FIELD(thread_counters, major_faults, FIELD_UINT64),
    FIELD(thread_counters, user_ticks, FIELD_UINT64),
    FIELD(thread_counters, system_ticks, FIELD_UINT64),
    FIELD(thread_counters, children_ns, FIELD_UINT64),
    FIELD(thread_counters, children_wait_ns, FIELD_UINT64),
    { 0 },
};

const struct field thread_fields[] = {
    FIELD(observed_thread, pid, FIELD_INT32),
    FIELD(observed_thread, tid, FIELD_INT32),
    FIELD(observed_thread, shard, FIELD_INT32),
    WITH(observed_thread, role, FIELD_ENUM, roles),
    FIELD(observed_thread, name, FIELD_STRING),
    FIELD(observed_thread, cpus, FIELD_CPUS),
    FIELD(observed_thread, sampled, FIELD_BOOL),
    FIELD(observed_thread, profiled, FIELD_BOOL),
    FIELD(observed_thread, probes, FIELD_UINT64),
    FIELD(observed_thread, members, FIELD_UINT32),
    WITH(observed_thread, before, FIELD_STRUCT, counter_fields),
    WITH(observed_thread, after, FIELD_STRUCT, counter_fields),
    { 0 },
};

const struct field sleep_fields[] = {
    FIELD(sleep, thread, FIELD_UINT32),
    FIELD(sleep, stack, FIELD_UINT32),
    FIELD(sleep, call, FIELD_STRING),
    FIELD(sleep, file, FIELD_STRING),
    FIELD(sleep, probes, FIELD_UINT64),
    FIELD(sleep, longest_ns, FIELD_UINT64),
    { 0 },
};

const struct field occupant_fields[] = {
    FIELD(occupant, pid, FIELD_INT32),
    FIELD(occupant, tid, FIELD_INT32),
    FIELD(occupant, cpu, FIELD_INT32),
    FIELD(occupant, name, FIELD_STRING),
    FIELD(occupant, ours, FIELD_BOOL),
    FIELD(occupant, time_ns, FIELD_UINT64),
    { 0 },
};

const struct field cpu_usage_fields[] = {
    FIELD(cpu_usage, cpu, FIELD_INT32),
    FIELD(cpu_usage, tasks, FIELD_DOUBLE),
    FIELD(cpu_usage, idle, FIELD_DOUBLE),
    FIELD(cpu_usage, interrupts, FIELD_DOUBLE),
    FIELD(cpu_usage, steal, FIELD_DOUBLE),
    { 0 },
};

const struct field interrupt_fields[] = {
    FIELD(interrupt_rate, irq, FIELD_INT32),
    FIELD(interrupt_rate, cpu, FIELD_INT32),
    FIELD(interrupt_rate, name, FIELD_CHARS),
    FIELD(interrupt_rate, per_second, FIELD_DOUBLE),
    { 0 },
};

const struct field module_fields[] = {
    FIELD(module_info, path, FIELD_STRING),
    FIELD(module_info, build_id, FIELD_STRING),
    FIELD(module_info, kernel, FIELD_BOOL),
    { 0 },
};

const struct field reading_fields[] = {
    FIELD(reading, shard, FIELD_INT32),
    WITH(reading, metric, FIELD_ENUM, metrics),
    FIELD(reading, group, FIELD_STRING),
    FIELD(reading, value, FIELD_DOUBLE),
    { 0 },
};

const struct field frame_rule_fields[] = {
    FIELD(frame_rule, pattern, FIELD_STRING),
    WITH(frame_rule, purpose, FIELD_ENUM, purposes),
    FIELD(frame_rule, origin, FIELD_STRING),
    { 0 },
};

const struct field runtime_fields[] = {
    FIELD(runtime, name, FIELD_STRING),
    WITH(runtime, polling_mode, FIELD_ENUM, polling_mode_names),
    FIELD(runtime, unmatched_is_work, FIELD_BOOL),
    { 0 },
};
// clang-format on

static bool read_integer(const struct field *field, const json_t *value, void *member)
{
    const json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < (field->kind == FIELD_INT32 ? INT32_MIN : 0) ||
        (field->kind != FIELD_UINT64 && number > INT32_MAX))
        return false;
    if (field->kind == FIELD_UINT64)
        *(uint64_t *)member = (uint64_t)number;
    else
        *(int32_t *)member = (int32_t)number;
    return true;
}

static bool read_text(const struct field *field, const char *text, void *member, struct pool *strings)
{
    const char *const *names = field->detail;
    if (field->kind == FIELD_STRING) {
        *(const char **)member = pool_string(strings, text);
    } else if (field->kind == FIELD_CHARS) {
        snprintf(member, field->size, "%s", text);
    } else if (field->kind == FIELD_CPUS) {
        scoped_cpus hwloc_bitmap_t cpus = cpus_parse_list(text, NULL);
        return cpus && hwloc_bitmap_copy(*(hwloc_bitmap_t *)member, cpus) == 0;
    } else {
        while (*names && !equal(*names, text))
            names++;
        *(unsigned *)member = (unsigned)(names - (const char *const *)field->detail);
        return *names;
    }
    return true;
}

static bool read_field(const struct field *field, const json_t *value, void *member, struct pool *strings)
{
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_INT32:
    case FIELD_UINT32:
    case FIELD_UINT64:
        return read_integer(field, value, member);
    case FIELD_DOUBLE:
        *(double *)member = json_is_null(value) ? (double)NAN : json_number_value(value);
        return json_is_null(value) || json_is_number(value);
    case FIELD_STRUCT:
        return fields_read(field->detail, value, member, strings);
    default:
        return json_is_null(value) ||
               (json_is_string(value) && read_text(field, json_string_value(value), member, strings));
    }
}

bool fields_read(const struct field *fields, const json_t *object, void *target, struct pool *strings)
{
    for (const struct field *field = fields; field->key; field++) {
        const json_t *value = json_object_get(object, field->key);
        if (value && !read_field(field, value, (char *)target + field->offset, strings))
            return false;
    }
    return json_is_object(object);
}
