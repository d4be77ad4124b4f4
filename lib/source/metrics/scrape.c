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
    array_each (entry, &runtime->ignored_labels)
        for (size_t i = 0; i < series->label_count; i++) {
            const char *rest = after_prefix(*entry, series->labels[i].name);
            if (rest && *rest == '=' && pattern_matches(rest + 1, series->labels[i].value))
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

static bool add_to_sum(struct scrape *scrape, const struct shard_metric *known, const struct reading *reading)
{
    const uintptr_t parts[] = { (uintptr_t)known, (uintptr_t)reading->shard, (uintptr_t)reading->labels,
                                (uintptr_t)reading->prefix };
    const uint64_t key = hash_bytes(parts, sizeof parts);
    const uint32_t index = map_get(&scrape->summed, key);
    if (index >= scrape->candidates.count)
        return map_put(&scrape->summed, key, scrape->candidates.count) && array_add(&scrape->candidates, *reading);
    scrape->candidates.items[index].value += reading->value;
    scrape->candidates.items[index].terms += reading->terms;
    return true;
}

int scrape_add(struct scrape *scrape, const struct exposed_series *series, sk_error *error)
{
    const struct runtime *runtime = scrape->runtime;
    const struct metric_rule *rule = runtime_match_metric(runtime, series->name, strlen(series->name));
    const struct shard_metric *known = rule ? shard_metric(rule->series) : NULL;
    struct reading reading = { .rule = rule, .shard = -1 };
    const char *shard = label_or_empty(series, &runtime->shard_labels);
    scoped_text struct text pool = { 0 };
    struct labels labels = { 0 };
    if (!rule || !isfinite(series->value) || (known && is_ignored(runtime, series)) ||
        (*shard ? !parse_id(shard, &reading.shard) : !known || known->labelling != BY_BUCKET))
        return 0;
    if (known && (known->labelling == BY_PARTITION || equal(rule->series, SHARD_DATA->name)) &&
        reading.shard < CPUS_MAX && !partitions_add(&scrape->partitions, runtime, series, reading.shard))
        return fail_memory(error);
    if (scrape->candidates.count == READING_LIMIT || scrape->strings->entries.count > NAME_LIMIT)
        return fail(error, SK_BAD_INPUT, "the reply is past the limit of %d series about shards, or %d names",
                    READING_LIMIT, NAME_LIMIT);
    if ((known && known->labelling == BY_PARTITION) ||
        strlen(series->name) + choose_labels(runtime, known, series, &pool, &labels) > NAMES_LIMIT_BYTES)
        return 0;
    reading.terms = equal(rule->series, SHARD_DATA->name) ? (uint32_t)hash_series(series) : 0;
    reading.labels = labels_intern(scrape->strings, &labels);
    reading.value = series->value * (rule->scale > 0 ? rule->scale : 1);
    reading.prefix = pool_substring(scrape->strings, series->name, strlen(series->name) - strlen(rule->name));
    const bool added = known && known->labelling >= BY_SHARD ? add_to_sum(scrape, known, &reading)
                                                             : array_add(&scrape->candidates, reading);
    return added && !scrape->strings->exhausted ? 0 : fail_memory(error);
}

static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct scrape *scrape = context;
    const char *start = line + strspn(line, " \t");
    /* The first series shows whether this is the format at all. After it, a flaw in another's metric is not ours. */
    if (scrape->series_count && !runtime_match_metric(scrape->runtime, start, exposition_name_length(start)))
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

int scrape_feed(struct scrape *scrape, const char *bytes, size_t length, sk_error *error)
{
    return lines_feed(&scrape->lines, bytes, length, error);
}

int scrape_end_reply(struct scrape *scrape, sk_error *error)
{
    const int result = lines_finish(&scrape->lines, error);
    scrape->lines.number = 0;
    return result;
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

void readings_add_to_trace(const struct readings *readings, struct trace *trace)
{
    array_each (reading, &readings->values) {
        const struct metric_rule *rule = reading->rule;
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
