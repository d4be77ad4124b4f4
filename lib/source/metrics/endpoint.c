#include "source/metrics/endpoint.h"

#include "base/clock.h"
#include "host/pacer.h"
#include "source/metrics/adapters/adapter.h"
#include "source/metrics/discovery.h"
#include "source/source.h"

/* Each failed log-in is an entry in the server's audit log. */
#define REFUSAL_WAIT_NS (300 * NS_PER_SECOND)

struct endpoint {
    const struct runtime *runtime;
    const struct host *host;
    int32_t pid; /* whose listeners the places are; 0 when the user gave one */
    struct http *http;
    const struct adapter *adapter;
    struct credentials credentials; /* for an adapter that speaks TCP, which then has no `http` */
    bool load_only;
    unsigned requests;
    sk_error refusal; /* of our credentials */
    uint64_t refused_ns;
    candidate_array places; /* once one has answered, only that one */
    struct pool strings;
};

int endpoint_find(const sk_target *target, const sk_profile_options *access, struct endpoint **endpoint,
                  sk_error *error)
{
    *endpoint = NULL;
    const bool has_metrics = target->runtime && target->runtime->metrics.count;
    if (access->metrics ? equal(access->metrics, "none") : !has_metrics || !target->host->live)
        return 0;
    if (!has_metrics)
        return fail(error, SK_BAD_INPUT,
                    "no metrics are known for %s; name them in a description for --runtime, or drop --metrics",
                    target->name);
    scoped(endpoint_free_scoped) struct endpoint *found = allocated(calloc(1, sizeof *found), error);
    if (!found)
        return -1;
    *found =
        (struct endpoint){ .runtime = target->runtime, .host = target->host, .pid = access->metrics ? 0 : target->pid };
    if (target->runtime->adapter && !(found->adapter = adapter_of(target->runtime, error)))
        return -1;
    const bool speaks_tcp = found->adapter && found->adapter->speaks_tcp;
    if ((speaks_tcp ? access_read(access, &found->credentials, error) < 0
                    : !(found->http = http_new(target->host, found->pid, access, error))) ||
        discover_endpoints(target, access, speaks_tcp, &found->strings, &found->places, error) < 0)
        return -1;
    *endpoint = take(found);
    return 0;
}

void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    http_free(endpoint->http);
    array_free(&endpoint->places);
    pool_free(&endpoint->strings);
    free(endpoint);
}

const char *endpoint_name(const struct endpoint *endpoint)
{
    return endpoint->places.items[0].name;
}

unsigned endpoint_request_count(const struct endpoint *endpoint)
{
    return endpoint->requests;
}

struct reply {
    struct scrape *scrape;
    uint64_t began_ns; /* when its first bytes came, or 0 */
};

static int feed(void *context, const char *bytes, size_t length, sk_error *error)
{
    struct reply *reply = context;
    reply->began_ns = reply->began_ns ? reply->began_ns : now_ns();
    pacer_yield();
    return lines_feed(&reply->scrape->lines, bytes, length, error);
}

static void stamp(struct readings *readings, uint64_t start_ns, uint64_t end_ns)
{
    readings->time_ns = end_ns;
    readings->took_ns = end_ns - start_ns;
    readings->lasted_ns = now_ns() - start_ns;
}

static int request(struct endpoint *endpoint, const char *url, const struct deadline *deadline, struct pool *strings,
                   struct readings *readings, sk_error *error)
{
    scoped(scrape_free) struct scrape scrape;
    struct reply reply = { .scrape = &scrape };
    const uint64_t start_ns = now_ns();
    scrape_begin(&scrape, endpoint->runtime, strings);
    scrape.partitions = readings_like(readings).partitions;
    endpoint->requests++;
    if (http_get(endpoint->http, url, deadline, feed, &reply, error) < 0)
        return -1;
    /* A server collects its values before it writes the first. */
    stamp(readings, start_ns, reply.began_ns);
    return scrape_finish(&scrape, readings, error);
}

/* A filter with %metric stands for one on each family that the named sections read. */
static void add_filter(const struct runtime *runtime, const char *filter, struct text *query)
{
    static const char *const endings[] = { "_bucket", "_count", "_sum" };
    const char *placeholder = strstr(filter, "%metric");
    scoped(pool_free) struct pool added = { 0 };
    if (!placeholder)
        text_join(query, "&", "%s", filter);
    array_each (rule, &runtime->selected) {
        const size_t count = added.entries.count;
        size_t length = strlen(rule->name);
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            length -= ends_with(rule->name, endings[i]) ? strlen(endings[i]) : 0;
        if (placeholder && pool_add(&added, rule->name, length) == count)
            text_join(query, "&", "%.*s%.*s%s", (int)(placeholder - filter), filter, (int)length, rule->name,
                      placeholder + strlen("%metric"));
    }
}

/* The first filter goes last: of several, an older server keeps only that one. */
static const char *filtered_url(struct endpoint *endpoint, const char *address, const struct readings *readings)
{
    const string_array *filters = &endpoint->runtime->filters;
    scoped_text struct text query = { 0 };
    array_each (filter, &endpoint->runtime->partition_filters)
        if (!endpoint->load_only && readings->partitions.most_counts)
            text_join(&query, "&", "%s", *filter);
    for (size_t i = endpoint->load_only ? 1 : filters->count; i-- > 0;)
        add_filter(endpoint->runtime, filters->items[i], &query);
    return pool_format(&endpoint->strings, "%s?%s", address, text_string(&query));
}

static bool has_groups(const struct readings *readings)
{
    return array_find(reading, &readings->values,
                      reading->labels && !reading->rule->listing && equal(reading->labels->items[0].name, "group"));
}

/* A request costs the shards a whole collection whatever its filter, so it is one request for all or for the load. */
static int read_url(struct endpoint *endpoint, struct candidate *place, const struct deadline *deadline,
                    struct pool *strings, struct readings *readings, sk_error *error)
{
    const size_t filters = endpoint->runtime->filters.count;
    if (place->unfiltered || !filters || (place->takes_one_filter && !endpoint->load_only))
        return request(endpoint, place->address, deadline, strings, readings, error);
    if (request(endpoint, filtered_url(endpoint, place->address, readings), deadline, strings, readings, error) < 0) {
        if (error->status != SK_NOT_FOUND || request(endpoint, place->address, deadline, strings, readings, error) < 0)
            return -1;
        place->unfiltered = true;
    }
    if (place->unfiltered || endpoint->load_only || filters == 1 || has_groups(readings))
        return 0;
    /* The load is in hand, and the rest is detail. */
    struct readings whole = readings_like(readings);
    place->takes_one_filter = request(endpoint, place->address, deadline, strings, &whole, NULL) == 0;
    readings_free(place->takes_one_filter ? readings : &whole);
    *readings = place->takes_one_filter ? whole : *readings;
    readings->is_partial = !place->takes_one_filter;
    return 0;
}

static int read_socket(const struct endpoint *endpoint, const struct candidate *place, const struct deadline *deadline,
                       struct scrape *scrape, struct readings *readings, sk_error *error)
{
    scoped(channel_close) struct channel channel = {
        .host = endpoint->host,
        .pid = endpoint->pid,
        .path = place->address,
        .is_tcp = place->is_tcp,
        .credentials = &endpoint->credentials,
        .deadline = deadline,
        .fd = -1,
    };
    const uint64_t start_ns = now_ns();
    if (endpoint->adapter->read_load(&channel, scrape, error) < 0)
        return -1;
    stamp(readings, start_ns, now_ns());
    if (endpoint->adapter->read_details && !endpoint->load_only)
        readings->is_partial = endpoint->adapter->read_details(&channel, scrape, NULL) < 0;
    return scrape_finish(scrape, readings, error);
}

static int read_place(struct endpoint *endpoint, struct candidate *place, const struct deadline *deadline,
                      struct pool *strings, struct readings *readings, sk_error *error)
{
    if (!place->is_socket)
        return read_url(endpoint, place, deadline, strings, readings, error);
    scoped(scrape_free) struct scrape scrape;
    scrape_begin(&scrape, endpoint->runtime, strings);
    if (endpoint->refused_ns && now_ns() - endpoint->refused_ns < REFUSAL_WAIT_NS)
        return fail(error, SK_DENIED, "%s", endpoint->refusal.message);
    endpoint->requests++;
    if (read_socket(endpoint, place, deadline, &scrape, readings, error) == 0)
        return 0;
    if (error->status == SK_DENIED && !error->system_errno && endpoint->credentials.secret) {
        endpoint->refusal = *error;
        endpoint->refused_ns = now_ns();
    }
    return -1;
}

int endpoint_read(struct endpoint *endpoint, const struct run *run, const struct deadline *deadline,
                  struct pool *strings, struct readings *readings, sk_error *error)
{
    sk_error cause = { 0 };
    const struct candidate *failed = endpoint->places.items;
    readings->values.count = 0;
    readings->is_partial = endpoint->load_only = run->plan->settings.metrics.load_only;
    array_each (place, &endpoint->places) {
        sk_error own;
        if (read_place(endpoint, place, deadline, strings, readings, &own) == 0) {
            run_log(run, "%s gave %zu of the series that we read, in %.1f ms", place->name, readings->values.count,
                    seconds_of(readings->lasted_ns) * 1000);
            endpoint->places.items[0] = *place;
            endpoint->places.count = 1;
            readings->outcome = SCRAPE_READ;
            return 0;
        }
        run_log(run, "tried %s: %s", place->name, own.message);
        /* That a later guess is not there says less than why the first one failed. */
        if (cause.status == SK_OK || (cause.status == SK_NOT_FOUND && own.status != SK_NOT_FOUND) ||
            own.status == SK_TIMED_OUT) {
            cause = own;
            failed = place;
        }
        if (cause.status == SK_TIMED_OUT)
            break;
    }
    readings->outcome = cause.status == SK_TIMED_OUT ? SCRAPE_HUNG : SCRAPE_FAILED;
    return fail(error, cause.status, "no metrics from %s: %s; %s", failed->name, cause.message,
                cause.status == SK_TIMED_OUT ? "one stuck or blocked shard does that"
                : failed->is_socket          ? "--metrics none stops asking"
                                             : "pass the right URL with --metrics, or --metrics none");
}
