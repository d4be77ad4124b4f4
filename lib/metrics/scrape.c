#include "metrics/scrape.h"

#include "base/number.h"

#include <inttypes.h>

#define LINE_LIMIT_BYTES ((size_t)1 << 20)
#define TOTAL_LIMIT_BYTES ((uint64_t)1 << 30)
/* 1,024 shards with 24 groups each have 80,000. */
#define READING_LIMIT 250000
/* Names outlast a scrape, so a server could go on making up new ones. */
#define NAME_LIMIT 65536
/* Of a metric and its group together, since they are kept. */
#define NAMES_LIMIT_BYTES 256

static const char *label_or_empty(const struct series *series, const string_array *names)
{
    array_each (name, names)
        if (series_label(series, *name))
            return series_label(series, *name);
    return "";
}

int scrape_add(struct scrape *scrape, const struct series *series, sk_error *error)
{
    const struct runtime *runtime = scrape->runtime;
    const struct metric_rule *rule = runtime_match_metric(runtime, series->name, strlen(series->name));
    struct candidate_reading candidate;
    if (!rule || !isfinite(series->value) ||
        !parse_id(label_or_empty(series, &runtime->shard_labels), &candidate.reading.shard))
        return 0;
    if (scrape->candidates.count == READING_LIMIT || scrape->strings->entries.count > NAME_LIMIT)
        return fail(error, SK_BAD_INPUT, "the reply is past the limit of %d series about shards, or %d names",
                    READING_LIMIT, NAME_LIMIT);
    const char *group = label_or_empty(series, &runtime->group_labels);
    if (strlen(series->name) + strlen(group) > NAMES_LIMIT_BYTES)
        return 0;
    candidate.reading.metric = rule->metric;
    candidate.reading.group = pool_string(scrape->strings, group);
    candidate.reading.value = series->value * (rule->scale > 0 ? rule->scale : 1);
    candidate.prefix = pool_substring(scrape->strings, series->name, strlen(series->name) - strlen(rule->name));
    return array_add(&scrape->candidates, candidate) ? 0 : fail_memory(error);
}

static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct scrape *scrape = context;
    const char *start = line + strspn(line, " \t");
    /* The first series shows whether this is the format at all. After it, a flaw in another's metric is not ours. */
    if (scrape->series_count && !runtime_match_metric(scrape->runtime, start, series_name_length(start)))
        return 0;
    if (*start == '<' || *start == '{')
        return fail(error, SK_BAD_INPUT, "the reply is %s, not metrics", *start == '<' ? "HTML" : "JSON");
    struct series series;
    const char *fault = series_parse(line, length, &series);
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
    array_each (candidate, &scrape->candidates) {
        const enum metric metric = candidate->reading.metric;
        if ((metric == METRIC_BUSY || metric == METRIC_UTILIZATION) &&
            (!prefix || strlen(candidate->prefix) < strlen(prefix)))
            prefix = candidate->prefix;
    }
    return prefix;
}

int scrape_finish(struct scrape *scrape, struct readings *readings, sk_error *error)
{
    readings->values.count = 0;
    const char *prefix = find_prefix(scrape);
    if (!prefix)
        return fail(error, SK_NOT_FOUND, "the reply has no load of any %s shard", scrape->runtime->name);
    array_each (candidate, &scrape->candidates)
        if (candidate->prefix == prefix && !array_add(&readings->values, candidate->reading))
            return fail_memory(error);
    array_sort(&readings->values, compare_readings);
    size_t kept = 0;
    array_each (reading, &readings->values) {
        const struct reading *last = kept ? &readings->values.items[kept - 1] : NULL;
        if (!last || compare_readings(last, reading) != 0) {
            readings->values.items[kept++] = *reading;
        } else if (reading->metric == METRIC_BUSY || reading->metric == METRIC_UTILIZATION) {
            readings->values.count = 0;
            return fail(error, SK_BAD_INPUT, "the reply has shard %d twice, so it mixes several nodes", reading->shard);
        }
    }
    readings->values.count = kept;
    return 0;
}

void scrape_free(struct scrape *scrape)
{
    lines_free(&scrape->lines);
    array_free(&scrape->candidates);
}
