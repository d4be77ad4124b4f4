#include "runtime/keys.h"

#include "base/number.h"

/* Returns what is wrong with the value, or NULL. */
typedef const char *key_setter(struct parser *parser, const struct key *key, const char *value);

/* How a key's member takes a parent's value. */
enum member_kind {
    MEMBER_OTHER, /* as runtime_inherit has it */
    MEMBER_STRING,
    MEMBER_LIST,
    MEMBER_SWITCH,
};

struct key {
    const char *section;
    const char *name;
    key_setter *set;
    enum member_kind kind;
    size_t detail; /* a member's offset, a listing or a purpose, as the setter needs */
};

static const char no_memory[] = "does not fit in memory";

static void *member(const struct runtime *runtime, const struct key *key)
{
    return (char *)runtime + key->detail;
}

static const char *set_format(struct parser *parser, const struct key *key, const char *value)
{
    (void)key;
    parser->has_format = true;
    return equal(value, FORMAT_VERSION) ? NULL
                                        : "is not " FORMAT_VERSION ", the only one known here; use a newer shardkit";
}

static const char *set_string(struct parser *parser, const struct key *key, const char *value)
{
    const char **string = member(parser->runtime, key);
    if (*string)
        return "is given twice; keep one";
    *string = value;
    return NULL;
}

static const char *add_string(struct parser *parser, const struct key *key, const char *value)
{
    string_array *list = member(parser->runtime, key);
    return array_add(list, value) ? NULL : no_memory;
}

static const char *add_shard_thread(struct parser *parser, const struct key *key, const char *value)
{
    const char *placeholder = strstr(value, "%shard");
    if (!placeholder)
        return "needs %shard where the name has the shard's number; for a name without one, use 'unnumbered'";
    if (memchr(value, '*', (size_t)(placeholder - value)))
        return "may have * only after %shard";
    return add_string(parser, key, value);
}

const char *parser_origin(struct parser *parser)
{
    return pool_format(&parser->runtime->strings, "%s:%zu", parser->file_name, parser->line_number);
}

static const char *set_extends(struct parser *parser, const struct key *key, const char *value)
{
    parser->runtime->extends_origin = parser_origin(parser);
    return set_string(parser, key, value);
}

static const char *set_shard(struct parser *parser, const struct key *key, const char *value)
{
    int32_t *shard = member(parser->runtime, key);
    return parse_id(value, shard) && *shard <= UINT16_MAX ? NULL : "must be a shard's number, such as 0";
}

static const char *set_main_shard(struct parser *parser, const struct key *key, const char *value)
{
    parser->runtime->main_shard = MAIN_SHARD_BY_CPU;
    return equal(value, "cpu") || !set_shard(parser, key, value) ? NULL
                                                                 : "must be a shard's number, such as 0, or 'cpu'";
}

static const char *set_switch(struct parser *parser, const struct key *key, const char *value)
{
    *(bool *)member(parser->runtime, key) = true;
    return equal(value, "yes") ? NULL : "can only be 'yes'; for no, remove the line";
}

static const char *set_mode(struct parser *parser, const struct key *key, const char *value)
{
    (void)key;
    for (enum polling_mode mode = POLLING_RULES; polling_mode_names[mode]; mode++)
        if (equal(value, polling_mode_names[mode])) {
            parser->runtime->polling_mode = mode;
            return NULL;
        }
    return "must be rules, optional, never, counters or leaves";
}

static const char *set_adapter(struct parser *parser, const struct key *key, const char *value)
{
    parser->runtime->adapter_origin = parser_origin(parser);
    return set_string(parser, key, value);
}

static const char *set_bits(struct parser *parser, const struct key *key, const char *value)
{
    uint64_t bits;
    if (!parse_decimal(value, &bits) || bits < 12 || bits > 47)
        return "must be a number of bits from 12 to 47";
    *(uint8_t *)member(parser->runtime, key) = (uint8_t)bits;
    return NULL;
}

static const char *check_path(const char *value)
{
    return *value == '/' && !strstr(value, "/../") ? NULL : "must be a whole path, starting with /";
}

static const char *set_path(struct parser *parser, const struct key *key, const char *value)
{
    return check_path(value) ? check_path(value) : set_string(parser, key, value);
}

static const char *add_uptime(struct parser *parser, const struct key *key, const char *value)
{
    const char *unit = strchr(value, ' ');
    return unit && pattern_list_matches("s, ms", unit + 1) && *value != '+' && !strstr(value, "++") && unit[-1] != '+'
               ? add_string(parser, key, value)
               : "write a metric, or several joined by +, and then s or ms";
}

static const char *add_path(struct parser *parser, const struct key *key, const char *value)
{
    return check_path(value) ? check_path(value) : add_string(parser, key, value);
}

static const char *add_port(struct parser *parser, const struct key *key, const char *value)
{
    id_array *ports = member(parser->runtime, key);
    int32_t port;
    if (!parse_id(value, &port) || port < 1 || port > UINT16_MAX)
        return "must be one number from 1 to 65535";
    return array_add(ports, port) ? NULL : no_memory;
}

static const char *add_metric_rule(struct parser *parser, const struct key *key, const char *value, double scale)
{
    const struct metric_rule rule = { .name = pool_substring(&parser->runtime->strings, value, strcspn(value, " \t")),
                                      .name_length = strcspn(value, " \t"),
                                      .series = key->name,
                                      .unit = "",
                                      .scale = scale };
    parser->has_total |= equal(key->name, "total");
    parser->ticks_line = scale > 0 ? parser->ticks_line : parser->line_number;
    return array_add(&parser->runtime->metrics, rule) ? NULL : no_memory;
}

static const char *add_metric(struct parser *parser, const struct key *key, const char *value)
{
    return strpbrk(value, " \t") ? "must be one metric's name" : add_metric_rule(parser, key, value, 1);
}

static const char *add_partition_metric(struct parser *parser, const struct key *key, const char *value)
{
    const char *counted = value + strcspn(value, " \t");
    const char *fault = add_metric_rule(parser, key, value, 1);
    if (!fault && *counted)
        array_last(&parser->runtime->metrics)->detail = counted + strspn(counted, " \t");
    return fault;
}

static const char *add_time_metric(struct parser *parser, const struct key *key, const char *value)
{
    const char *unit = value + strcspn(value, " \t");
    unit += strspn(unit, " \t");
    if (!isnan(unit_seconds(unit)))
        return add_metric_rule(parser, key, value, unit_seconds(unit));
    if (equal(unit, "ticks") && (equal(key->name, "busy") || equal(key->name, "total")))
        return add_metric_rule(parser, key, value, 0);
    return "must be a metric's name and its unit: s, ms, us or ns, or for 'busy' and 'total' ticks";
}

static const char *add_series(struct parser *parser, const struct key *key, const char *value)
{
    char words[4][LINE_LIMIT_BYTES + 2] = { "" };
    const int count = sscanf(value, "%199s %199s %199s %199s", words[0], words[1], words[2], words[3]);
    if (count < 2 || count > 3)
        return "must be a name of your choice, a metric's name, and perhaps a unit";
    if (key_find(key->section, words[0]))
        return "gives its series the name of a key; choose another";
    struct pool *strings = &parser->runtime->strings;
    const struct metric_rule rule = { .series = pool_string(strings, words[0]),
                                      .name = pool_string(strings, words[1]),
                                      .name_length = strlen(words[1]),
                                      .unit = pool_string(strings, words[2]),
                                      .listing = (enum metric_listing)key->detail,
                                      .scale = 1 };
    return array_add(&parser->runtime->metrics, rule) ? NULL : no_memory;
}

static const char *add_backend_frame(struct parser *parser, const struct key *key, const char *value)
{
    return strpbrk(value, " \t") ? add_string(parser, key, value)
                                 : "must be the back end's name, and a function's pattern";
}

static const char *add_ignored(struct parser *parser, const struct key *key, const char *value)
{
    return strchr(value, '=') && !strpbrk(value, " \t\"") ? add_string(parser, key, value)
                                                          : "must be LABEL=PATTERN, without blanks or quotes";
}

static const char *add_setting(struct parser *parser, const struct key *key, const char *value)
{
    return strpbrk(value, " \t") ? add_path(parser, key, value) : "must be a YAML file's path, and a key in it";
}

static const char *add_frame(struct parser *parser, const struct key *key, const char *value)
{
    const struct frame_rule rule = { .pattern = value,
                                     .purpose = (enum purpose)key->detail,
                                     .origin = parser_origin(parser),
                                     .is_fallback = equal(key->name, "fallback") };
    return array_add(&parser->runtime->frames, rule) ? NULL : no_memory;
}

static const char *set_global(struct parser *parser, const struct key *key, const char *value)
{
    const size_t length = strcspn(value, "+ \t");
    const char *rest = value + length + strspn(value + length, " \t");
    const bool has_offset = *rest == '+' && (rest++, scan_decimal(&rest, &(uint64_t){ 0 }));
    return length && (has_offset ? !*rest : !value[length])
               ? set_string(parser, key, value)
               : "must be a variable's symbol, perhaps with a decimal offset in bytes, such as stats+24";
}

static const char *set_stride(struct parser *parser, const struct key *key, const char *value)
{
    int32_t bytes;
    return parse_id(value, &bytes) && bytes >= 4 ? set_string(parser, key, value)
                                                 : "must be the bytes from one shard's word to the next, 4 or more";
}

static const char *set_beat_unit(struct parser *parser, const struct key *key, const char *value)
{
    return pattern_list_matches("ns, us, count", value)
               ? set_string(parser, key, value)
               : "must be ns or us for the monotonic clock, or count for any other word that each turn changes";
}

static const char *set_waits(struct parser *parser, const struct key *key, const char *value)
{
    return pattern_list_matches("each, main", value) ? set_string(parser, key, value) : "must be each or main";
}

#define MEMBER(name) offsetof(struct runtime, name)

static const struct key keys[] = {
    { "runtime", "format", set_format, MEMBER_OTHER, 0 },
    { "runtime", "name", set_string, MEMBER_OTHER, MEMBER(name) },
    { "runtime", "extends", set_extends, MEMBER_OTHER, MEMBER(extends) },
    { "runtime", "process", add_string, MEMBER_LIST, MEMBER(processes) },
    { "runtime", "tool", add_string, MEMBER_LIST, MEMBER(tools) },
    { "runtime", "library", add_string, MEMBER_LIST, MEMBER(library_frames) },
    { "glue", "frame", add_string, MEMBER_LIST, MEMBER(glue_frames) },
    { "runtime", "debug_package", set_string, MEMBER_STRING, MEMBER(debug_package) },
    { "shards", "main_thread", set_main_shard, MEMBER_OTHER, MEMBER(main_shard) },
    { "shards", "main_flag", add_string, MEMBER_LIST, MEMBER(main_flags) },
    { "shards", "thread", add_shard_thread, MEMBER_LIST, MEMBER(shard_threads) },
    { "shards", "unnumbered", add_string, MEMBER_LIST, MEMBER(unnumbered_threads) },
    { "shards", "worker", add_string, MEMBER_LIST, MEMBER(worker_titles) },
    { "shards", "first", set_shard, MEMBER_OTHER, MEMBER(first_shard) },
    { "shards", "helper", add_shard_thread, MEMBER_LIST, MEMBER(helper_threads) },
    { "shards", "marker", add_string, MEMBER_LIST, MEMBER(marker_threads) },
    { "shards", "children_work", set_switch, MEMBER_SWITCH, MEMBER(children_work) },
    { "pools", "thread", add_string, MEMBER_LIST, MEMBER(pool_threads) },
    { "endpoint", "port", add_port, MEMBER_OTHER, MEMBER(ports) },
    { "endpoint", "internal_port", add_port, MEMBER_OTHER, MEMBER(internal_ports) },
    { "endpoint", "port_flag", add_string, MEMBER_LIST, MEMBER(port_flags) },
    { "endpoint", "port_setting", add_setting, MEMBER_LIST, MEMBER(port_settings) },
    { "endpoint", "settings_flag", add_string, MEMBER_LIST, MEMBER(settings_flags) },
    { "endpoint", "path", add_path, MEMBER_LIST, MEMBER(paths) },
    { "endpoint", "filter", add_string, MEMBER_LIST, MEMBER(filters) },
    { "endpoint", "partition_filter", add_string, MEMBER_LIST, MEMBER(partition_filters) },
    { "endpoint", "adapter", set_adapter, MEMBER_STRING, MEMBER(adapter) },
    { "endpoint", "socket", add_string, MEMBER_LIST, MEMBER(sockets) },
    { "endpoint", "socket_flag", add_string, MEMBER_LIST, MEMBER(socket_flags) },
    { "metrics", "prefix", add_string, MEMBER_LIST, MEMBER(metric_prefixes) },
    { "metrics", "uptime", add_uptime, MEMBER_LIST, MEMBER(uptimes) },
    { "metrics", "shard_label", add_string, MEMBER_LIST, MEMBER(shard_labels) },
    { "metrics", "group_label", add_string, MEMBER_LIST, MEMBER(group_labels) },
    { "metrics", "utilization", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "busy", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "total", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "tasks", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "group_runtime", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "group_starved", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "group_overrun", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "stall_reports", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "stall_buckets", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "group_tasks", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "group_queue", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "exceptions", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "failed_allocations", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "reclaim", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_operations", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_bytes", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_queue_time", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_disk_time", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_queued", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_in_disk", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "io_capacity", add_time_metric, MEMBER_OTHER, 0 },
    { "metrics", "requests", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "connections", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "data_operations", add_metric, MEMBER_OTHER, 0 },
    { "metrics", "partition_operations", add_partition_metric, MEMBER_OTHER, 0 },
    { "metrics", "class_label", add_string, MEMBER_LIST, MEMBER(class_labels) },
    { "metrics", "mount_label", add_string, MEMBER_LIST, MEMBER(mount_labels) },
    { "metrics", "pool_label", add_string, MEMBER_LIST, MEMBER(pool_labels) },
    { "metrics", "partition_label", add_string, MEMBER_LIST, MEMBER(partition_labels) },
    { "metrics", "ignore", add_ignored, MEMBER_LIST, MEMBER(ignored_labels) },
    { "metrics", "counter", add_series, MEMBER_OTHER, LISTED_COUNTER },
    { "metrics", "gauge", add_series, MEMBER_OTHER, LISTED_GAUGE },
    { "groups", "background", add_string, MEMBER_LIST, MEMBER(background_groups) },
    { "groups", "background_io", add_string, MEMBER_LIST, MEMBER(background_classes) },
    { "placement", "cpu_flag", add_string, MEMBER_LIST, MEMBER(cpu_flags) },
    { "placement", "count_flag", add_string, MEMBER_LIST, MEMBER(count_flags) },
    { "placement", "unpinned_flag", add_string, MEMBER_LIST, MEMBER(unpinned_flags) },
    { "placement", "other_flag", add_string, MEMBER_LIST, MEMBER(other_flags) },
    { "placement", "irq_setting", add_setting, MEMBER_LIST, MEMBER(irq_settings) },
    { "placement", "irq_mode", add_setting, MEMBER_LIST, MEMBER(irq_modes) },
    { "placement", "pinning_optional", set_switch, MEMBER_SWITCH, MEMBER(pinning_optional) },
    { "placement", "file", set_path, MEMBER_STRING, MEMBER(settings_file) },
    { "placement", "file_variable", set_string, MEMBER_STRING, MEMBER(settings_variable) },
    { "placement", "heap_alignment_bits", set_bits, MEMBER_OTHER, MEMBER(heap_alignment_bits) },
    { "placement", "heap_shard_bits", set_bits, MEMBER_OTHER, MEMBER(heap_shard_bits) },
    { "polling", "mode", set_mode, MEMBER_OTHER, 0 },
    { "polling", "frame", add_frame, MEMBER_OTHER, PURPOSE_POLLING },
    { "polling", "fallback", add_frame, MEMBER_OTHER, PURPOSE_POLLING },
    { "work", "frame", add_frame, MEMBER_OTHER, PURPOSE_WORK },
    { "work", "unmatched", set_switch, MEMBER_SWITCH, MEMBER(unmatched_is_work) },
    { "overheads", "exceptions", add_string, MEMBER_LIST, MEMBER(overhead_frames[OVERHEAD_EXCEPTIONS]) },
    { "overheads", "lock", add_string, MEMBER_LIST, MEMBER(overhead_frames[OVERHEAD_LOCK]) },
    { "overheads", "allocator", add_string, MEMBER_LIST, MEMBER(overhead_frames[OVERHEAD_ALLOCATOR]) },
    { "overheads", "reclaim", add_string, MEMBER_LIST, MEMBER(overhead_frames[OVERHEAD_RECLAIM]) },
    { "overheads", "cross_shard", add_string, MEMBER_LIST, MEMBER(overhead_frames[OVERHEAD_CROSS_SHARD]) },
    { "overheads", "metrics", add_string, MEMBER_LIST, MEMBER(overhead_frames[OVERHEAD_METRICS]) },
    { "advice", "hot_partition", set_string, MEMBER_STRING, MEMBER(partition_advice) },
    { "advice", "hot_queue", set_string, MEMBER_STRING, MEMBER(queue_advice) },
    { "advice", "hot_shard", set_string, MEMBER_STRING, MEMBER(shard_advice) },
    { "advice", "hot_client", set_string, MEMBER_STRING, MEMBER(client_advice) },
    { "sleeping", "call", add_string, MEMBER_LIST, MEMBER(wait_calls) },
    { "sleeping", "uncounted", set_switch, MEMBER_SWITCH, MEMBER(total_omits_sleep) },
    { "heartbeat", "thread_local", set_switch, MEMBER_SWITCH, MEMBER(has_heartbeat) },
    { "heartbeat", "symbol", set_string, MEMBER_STRING, MEMBER(heartbeat_symbol) },
    { "heartbeat", "real_time_twin", set_switch, MEMBER_SWITCH, MEMBER(heartbeat_has_twin) },
    { "heartbeat", "global", set_global, MEMBER_STRING, MEMBER(heartbeat_global) },
    { "heartbeat", "stride", set_stride, MEMBER_STRING, MEMBER(heartbeat_stride) },
    { "heartbeat", "unit", set_beat_unit, MEMBER_STRING, MEMBER(heartbeat_unit) },
    { "heartbeat", "waits", set_waits, MEMBER_STRING, MEMBER(heartbeat_waits) },
    { "backend", "flag", add_string, MEMBER_LIST, MEMBER(backend_flags) },
    { "backend", "frame", add_backend_frame, MEMBER_LIST, MEMBER(backend_frames) },
};

static bool inherit_key(struct runtime *runtime, const struct runtime *parent, const struct key *key)
{
    void *own = member(runtime, key);
    const void *inherited = member(parent, key);
    if (key->kind == MEMBER_SWITCH)
        *(bool *)own |= *(const bool *)inherited;
    if (key->kind == MEMBER_STRING && !*(const char **)own && *(const char *const *)inherited)
        *(const char **)own = pool_string(&runtime->strings, *(const char *const *)inherited);
    if (key->kind == MEMBER_LIST)
        array_each (item, (const string_array *)inherited)
            if (!strings_add_once(own, pool_string(&runtime->strings, *item)))
                return false;
    return true;
}

bool runtime_inherit_keys(struct runtime *runtime, const struct runtime *parent)
{
    /* Under a name of its own, one that names its processes is for those alone. */
    const bool has_own_processes = runtime->processes.count && !equal(runtime->name, parent->name);
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (!(has_own_processes && member(runtime, key) == &runtime->processes) && !inherit_key(runtime, parent, key))
            return false;
    return true;
}

void runtime_free_keys(struct runtime *runtime)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (key->kind == MEMBER_LIST)
            array_release(member(runtime, key));
}

const struct key *key_find(const char *section, const char *name)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (strcasecmp(key->section, section) == 0 && strcasecmp(key->name, name) == 0)
            return key;
    return NULL;
}

const char *key_set(struct parser *parser, const struct key *key, const char *value)
{
    return key->set(parser, key, value);
}

int key_refuse(const char *section, const char *name, sk_error *error)
{
    scoped_text struct text names = { 0 };
    scoped_text struct text sections = { 0 };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (strcasecmp(keys[i].section, section) == 0)
            text_join(&names, ", ", "%s", keys[i].name);
        if (i == 0 || !equal(keys[i].section, keys[i - 1].section))
            text_join(&sections, ", ", "[%s]", keys[i].section);
    }
    text_add(&sections, ", [requests KIND], [activity NAME], [finding ID]");
    if (names.length)
        return fail(error, SK_BAD_INPUT, "[%s] has no key '%s'; use one of %s", section, name, text_string(&names));
    return fail(error, SK_BAD_INPUT, "'%s' is under [%s]; put it under one of %s", name, section,
                text_string(&sections));
}
