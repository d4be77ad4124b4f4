#include "source/metrics/fleet.h"

#include "base/number.h"
#include "output/textfile.h"

/* Prometheus's own horizon. A textfile outlives its writer, and is scraped all the same. */
#define STALE_SECONDS 300
/* Holds two scrapes, even at the longest interval that Prometheus can work with. */
#define TWO_SCRAPES_SECONDS 900
#define METRIC_LIMIT 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

struct survey {
    struct querier *querier;
    const struct catalog *catalog;
    long long window_seconds;
    struct fleet *fleet;
    struct map row_by_instance;
};

/* Names go into queries, and come from a description or from the server. */
static bool is_name(const char *name)
{
    return *name && !name[strspn(name, NAME_CHARACTERS)];
}

static bool tells_load(const struct survey *survey, const struct runtime *runtime, const struct metric_rule *rule)
{
    return (!survey->catalog->chosen || runtime == survey->catalog->chosen) && rule && rule->scale > 0 &&
           metric_tells_load(rule) && is_name(rule->name) && runtime->shard_labels.count &&
           is_name(runtime->shard_labels.items[0]);
}

static const char *host_of(struct pool *strings, const char *instance)
{
    const char *colon = strrchr(instance, ':');
    const bool has_port = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
                          (colon == strchr(instance, ':') || colon[-1] == ']');
    return pool_substring(strings, instance, has_port ? (size_t)(colon - instance) : strlen(instance));
}

static const char *other_labels(struct pool *strings, json_t *series, const char *shard_label)
{
    scoped_text struct text labels = { 0 };
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(series, "metric"), name, value)
        if (json_is_string(value) && !equal(name, shard_label) && !equal(name, "instance") &&
            !equal(name, FLEET_FILE_LABEL) && !after_prefix(name, "__"))
            text_join(&labels, ",", "%s=%s", name, json_string_value(value));
    return pool_string(strings, text_string(&labels));
}

/* False for a series that is no shard's load. */
static bool read_shard(struct pool *strings, json_t *series, const char *shard_label, double scale,
                       struct fleet_shard *shard)
{
    *shard = (struct fleet_shard){ .instance = pool_string(strings, query_label(series, "instance")),
                                   .job = pool_string(strings, query_label(series, "job")),
                                   .textfile = pool_string(strings, query_label(series, FLEET_FILE_LABEL)),
                                   .labels = other_labels(strings, series, shard_label),
                                   .load = clamp(query_value(series) * scale, 0, 100) };
    shard->host = host_of(strings, shard->instance);
    return query_value(series) * scale < IMPOSSIBLE_PERCENT &&
           parse_id(query_label(series, shard_label), &shard->shard);
}

/* An instance is ranked by the first metric that it has. */
static bool add_shards(struct survey *survey, const json_t *result, const char *shard_label, enum fleet_source source,
                       double scale)
{
    struct fleet *fleet = survey->fleet;
    const size_t first = fleet->shards.count;
    size_t index;
    json_t *series;
    json_array_foreach (result, index, series) {
        struct fleet_shard shard;
        if (!read_shard(&fleet->strings, series, shard_label, scale, &shard) ||
            map_get(&survey->row_by_instance, (uintptr_t)shard.instance) < first)
            continue;
        shard.source = source;
        if (!map_put(&survey->row_by_instance, (uintptr_t)shard.instance, fleet->shards.count) ||
            !array_add(&fleet->shards, shard))
            return false;
    }
    return true;
}

static int read_silent(struct survey *survey, const char *name, sk_error *error)
{
    struct fleet *fleet = survey->fleet;
    scoped_json json_t *result = query(
        survey->querier, error, "count by (instance) (up == 0 and on (job, instance) count_over_time(%s[1h]))", name);
    size_t index;
    const json_t *series;
    json_array_foreach (result, index, series)
        if (!strings_add_once(&fleet->silent, pool_string(&fleet->strings, query_label(series, "instance"))))
            return fail_memory(error);
    return result ? 0 : -1;
}

/* Does nothing unless the name is that of such a metric. */
static int read_metric(struct survey *survey, const char *name, const char *series, sk_error *error)
{
    const struct metric_rule *best = NULL;
    const char *label = NULL;
    array_each (runtime, &survey->catalog->runtimes) {
        const struct metric_rule *rule = runtime_match_metric(*runtime, name, strlen(name));
        if (tells_load(survey, *runtime, rule) && (!best || strlen(rule->name) > strlen(best->name))) {
            best = rule;
            label = (*runtime)->shard_labels.items[0];
        }
    }
    if (!best || !equal(best->series, series) || !is_name(name))
        return 0;
    const long long window = survey->window_seconds;
    const bool counts = equal(series, "busy");
    /* rate() would spread a young series over the whole window, and so make a restarted node look idle. The last two
     * scrapes stand in after a reset, or when the window has fewer. The final term leaves out nodes that are gone. */
    scoped_json json_t *result =
        counts ? query(survey->querier, error,
                       "((deriv(%s[%llds]) unless resets(%s[%llds]) > 0) or irate(%s[%ds])) and %s", name, window, name,
                       window, name, TWO_SCRAPES_SECONDS, name)
               : query(survey->querier, error, "%s", name);
    if (!result || read_silent(survey, name, error) < 0)
        return -1;
    return add_shards(survey, result, label, counts ? FLEET_COUNTER : FLEET_GAUGE, counts ? best->scale * 100 : 1)
               ? 0
               : fail_memory(error);
}

/* Prefixes differ between applications, and a rate over several names at once is an error. */
static int read_applications(struct survey *survey, sk_error *error)
{
    scoped_text struct text endings = { 0 };
    scoped(pool_free) struct pool listed = { 0 };
    array_each (runtime, &survey->catalog->runtimes)
        array_each (rule, &(*runtime)->metrics)
            if (tells_load(survey, *runtime, rule))
                pool_string(&listed, rule->name);
    array_each (entry, &listed.entries)
        text_join(&endings, "|", "%s", entry->bytes);
    if (!endings.length)
        return 0;
    /* last_over_time() keeps the name, and remembers a node whose scrapes have begun to fail. */
    scoped_json json_t *names = query(
        survey->querier, error, "count by (__name__) (last_over_time({__name__=~\"(.+_)?(%s)\"}[1h]))", endings.data);
    static const char *const preferred_first[] = { "busy", "utilization" };
    for (size_t kind = 0; kind < COUNT_OF(preferred_first); kind++)
        for (size_t i = 0; i < json_array_size(names) && i < METRIC_LIMIT; i++)
            if (read_metric(survey, query_label(json_array_get(names, i), "__name__"), preferred_first[kind], error) <
                0)
                return -1;
    return names ? 0 : -1;
}

static bool is_ranked(struct survey *survey, const char *instance)
{
    return map_get(&survey->row_by_instance, (uintptr_t)pool_string(&survey->fleet->strings, instance)) != NO_INDEX;
}

/* Maps each textfile that is still being written to the value that it has for the metric. */
static json_t *read_by_textfile(struct survey *survey, const char *metric, sk_error *error)
{
    scoped_json json_t *result =
        query(survey->querier, error, "%s and time() - " FLEET_TIME_METRIC " < %d", metric, STALE_SECONDS);
    json_t *values = result ? allocated(json_object(), error) : NULL;
    size_t index;
    json_t *series;
    json_array_foreach (result, index, series)
        json_object_set(values,
                        pool_format(&survey->fleet->strings, "%s %s", query_label(series, "instance"),
                                    query_label(series, FLEET_FILE_LABEL)),
                        series);
    return values;
}

static int read_textfiles(struct survey *survey, sk_error *error)
{
    struct fleet *fleet = survey->fleet;
    scoped_json json_t *loads =
        query(survey->querier, error,
              "avg_over_time(" FLEET_LOAD_METRIC "[%llds]) and " FLEET_LOAD_METRIC " or " FLEET_LOAD_METRIC,
              survey->window_seconds);
    scoped_json json_t *pids = loads ? read_by_textfile(survey, FLEET_PID_METRIC, error) : NULL;
    scoped_json json_t *ports = pids ? read_by_textfile(survey, FLEET_PORT_METRIC, error) : NULL;
    const struct runtime *chosen = survey->catalog->chosen;
    size_t index;
    json_t *series;
    if (!ports)
        return -1;
    json_array_foreach (loads, index, series) {
        struct fleet_shard shard;
        if (!read_shard(&fleet->strings, series, "shard", 100, &shard) ||
            (chosen && !equal(chosen->name, query_label(series, "runtime"))))
            continue;
        const char *key = pool_format(&fleet->strings, "%s %s", shard.instance, shard.textfile);
        const double pid = query_value(json_object_get(pids, key));
        const double port = query_value(json_object_get(ports, key));
        const bool scraped_itself =
            port > 0 && (is_ranked(survey, pool_format(&fleet->strings, "%s:%.0f", shard.host, port)) ||
                         is_ranked(survey, shard.host));
        if (scraped_itself || !(pid >= 0 && pid <= INT32_MAX))
            continue;
        shard.pid = (int32_t)pid;
        shard.source = FLEET_TEXTFILE;
        if (!array_add(&fleet->shards, shard))
            return fail_memory(error);
    }
    return 0;
}

static int compare_names(const struct fleet_shard *a, const struct fleet_shard *b)
{
    return a->instance != b->instance ? strcmp(a->instance, b->instance) : strcmp(a->textfile, b->textfile);
}

static int compare_processes(const struct fleet_shard *a, const struct fleet_shard *b)
{
    return compare_names(a, b) ? compare_names(a, b) : strcmp(a->labels, b->labels);
}

static int by_place(const void *left, const void *right)
{
    const struct fleet_shard *a = left;
    const struct fleet_shard *b = right;
    return compare_processes(a, b) ? compare_processes(a, b) : COMPARE(a->shard, b->shard);
}

static int hottest_first(const void *left, const void *right)
{
    const struct fleet_shard *a = left;
    const struct fleet_shard *b = right;
    return a->load != b->load ? COMPARE(b->load, a->load) : by_place(a, b);
}

/* One process's shards. Once they are in order, leaving one out shifts the median by at most one place. */
static void find_medians(struct fleet_shard *shards, size_t count)
{
    qsort(shards, count, sizeof *shards, hottest_first);
    for (size_t i = 0; i < count; i++) {
        const size_t low = (count - 2) / 2;
        const size_t high = (count - 1) / 2;
        shards[i].others =
            count < 2 ? (double)NAN : (shards[low + (low >= i)].load + shards[high + (high >= i)].load) / 2;
    }
}

static void rank(struct fleet *fleet)
{
    struct fleet_shard *shards = fleet->shards.items;
    const size_t count = fleet->shards.count;
    array_sort(&fleet->shards, by_place);
    for (size_t first = 0, end = 1; end <= count; end++)
        if (end == count || compare_processes(&shards[first], &shards[end])) {
            for (size_t i = first; i < end; i++)
                shards[i].ambiguous = (first && !compare_names(&shards[first - 1], &shards[i])) ||
                                      (end < count && !compare_names(&shards[end], &shards[i]));
            find_medians(shards + first, end - first);
            fleet->processes++;
            first = end;
        }
    array_sort(&fleet->shards, hottest_first);
}

int fleet_read(struct querier *querier, const struct catalog *catalog, double window_seconds, struct fleet *fleet,
               sk_error *error)
{
    struct survey survey = {
        .querier = querier, .catalog = catalog, .window_seconds = llround(ceil(window_seconds)), .fleet = fleet
    };
    const bool read = read_applications(&survey, error) == 0 && read_textfiles(&survey, error) == 0;
    map_free(&survey.row_by_instance);
    if (!read)
        return -1;
    rank(fleet);
    if (fleet->strings.exhausted)
        return fail_memory(error);
    if (fleet->shards.count || fleet->silent.count)
        return 0;
    return fail(error, SK_NOT_FOUND,
                "%s has no shard's load; have it scrape the application, or a textfile of ours, or name the metrics "
                "with --runtime FILE",
                querier->name);
}

void fleet_free(struct fleet *fleet)
{
    array_free(&fleet->shards);
    array_free(&fleet->silent);
    pool_free(&fleet->strings);
}
