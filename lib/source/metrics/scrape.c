#include "source/metrics/scrape.h"

#include "base/cpus.h"
#include "base/number.h"

#include <inttypes.h>

#define LINE_LIMIT_BYTES ((size_t)1 << 20)
#define TOTAL_LIMIT_BYTES ((uint64_t)1 << 30)
/* 1,024 shards with 24 groups each have 80,000. */
#define READING_LIMIT 250000
/* Names outlast a scrape, so a server could go on making up new ones. */
#define NAME_LIMIT 65536
/* Of a metric and its labels together, since they are kept. */
#define NAMES_LIMIT_BYTES 256

static const char *label_or_empty(const struct exposed_series *series, const string_array *names)
{
    array_each (name, names)
        if (exposition_label(series, *name))
            return exposition_label(series, *name);
    return "";
}

static bool is_ignored(const struct runtime *runtime, const struct exposed_series *series)
{
    array_each (entry, &runtime->ignored_labels) {
        struct matcher matcher;
        const char *cursor = *entry;
        const char *value = matcher_next(&cursor, &matcher) ? exposition_label(series, matcher.label) : NULL;
        if (value && matcher_accepts(&matcher, value))
            return true;
    }
    return false;
}

/* A listed series keeps its first labels but for the shard's. `pool` is room for a value. Returns their length. */
static size_t choose_labels(const struct runtime *runtime, const struct shard_metric *known,
                            const struct exposed_series *series, struct text *pool, struct labels *labels)
{
    size_t count = 0;
    size_t length = 0;
    const char *group = label_or_empty(series, &runtime->group_labels);
    for (size_t i = 0; !known && i < series->label_count && count < SERIES_LABEL_LIMIT; i++)
        if (!matches_any(&runtime->shard_labels, series->labels[i].name))
            labels->items[count++] = series->labels[i];
    if (known && known->labelling == BY_BUCKET && exposition_label(series, "le"))
        labels->items[count++] = (struct label){ "le", exposition_label(series, "le") };
    if (known && known->labelling == BY_GROUP && *group)
        labels->items[count++] = (struct label){ "group", group };
    if (known && (known->labelling == BY_IO_CLASS || known->labelling == BY_IO_POOL)) {
        labels->items[count++] = (struct label){ "class", label_or_empty(series, &runtime->class_labels) };
        labels->items[count++] = (struct label){ "mountpoint", label_or_empty(series, &runtime->mount_labels) };
    }
    if (known && known->labelling == BY_IO_POOL) {
        array_each (name, &runtime->pool_labels)
            if (exposition_label(series, *name))
                text_join(pool, " ", "%s", exposition_label(series, *name));
        labels->items[count++] = (struct label){ "pool", text_string(pool) };
    }
    while (count--)
        length += strlen(labels->items[count].name) + strlen(labels->items[count].value);
    return length;
}

static bool add_to_sum(struct scrape *scrape, const void *metric, const struct reading *reading)
{
    const uintptr_t parts[] = { (uintptr_t)metric, (uintptr_t)reading->shard, (uintptr_t)reading->labels,
                                (uintptr_t)reading->prefix };
    const uint64_t key = hash_bytes(parts, sizeof parts);
    const uint32_t index = map_get(&scrape->summed, key);
    if (index >= scrape->candidates.count)
        return map_put(&scrape->summed, key, scrape->candidates.count) && array_add(&scrape->candidates, *reading);
    scrape->candidates.items[index].value += reading->value;
    scrape->candidates.items[index].terms += reading->terms;
    return true;
}

static int check_room(const struct scrape *scrape, sk_error *error)
{
    return scrape->candidates.count >= READING_LIMIT || scrape->strings->entries.count > NAME_LIMIT
               ? fail(error, SK_BAD_INPUT, "the reply is past the limit of %d series about shards, or %d names",
                      READING_LIMIT, NAME_LIMIT)
               : 0;
}

static const char *prefix_of(struct scrape *scrape, const struct metric_rule *rule, const char *name)
{
    return pool_substring(scrape->strings, name, strlen(name) - rule->name_length);
}

static void keep_label(struct labels *labels, const struct exposed_series *series, const char *name)
{
    for (size_t i = 0; i < series->label_count; i++)
        for (size_t next = 0; next < SERIES_LABEL_LIMIT && equal(series->labels[i].name, name); next++)
            if (!labels->items[next].name || equal(labels->items[next].name, name)) {
                labels->items[next] = series->labels[i];
                return;
            }
}

/* Whether the rule selects the series. The labels by which it does are added to `labels`. */
static bool selects(const struct metric_rule *rule, const struct exposed_series *series, struct labels *labels)
{
    bool is_selected = true;
    const char *cursor = rule->detail;
    for (struct matcher matcher; matcher_next(&cursor, &matcher);) {
        const char *value = exposition_label(series, matcher.label);
        is_selected &= matcher_accepts(&matcher, value ? value : "");
        keep_label(labels, series, matcher.label);
    }
    return is_selected;
}

/* A series keeps the labels that the selectors of its metric name, and is summed over all others. */
static int add_selected(struct scrape *scrape, const struct exposed_series *series, sk_error *error)
{
    const struct runtime *runtime = scrape->runtime;
    const size_t length = strlen(series->name);
    for (size_t next = scrape->first_selected; next < scrape->end_selected;) {
        const struct metric_rule *rule = &runtime->selected.items[next];
        const bool is_named = metric_rule_matches(rule, series->name, length);
        struct reading reading = { .rule = rule, .shard = -1, .value = series->value };
        struct labels labels = { 0 };
        bool is_selected = false;
        if (is_named)
            keep_label(&labels, series, "le");
        /* Buckets are many, and no question is asked of one shard's. */
        const char *shard = is_named && !labels.items[0].name ? label_or_empty(series, &runtime->shard_labels) : "";
        for (; next < runtime->selected.count && runtime->selected.items[next].series == rule->series; next++)
            is_selected |= is_named && selects(&runtime->selected.items[next], series, &labels);
        size_t bytes = length;
        for (size_t i = 0; i < SERIES_LABEL_LIMIT && labels.items[i].name; i++)
            bytes += strlen(labels.items[i].name) + strlen(labels.items[i].value);
        if (!is_selected || !isfinite(series->value) || bytes > NAMES_LIMIT_BYTES || is_ignored(runtime, series) ||
            (*shard && !parse_id(shard, &reading.shard)))
            continue;
        if (check_room(scrape, error) < 0)
            return -1;
        reading.labels = labels_intern(scrape->strings, &labels);
        reading.prefix = prefix_of(scrape, rule, series->name);
        if (!add_to_sum(scrape, rule, &reading) || scrape->strings->exhausted)
            return fail_memory(error);
    }
    return 0;
}

static int add_keyed(struct scrape *scrape, const struct exposed_series *series, sk_error *error)
{
    const struct runtime *runtime = scrape->runtime;
    const struct metric_rule *rule = scrape->rule;
    const struct shard_metric *known = rule ? shard_metric(rule->series) : NULL;
    struct reading reading = { .rule = rule, .shard = -1 };
    const char *shard = label_or_empty(series, &runtime->shard_labels);
    scoped_text struct text pool = { 0 };
    struct labels labels = { 0 };
    if (!rule || !isfinite(series->value) || (known && is_ignored(runtime, series)) ||
        (*shard ? !parse_id(shard, &reading.shard) : !known || known->labelling != BY_BUCKET))
        return 0;
    if (known && (known->labelling == BY_PARTITION || equal(rule->series, SHARD_DATA->name)) &&
        reading.shard < CPUS_MAX && !partitions_add(&scrape->partitions, runtime, series, reading.shard, rule->detail))
        return fail_memory(error);
    if (check_room(scrape, error) < 0)
        return -1;
    if ((known && known->labelling == BY_PARTITION) ||
        strlen(series->name) + choose_labels(runtime, known, series, &pool, &labels) > NAMES_LIMIT_BYTES)
        return 0;
    reading.terms = equal(rule->series, SHARD_DATA->name) ? (uint32_t)hash_series(series) : 0;
    reading.labels = labels_intern(scrape->strings, &labels);
    reading.value = series->value * (rule->scale > 0 ? rule->scale : 1);
    reading.prefix = prefix_of(scrape, rule, series->name);
    const bool added = known && known->labelling >= BY_SHARD ? add_to_sum(scrape, known, &reading)
                                                             : array_add(&scrape->candidates, reading);
    return added && !scrape->strings->exhausted ? 0 : fail_memory(error);
}

/* Returns whether any rule has that name. */
static bool find_rules(struct scrape *scrape, const char *name, size_t length)
{
    const struct runtime *runtime = scrape->runtime;
    if (length != scrape->name.length || strncmp(name, text_string(&scrape->name), length) != 0) {
        text_cut(&scrape->name, 0);
        text_add_bytes(&scrape->name, name, length);
        scrape->rule = runtime_match_metric(runtime, name, length);
        scrape->first_selected = scrape->end_selected = 0;
        for (size_t i = 0; i < runtime->selected.count; i++)
            if (metric_rule_matches(&runtime->selected.items[i], name, length)) {
                scrape->first_selected = scrape->end_selected ? scrape->first_selected : i;
                scrape->end_selected = i + 1;
            }
    }
    return scrape->rule || scrape->end_selected;
}

int scrape_add(struct scrape *scrape, const struct exposed_series *series, sk_error *error)
{
    if (!find_rules(scrape, series->name, strlen(series->name)))
        return 0;
    return add_keyed(scrape, series, error) < 0 ? -1 : add_selected(scrape, series, error);
}

static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct scrape *scrape = context;
    const char *start = line + strspn(line, " \t");
    /* The first series shows whether this is the format at all. After it, a flaw in another's metric is not ours. */
    if (scrape->series_count && !find_rules(scrape, start, exposition_name_length(start)))
        return 0;
    if (*start == '<' || *start == '{')
        return fail(error, SK_BAD_INPUT, "the reply is %s, not metrics", *start == '<' ? "HTML" : "JSON");
    struct exposed_series series;
    const char *fault = exposition_parse(line, length, &series);
    if (fault)
        return fail(error, SK_BAD_INPUT, "line %" PRIu64 " of the reply is not Prometheus text: %s",
                    scrape->lines.number, fault);
    scrape->series_count += series.name != NULL;
    return series.name ? scrape_add(scrape, &series, error) : 0;
}

void scrape_begin(struct scrape *scrape, const struct runtime *runtime, struct pool *strings)
{
    *scrape = (struct scrape){ .runtime = runtime,
                               .strings = strings,
                               .lines = { .limit_bytes = LINE_LIMIT_BYTES,
                                          .total_limit_bytes = TOTAL_LIMIT_BYTES,
                                          .handle = on_line,
                                          .context = scrape } };
}

/* The shortest, since a longer one is likely a subsystem's metric whose name happens to end the same way. */
static const char *find_prefix(const struct scrape *scrape)
{
    const char *prefix = NULL;
    array_each (candidate, &scrape->candidates)
        if (metric_tells_load(candidate->rule) && (!prefix || strlen(candidate->prefix) < strlen(prefix)))
            prefix = candidate->prefix;
    return prefix;
}

static int compare_readings(const void *left, const void *right)
{
    const struct reading *a = left;
    const struct reading *b = right;
    const int order = a->shard != b->shard ? COMPARE(a->shard, b->shard) : strcmp(a->rule->series, b->rule->series);
    return order ? order : labels_compare(a->labels, b->labels);
}

int scrape_finish(struct scrape *scrape, struct readings *readings, sk_error *error)
{
    if (lines_finish(&scrape->lines, error) < 0)
        return -1;
    readings->values.count = 0;
    const char *prefix = find_prefix(scrape);
    if (!prefix)
        return fail(error, SK_NOT_FOUND, "the reply has no load of any %s shard", scrape->runtime->name);
    array_each (candidate, &scrape->candidates)
        if (candidate->prefix == prefix && !array_add(&readings->values, *candidate))
            return fail_memory(error);
    array_sort(&readings->values, compare_readings);
    size_t kept = 0;
    array_each (reading, &readings->values) {
        const struct reading *last = kept ? &readings->values.items[kept - 1] : NULL;
        if (!last || compare_readings(last, reading) != 0) {
            readings->values.items[kept++] = *reading;
        } else if (metric_tells_load(reading->rule)) {
            readings->values.count = 0;
            return fail(error, SK_BAD_INPUT, "the reply has shard %d twice, so it mixes several nodes", reading->shard);
        }
    }
    readings->values.count = kept;
    const struct partition_race earlier = readings->partitions;
    readings->partitions = scrape->partitions;
    scrape->partitions = earlier;
    array_sort(&readings->partitions.counts, compare_leading_key);
    return 0;
}

void scrape_free(struct scrape *scrape)
{
    lines_free(&scrape->lines);
    text_free(&scrape->name);
    array_free(&scrape->candidates);
    map_free(&scrape->summed);
    partitions_free(&scrape->partitions);
}

void readings_free(struct readings *readings)
{
    array_free(&readings->values);
    partitions_free(&readings->partitions);
}

/* A partition may lead by several of its counters. */
static void add_leaders(const struct readings *readings, struct trace *trace)
{
    const struct leader *leaders = readings->partitions.leaders.items;
    for (size_t i = 0; i < readings->partitions.leaders.count; i++) {
        const struct labels labels = leader_labels(&leaders[i]);
        const size_t first = i - i % LEADERS_PER_SHARD;
        double rise = 0;
        bool is_first = true;
        for (size_t other = first; other < first + LEADERS_PER_SHARD; other++) {
            const struct labels others = leader_labels(&leaders[other]);
            const bool same = labels_compare(&labels, &others) == 0;
            rise += same ? leaders[other].rise : 0;
            is_first &= !same || other >= i;
        }
        if (is_first && labels.items[0].name)
            trace_add_rise(trace, PARTITION_OPERATIONS, leaders[i].shard, &labels, readings->before_ns,
                           readings->time_ns, rise);
    }
}

/* Some applications leave a series out while it is zero. So one that is new was zero at the last whole scrape. */
static void add_selected_point(struct trace *trace, const struct reading *reading, struct point earlier,
                               uint64_t time_ns)
{
    const struct metric *metric = SPARSE(reading->rule->listing == SELECTED_GAUGE ? METRIC_GAUGE : METRIC_COUNTER,
                                         SUBJECT_SHARD, reading->rule->series, "");
    const uint32_t series = series_add(&trace->series, metric, reading->shard, reading->labels);
    if (series != NO_INDEX && isnan(trace->series.list.items[series].latest.value) && !isnan(earlier.value))
        trace_add_rise(trace, metric, reading->shard, reading->labels, earlier.time_ns, time_ns, reading->value);
    else
        trace_add_point(trace, metric, reading->shard, reading->labels, time_ns, reading->value);
}

void readings_add_to_trace(const struct readings *readings, struct trace *trace)
{
    const uint32_t wholes = series_find(&trace->series, SCRAPE_WHOLE, 0, NULL);
    const struct point earlier =
        wholes == NO_INDEX ? (struct point){ .value = NAN } : trace->series.list.items[wholes].latest;
    if (!readings->is_partial)
        trace_add_point(trace, SCRAPE_WHOLE, 0, NULL, readings->time_ns, or_zero(earlier.value) + 1);
    array_each (reading, &readings->values) {
        const struct metric_rule *rule = reading->rule;
        if (rule->listing >= SELECTED_COUNTER) {
            if (!readings->is_partial)
                add_selected_point(trace, reading, earlier, readings->time_ns);
            continue;
        }
        const struct metric listed = { .name = rule->series,
                                       .unit = rule->unit,
                                       .kind = rule->listing == LISTED_GAUGE ? METRIC_GAUGE : METRIC_COUNTER,
                                       .subject = SUBJECT_SHARD,
                                       .sparse = true,
                                       .listed = true };
        trace_add_point(trace, rule->listing ? &listed : shard_metric(rule->series)->metric, reading->shard,
                        reading->labels, readings->time_ns, reading->value);
        if (reading->terms)
            trace_add_point(trace, SHARD_DATA_TERMS, reading->shard, NULL, readings->time_ns, reading->terms);
    }
    add_leaders(readings, trace);
}
