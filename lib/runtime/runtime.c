#include "runtime/runtime.h"

#include "base/cpus.h"
#include "base/number.h"
#include "base/text.h"

#include <ctype.h>

/* Every list of strings that is inherited. */
static const size_t lists[] = {
    offsetof(struct runtime, shard_threads),  offsetof(struct runtime, helper_threads),
    offsetof(struct runtime, marker_threads), offsetof(struct runtime, port_flags),
    offsetof(struct runtime, filters),        offsetof(struct runtime, background_groups),
    offsetof(struct runtime, cpu_flags),      offsetof(struct runtime, count_flags),
    offsetof(struct runtime, unpinned_flags), offsetof(struct runtime, wait_calls),
};

static string_array *list_at(const struct runtime *runtime, size_t offset)
{
    return (string_array *)(void *)((char *)runtime + offset);
}

static void inherit_string(struct runtime *runtime, const char **own, const char *inherited)
{
    if (!*own && inherited)
        *own = pool_string(&runtime->strings, inherited);
}

struct runtime *runtime_new(const char *name, sk_error *error)
{
    struct runtime *runtime = allocated(calloc(1, sizeof *runtime), error);
    if (runtime) {
        runtime->main_shard = -1;
        runtime->name = name ? pool_string(&runtime->strings, name) : NULL;
    }
    return runtime;
}

int runtime_inherit(struct runtime *runtime, const struct runtime *parent, sk_error *error)
{
    if (runtime->main_shard < 0)
        runtime->main_shard = parent->main_shard;
    inherit_string(runtime, &runtime->path, parent->path);
    inherit_string(runtime, &runtime->shard_label, parent->shard_label);
    inherit_string(runtime, &runtime->group_label, parent->group_label);
    inherit_string(runtime, &runtime->settings_file, parent->settings_file);
    inherit_string(runtime, &runtime->settings_variable, parent->settings_variable);
    if (!runtime->heap_shard_bits) {
        runtime->heap_shard_bits = parent->heap_shard_bits;
        runtime->heap_alignment_bits = parent->heap_alignment_bits;
    }
    bool whole = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        array_each (item, list_at(parent, lists[i]))
            whole = whole && array_add(list_at(runtime, lists[i]), pool_string(&runtime->strings, *item));
    array_each (port, &parent->ports)
        whole = whole && array_add(&runtime->ports, *port);
    array_each (rule, &parent->metrics) {
        struct metric_rule copy = *rule;
        copy.name = pool_string(&runtime->strings, rule->name);
        whole = whole && array_add(&runtime->metrics, copy);
    }
    array_each (rule, &parent->frames) {
        struct frame_rule copy = *rule;
        copy.pattern = pool_string(&runtime->strings, rule->pattern);
        whole = whole && array_add(&runtime->frames, copy);
    }
    return whole && !runtime->strings.exhausted ? 0 : fail_memory(error);
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    array_free(&runtime->processes);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        array_free(list_at(runtime, lists[i]));
    array_free(&runtime->ports);
    array_free(&runtime->metrics);
    array_free(&runtime->frames);
    pool_free(&runtime->strings);
    free(runtime);
}

bool matches_any(const string_array *patterns, const char *name)
{
    array_each (pattern, patterns)
        if (pattern_matches(*pattern, name))
            return true;
    return false;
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

const struct frame_rule *runtime_match_frame(const struct runtime *runtime, const char *function)
{
    if (runtime)
        array_each (rule, &runtime->frames)
            if (pattern_matches(rule->pattern, function))
                return rule;
    return NULL;
}

bool runtime_knows_polling(const struct runtime *runtime)
{
    if (runtime)
        array_each (rule, &runtime->frames)
            if (rule->purpose == PURPOSE_POLLING)
                return true;
    return false;
}
