#include "metrics/endpoint.h"

#include "base/clock.h"
#include "metrics/adapters/adapter.h"
#include "metrics/places.h"

struct endpoint {
    const struct runtime *runtime;
    const struct host *host;
    int32_t pid; /* whose listeners the places are; 0 when the user gave one */
    struct http *http;
    const struct adapter *adapter;
    bool load_only;
    place_array places; /* once one has answered, only that one */
    struct pool strings;
};

int endpoint_find(const sk_target *target, const struct access *access, struct endpoint **endpoint, sk_error *error)
{
    *endpoint = NULL;
    const bool has_metrics = target->runtime && target->runtime->metrics.count;
    if (access->choice ? equal(access->choice, "none") : !has_metrics || !target->host->live)
        return 0;
    if (!has_metrics)
        return fail(error, SK_BAD_INPUT,
                    "no metrics are known for %s; name them in a description for --runtime, or drop --metrics",
                    target->name);
    scoped(endpoint_free_scoped) struct endpoint *found = allocated(calloc(1, sizeof *found), error);
    if (!found)
        return -1;
    *found =
        (struct endpoint){ .runtime = target->runtime, .host = target->host, .pid = access->choice ? 0 : target->pid };
    if ((target->runtime->adapter && !(found->adapter = adapter_of(target->runtime, error))) ||
        !(found->http = http_new(target->host, found->pid, access, error)) ||
        places_find(target, access, &found->strings, &found->places, error) < 0)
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

void endpoint_want_load_only(struct endpoint *endpoint, bool load_only)
{
    endpoint->load_only = load_only;
}

const char *endpoint_name(const struct endpoint *endpoint)
{
    return endpoint->places.items[0].name;
}

static int feed(void *scrape, const char *bytes, size_t length, sk_error *error)
{
    return scrape_feed(scrape, bytes, length, error);
}

static void stamp(struct readings *readings, uint64_t start_ns)
{
    readings->time_ns = now_ns();
    readings->took_ns = readings->time_ns - start_ns;
}

/* Stamps `readings` if this is the reply that brought the busy counters. */
static int request(struct endpoint *endpoint, const char *url, const struct patience *patience, struct scrape *scrape,
                   struct readings *readings, sk_error *error)
{
    const bool had_busy = scrape_has(scrape, METRIC_BUSY);
    const uint64_t start_ns = now_ns();
    if (http_get(endpoint->http, url, patience, feed, scrape, error) < 0 || scrape_end_reply(scrape, error) < 0)
        return -1;
    if (!had_busy)
        stamp(readings, start_ns);
    return 0;
}

static int read_filtered(struct endpoint *endpoint, struct place_to_try *place, const struct patience *patience,
                         struct scrape *scrape, struct readings *readings, sk_error *error)
{
    const string_array *filters = &endpoint->runtime->filters;
    const char *url = place->address;
    if (request(endpoint, pool_format(&endpoint->strings, "%s?%s", url, filters->items[0]), patience, scrape, readings,
                error) < 0)
        return -1;
    for (size_t i = 1;
         i < filters->count && scrape->candidates.count && !endpoint->load_only && !place->ignores_filters; i++) {
        const size_t known = scrape->candidates.count;
        const int result = request(endpoint, pool_format(&endpoint->strings, "%s?%s", url, filters->items[i]), patience,
                                   scrape, readings, NULL);
        /* The load is in hand, and the rest is detail. A server that repeats the load has nothing else to give. */
        bool repeats = false;
        for (size_t next = known; next < scrape->candidates.count; next++)
            repeats |= scrape->candidates.items[next].reading.metric == scrape->candidates.items[0].reading.metric;
        place->ignores_filters = repeats;
        if (result < 0 || repeats) {
            scrape->candidates.count = known;
            break;
        }
    }
    return scrape_finish(scrape, readings, error);
}

static int read_socket(const struct endpoint *endpoint, const char *path, const struct patience *patience,
                       struct scrape *scrape, struct readings *readings, sk_error *error)
{
    scoped(channel_close) struct channel channel = {
        .host = endpoint->host, .pid = endpoint->pid, .path = path, .patience = patience, .fd = -1
    };
    const uint64_t start_ns = now_ns();
    if (endpoint->adapter->read_load(&channel, scrape, error) < 0)
        return -1;
    stamp(readings, start_ns);
    if (endpoint->adapter->read_details && !endpoint->load_only)
        endpoint->adapter->read_details(&channel, scrape, NULL);
    return scrape_finish(scrape, readings, error);
}

static int read_place(struct endpoint *endpoint, struct place_to_try *place, const struct patience *patience,
                      struct pool *strings, struct readings *readings, sk_error *error)
{
    scoped(scrape_free) struct scrape scrape;
    scrape_begin(&scrape, endpoint->runtime, strings);
    if (place->is_socket)
        return read_socket(endpoint, place->address, patience, &scrape, readings, error);
    if (!place->unfiltered && endpoint->runtime->filters.count) {
        if (read_filtered(endpoint, place, patience, &scrape, readings, error) == 0)
            return 0;
        if (error->status != SK_NOT_FOUND)
            return -1;
        scrape_free(&scrape);
        scrape_begin(&scrape, endpoint->runtime, strings);
    }
    if (request(endpoint, place->address, patience, &scrape, readings, error) < 0 ||
        scrape_finish(&scrape, readings, error) < 0)
        return -1;
    place->unfiltered = true;
    return 0;
}

int endpoint_read(struct endpoint *endpoint, const struct patience *patience, struct pool *strings,
                  struct readings *readings, sk_error *error)
{
    sk_error cause = { 0 };
    const struct place_to_try *failed = endpoint->places.items;
    readings->values.count = 0;
    array_each (place, &endpoint->places) {
        sk_error own;
        if (read_place(endpoint, place, patience, strings, readings, &own) == 0) {
            endpoint->places.items[0] = *place;
            endpoint->places.count = 1;
            readings->outcome = SCRAPE_READ;
            return 0;
        }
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
