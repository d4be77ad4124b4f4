#include "runtime/runtime.h"

#include "base/cpus.h"
#include "base/name.h"
#include "base/number.h"
#include "base/text.h"

#include <ctype.h>

const char *const polling_mode_names[] = { [POLLING_UNSET] = "",
                                           [POLLING_RULES] = "rules",
                                           [POLLING_OPTIONAL] = "optional",
                                           [POLLING_NEVER] = "never",
                                           [POLLING_COUNTERS] = "counters",
                                           [POLLING_LEAVES] = "leaves",
                                           NULL };

const char *const overhead_names[OVERHEAD_COUNT] = {
    [OVERHEAD_NONE] = "none",           [OVERHEAD_EXCEPTIONS] = "exceptions", [OVERHEAD_LOCK] = "lock",
    [OVERHEAD_ALLOCATOR] = "allocator", [OVERHEAD_RECLAIM] = "reclaim",       [OVERHEAD_CROSS_SHARD] = "cross-shard",
    [OVERHEAD_METRICS] = "metrics",
};

struct runtime *runtime_new(const char *name, sk_error *error)
{
    struct runtime *runtime = allocated(calloc(1, sizeof *runtime), error);
    if (runtime) {
        runtime->main_shard = runtime->first_shard = -1;
        runtime->name = name ? pool_string(&runtime->strings, name) : NULL;
    }
    return runtime;
}

static struct section *find_heading(const struct runtime *runtime, const struct section *heading)
{
    return array_find(section, &runtime->sections,
                      section->kind == heading->kind && equal(section->name, heading->name) &&
                          equal(section->cause, heading->cause));
}

struct section *runtime_open_section(struct runtime *runtime, const struct section *heading)
{
    struct section *known = find_heading(runtime, heading);
    if (known || runtime->sections.count == SECTION_LIMIT)
        return known;
    const struct section copy = { .kind = heading->kind,
                                  .name = pool_string(&runtime->strings, heading->name),
                                  .cause = pool_string(&runtime->strings, heading->cause),
                                  .origin = pool_string(&runtime->strings, heading->origin),
                                  .may_inherit = heading->may_inherit };
    return array_add(&runtime->sections, copy) ? array_last(&runtime->sections) : NULL;
}

const struct section *runtime_find_section(const struct runtime *runtime, enum section_kind kind, const char *name)
{
    return runtime ? find_heading(runtime, &(struct section){ .kind = kind, .name = name, .cause = "" }) : NULL;
}

/* One of its own with the same heading takes the place of the parent's, and the keys that it does not give. */
static int inherit_sections(struct runtime *runtime, const struct runtime *parent, sk_error *error)
{
    array_each (own, &runtime->sections) {
        const char *fault = section_inherit(own, find_heading(parent, own), &runtime->strings);
        if (fault)
            return fail(error, SK_BAD_INPUT, "%s: [%s %s] %s", own->origin, section_kind_names[own->kind], own->name,
                        fault);
    }
    array_each (section, &parent->sections) {
        const struct section *own = find_heading(runtime, section);
        if (own) {
            const struct section moved = *own;
            array_remove(&runtime->sections, (size_t)(own - runtime->sections.items), 1);
            runtime->sections.items[runtime->sections.count++] = moved;
            continue;
        }
        struct section *copy = runtime_open_section(runtime, section);
        if (!copy)
            return fail(error, SK_BAD_INPUT, "the description '%s' has over %d named sections; remove some",
                        runtime->name, SECTION_LIMIT);
        array_each (entry, &section->entries)
            if (!array_add(&copy->entries,
                           (struct section_entry){ entry->key, pool_string(&runtime->strings, entry->value) }))
                return fail_memory(error);
    }
    return runtime_select_series(runtime, error);
}

const char *selected_name(const struct selector *selector, enum series_use use, char name[SELECTED_NAME_BYTES])
{
    snprintf(name, SELECTED_NAME_BYTES, "%s:%s", use >= USE_LEAST ? "gauge" : "counter", selector->name);
    return name;
}

static double select_series(void *context, const struct selector *selector, enum series_use use)
{
    struct runtime *runtime = context;
    char series[SELECTED_NAME_BYTES];
    const struct metric_rule rule = { .name = pool_string(&runtime->strings, selector->name),
                                      .name_length = strlen(selector->name),
                                      .series = pool_string(&runtime->strings, selected_name(selector, use, series)),
                                      .unit = "",
                                      .listing = use >= USE_LEAST ? SELECTED_GAUGE : SELECTED_COUNTER,
                                      .scale = 1,
                                      .detail = pool_string(&runtime->strings, selector->matchers) };
    size_t place = runtime->selected.count;
    array_each (known, &runtime->selected) {
        if (known->series == rule.series && known->detail == rule.detail)
            return NAN;
        place = known->series == rule.series ? (size_t)(known - runtime->selected.items) : place;
    }
    runtime->strings.exhausted |= !array_insert(&runtime->selected, place, rule);
    return NAN;
}

int runtime_select_series(struct runtime *runtime, sk_error *error)
{
    runtime->selected.count = 0;
    array_each (section, &runtime->sections)
        section_visit_series(section, &(struct expression_input){ .series = select_series, .context = runtime });
    return runtime->strings.exhausted ? fail_memory(error) : 0;
}

int runtime_inherit(struct runtime *runtime, const struct runtime *parent, sk_error *error)
{
    if (runtime->main_shard == -1)
        runtime->main_shard = parent->main_shard;
    if (runtime->first_shard == -1)
        runtime->first_shard = parent->first_shard;
    if (runtime->polling_mode == POLLING_UNSET)
        runtime->polling_mode = parent->polling_mode;
    if (!runtime->adapter && parent->adapter_origin)
        runtime->adapter_origin = pool_string(&runtime->strings, parent->adapter_origin);
    if (!runtime->heap_shard_bits) {
        runtime->heap_shard_bits = parent->heap_shard_bits;
        runtime->heap_alignment_bits = parent->heap_alignment_bits;
    }
    bool whole = runtime_inherit_keys(runtime, parent);
    array_each (port, &parent->ports)
        whole = whole && array_add(&runtime->ports, *port);
    array_each (port, &parent->internal_ports)
        whole = whole && array_add(&runtime->internal_ports, *port);
    array_each (rule, &parent->metrics) {
        struct metric_rule copy = *rule;
        copy.name = pool_string(&runtime->strings, rule->name);
        copy.series = pool_string(&runtime->strings, rule->series);
        copy.unit = pool_string(&runtime->strings, rule->unit);
        copy.detail = rule->detail ? pool_string(&runtime->strings, rule->detail) : NULL;
        whole = whole && array_add(&runtime->metrics, copy);
    }
    array_each (rule, &parent->frames) {
        struct frame_rule copy = *rule;
        copy.pattern = pool_string(&runtime->strings, rule->pattern);
        copy.origin = rule->origin ? pool_string(&runtime->strings, rule->origin) : NULL;
        whole = whole && array_add(&runtime->frames, copy);
    }
    return whole ? inherit_sections(runtime, parent, error) : fail_memory(error);
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    runtime_free_keys(runtime);
    array_free(&runtime->ports);
    array_free(&runtime->internal_ports);
    array_free(&runtime->metrics);
    array_free(&runtime->frames);
    array_each (section, &runtime->sections)
        array_free(&section->entries);
    array_free(&runtime->sections);
    array_free(&runtime->selected);
    pool_free(&runtime->strings);
    free(runtime);
}

bool matches_any(const string_array *patterns, const char *name)
{
    return array_find(pattern, patterns, pattern_matches(*pattern, name));
}

static bool numbered_thread_matches(const char *pattern, const char *placeholder, const char *name, int32_t *shard)
{
    const size_t before = (size_t)(placeholder - pattern);
    if (strncmp(pattern, name, before) != 0 || !isdigit((unsigned char)name[before]))
        return false;
    const char *rest = name + before;
    uint64_t number;
    if (!scan_decimal(&rest, &number) || number >= CPUS_MAX || !pattern_matches(placeholder + strlen("%shard"), rest))
        return false;
    *shard = (int32_t)number;
    return true;
}

bool thread_matches(const string_array *patterns, const char *name, int32_t *shard)
{
    *shard = -1;
    array_each (pattern, patterns) {
        const char *placeholder = strstr(*pattern, "%shard");
        if (placeholder ? numbered_thread_matches(*pattern, placeholder, name, shard) : pattern_matches(*pattern, name))
            return true;
    }
    return false;
}

const struct frame_rule *runtime_match_name(const struct runtime *runtime, const struct frame_name *name)
{
    const struct frame_rule *fallback = NULL;
    if (!runtime)
        return NULL;
    array_each (rule, &runtime->frames) {
        if (!frame_name_matches(name, rule->pattern))
            continue;
        if (!rule->is_fallback)
            return rule;
        fallback = fallback ? fallback : rule;
    }
    return fallback;
}

const struct frame_rule *runtime_match_frame(const struct runtime *runtime, const char *function)
{
    scoped(frame_name_free) struct frame_name name = frame_name_of(function);
    return runtime_match_name(runtime, &name);
}

enum overhead runtime_match_overhead(const struct runtime *runtime, const struct frame_name *name)
{
    for (enum overhead kind = OVERHEAD_EXCEPTIONS; runtime && kind < OVERHEAD_COUNT; kind++)
        array_each (pattern, &runtime->overhead_frames[kind])
            if (frame_name_matches_qualified(name, *pattern))
                return kind;
    return OVERHEAD_NONE;
}

bool runtime_knows_polling(const struct runtime *runtime)
{
    if (runtime)
        array_each (rule, &runtime->frames)
            if (rule->purpose == PURPOSE_POLLING)
                return true;
    return runtime && runtime->polling_mode > POLLING_RULES;
}

bool metric_rule_matches(const struct metric_rule *rule, const char *name, size_t length)
{
    const size_t own = rule->name_length;
    return own <= length && (own == length || name[length - own - 1] == '_') &&
           memcmp(name + length - own, rule->name, own) == 0;
}

const struct metric_rule *runtime_match_metric(const struct runtime *runtime, const char *name, size_t length)
{
    return array_find(rule, &runtime->metrics, metric_rule_matches(rule, name, length));
}

bool runtime_has_metric(const struct runtime *runtime, const char *key)
{
    if (runtime)
        array_each (rule, &runtime->metrics)
            if (equal(rule->series, key))
                return true;
    return false;
}

uint64_t runtime_beat_unit_ns(const struct runtime *runtime)
{
    const char *unit = runtime->heartbeat_unit;
    return !unit || equal(unit, "ns") ? 1 : equal(unit, "us") ? 1000 : 0;
}

bool uptime_has_metric(const char *uptime, const char *name)
{
    const size_t length = strlen(name);
    for (const char *part = uptime; part == uptime || part[-1] == '+'; part += strcspn(part, "+ ") + 1)
        if (length >= strcspn(part, "+ ") &&
            strncmp(name + length - strcspn(part, "+ "), part, strcspn(part, "+ ")) == 0)
            return true;
    return false;
}
