#include "metrics/fleet.h"

#include "base/number.h"

/* No counter of time outruns the clock by this much. */
#define IMPOSSIBLE_PERCENT 150.0
/* Prometheus's own horizon. A textfile outlives its writer, and is scraped all the same. */
#define STALE_SECONDS 300
#define METRIC_LIMIT 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

struct survey {
    struct querier *querier;
    const struct catalog *catalog;
    long long window_seconds;
    struct fleet *fleet;
};

/* Names go into queries, and come from a description or from the server. */
static bool is_name(const char *name)
{
    return *name && !name[strspn(name, NAME_CHARACTERS)];
}

static bool tells_load(const struct survey *survey, const struct runtime *runtime, const struct metric_rule *rule)
{
    return (!survey->catalog->chosen || runtime == survey->catalog->chosen) && rule && rule->scale > 0 &&
           (rule->metric == METRIC_BUSY || rule->metric == METRIC_UTILIZATION) && is_name(rule->name) &&
           runtime->shard_labels.count && is_name(runtime->shard_labels.items[0]);
}

static const char *host_of(struct pool *strings, const char *instance)
{
    const char *colon = strrchr(instance, ':');
    const bool has_port = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
                          (colon == strchr(instance, ':') || colon[-1] == ']');
    return pool_substring(strings, instance, has_port ? (size_t)(colon - instance) : strlen(instance));
}

static bool add_shards(struct fleet *fleet, const json_t *result, const char *shard_label, enum fleet_source source,
                       double scale)
{
    size_t index;
    const json_t *series;
    json_array_foreach (result, index, series) {
        struct fleet_shard shard = { .instance = pool_string(&fleet->strings, query_label(series, "instance")),
                                     .job = pool_string(&fleet->strings, query_label(series, "job")),
                                     .textfile = pool_string(&fleet->strings, query_label(series, FLEET_FILE_LABEL)),
                                     .source = source,
                                     .load = query_value(series) * scale };
        if (!(shard.load < IMPOSSIBLE_PERCENT) || !parse_id(query_label(series, shard_label), &shard.shard))
            continue;
        shard.host = host_of(&fleet->strings, shard.instance);
        shard.load = clamp(shard.load, 0, 100);
        if (!array_add(&fleet->shards, shard))
            return false;
    }
    return true;
}

static int read_metric(struct survey *survey, const char *name, sk_error *error)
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
    if (!best || !is_name(name))
        return 0;
    const long long window = survey->window_seconds;
    const bool counts = best->metric == METRIC_BUSY;
    /* rate() would spread a young series over the whole window, and so make a restarted node look idle. The last two
     * scrapes stand in after a reset, or when the window has fewer. The final term leaves out nodes that are gone. */
    scoped_json json_t *result =
        counts ? query(survey->querier, error,
                       "((deriv(%s[%llds]) unless resets(%s[%llds]) > 0) or irate(%s[%ds])) and %s", name, window, name,
                       window, name, STALE_SECONDS, name)
               : query(survey->querier, error, "%s", name);
    if (!result)
        return -1;
    return add_shards(survey->fleet, result, label, counts ? FLEET_COUNTER : FLEET_GAUGE,
                      counts ? best->scale * 100 : 1)
               ? 0
               : fail_memory(error);
}

static int read_silent(struct survey *survey, const char *name, sk_error *error)
{
    struct fleet *fleet = survey->fleet;
    scoped_json json_t *result = query(
        survey->querier, error, "count by (instance) (up == 0 and on (job, instance) count_over_time(%s[1h]))", name);
    size_t index;
    const json_t *series;
    json_array_foreach (result, index, series) {
        const char *instance = pool_string(&fleet->strings, query_label(series, "instance"));
        bool known = false;
        array_each (other, &fleet->silent)
            known |= *other == instance;
        if (!known && !array_add(&fleet->silent, instance))
            return fail_memory(error);
    }
    return result ? 0 : -1;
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
    for (size_t i = 0; i < json_array_size(names) && i < METRIC_LIMIT; i++) {
        const char *name = query_label(json_array_get(names, i), "__name__");
        if (is_name(name) && (read_metric(survey, name, error) < 0 || read_silent(survey, name, error) < 0))
            return -1;
    }
    return names ? 0 : -1;
}

static bool is_scraped_itself(const struct survey *survey, const json_t *series)
{
    struct fleet *fleet = survey->fleet;
    const char *host = host_of(&fleet->strings, query_label(series, "instance"));
    array_each (runtime, &survey->catalog->runtimes)
        if (equal((*runtime)->name, query_label(series, "runtime")) && (*runtime)->ports.count && !(*runtime)->adapter)
            array_each (shard, &fleet->shards)
                if (shard->host == host)
                    return true;
    return false;
}

static int read_textfiles(struct survey *survey, sk_error *error)
{
    struct fleet *fleet = survey->fleet;
    scoped_json json_t *loads =
        query(survey->querier, error,
              "avg_over_time(" FLEET_LOAD_METRIC "[%llds]) and " FLEET_LOAD_METRIC " or " FLEET_LOAD_METRIC,
              survey->window_seconds);
    scoped_json json_t *pids = loads ? query(survey->querier, error,
                                             FLEET_PID_METRIC " and time() - " FLEET_TIME_METRIC " < %d", STALE_SECONDS)
                                     : NULL;
    scoped_json json_t *wanted = json_object();

    const struct runtime *chosen = survey->catalog->chosen;
    size_t index;
    json_t *series;
    if (!pids)
        return -1;
    json_array_foreach (pids, index, series)
        if ((!chosen || equal(chosen->name, query_label(series, "runtime"))) && !is_scraped_itself(survey, series))
            json_object_set(wanted,
                            pool_format(&fleet->strings, "%s %s", query_label(series, "instance"),
                                        query_label(series, FLEET_FILE_LABEL)),
                            series);
    const size_t first = fleet->shards.count;
    if (!add_shards(fleet, loads, "shard", FLEET_TEXTFILE, 100))
        return fail_memory(error);
    const size_t end = fleet->shards.count;
    fleet->shards.count = first;
    for (size_t i = first; i < end; i++) {
        struct fleet_shard shard = fleet->shards.items[i];
        const double pid =
            query_value(json_object_get(wanted, pool_format(&fleet->strings, "%s %s", shard.instance, shard.textfile)));
        if (!(pid >= 0 && pid <= INT32_MAX))
            continue;
        shard.pid = (int32_t)pid;
        fleet->shards.items[fleet->shards.count++] = shard;
    }
    return 0;
}

static int compare_processes(const struct fleet_shard *a, const struct fleet_shard *b)
{
    return a->instance != b->instance ? strcmp(a->instance, b->instance) : strcmp(a->textfile, b->textfile);
}

static int by_place(const void *left, const void *right)
{
    const struct fleet_shard *a = left;
    const struct fleet_shard *b = right;
    if (compare_processes(a, b) || a->shard != b->shard)
        return compare_processes(a, b) ? compare_processes(a, b) : COMPARE(a->shard, b->shard);
    return a->source != b->source ? COMPARE(a->source, b->source) : COMPARE(b->load, a->load);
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
    size_t kept = 0;
    array_sort(&fleet->shards, by_place);
    array_each (shard, &fleet->shards)
        if (!kept || compare_processes(shard, &shards[kept - 1]) || shard->shard != shards[kept - 1].shard)
            shards[kept++] = *shard;
    fleet->shards.count = kept;
    for (size_t first = 0, end = 1; end <= kept; end++)
        if (end == kept || compare_processes(&shards[first], &shards[end])) {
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
    if (read_applications(&survey, error) < 0 || read_textfiles(&survey, error) < 0)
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
