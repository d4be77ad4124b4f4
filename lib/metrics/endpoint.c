#include "metrics/endpoint.h"

#include "base/clock.h"
#include "base/number.h"
#include "host/sockets.h"
#include "metrics/scrape.h"

struct place_to_try {
    const char *url;
    const char *name;
    bool unfiltered; /* it answers a filter with nothing, or the user gave a query of their own */
    bool ignores_filters;
};

struct endpoint {
    const struct runtime *runtime;
    struct http *http;
    bool load_only;
    ARRAY(struct place_to_try) places; /* once one has answered, only that one */
    struct pool strings;
};

static int add_place(struct endpoint *endpoint, const char *url, sk_error *error)
{
    scoped_free char *name = http_public_url(url);
    if (!name)
        return fail(error, SK_BAD_INPUT,
                    "--metrics takes an HTTP or HTTPS URL such as http://127.0.0.1:9180/metrics, or 'none'");
    const struct place_to_try place = { .url = url,
                                        .name = pool_string(&endpoint->strings, name),
                                        .unfiltered = strchr(url, '?') };
    return array_add(&endpoint->places, place) ? 0 : fail_memory(error);
}

static const char *path_of(const struct runtime *runtime)
{
    return runtime->path ? runtime->path : "/metrics";
}

/* Takes "host:port" as well. */
static int add_given(struct endpoint *endpoint, const char *choice, sk_error *error)
{
    const char *scheme_end = strstr(choice, "://");
    const bool has_path = strpbrk(scheme_end ? scheme_end + 3 : choice, "/?");
    if (!*choice || *choice == '/' || *choice == '.')
        return add_place(endpoint, "", error);
    return add_place(endpoint,
                     pool_format(&endpoint->strings, "%s%s%s", scheme_end ? "" : "http://", choice,
                                 has_path ? "" : path_of(endpoint->runtime)),
                     error);
}

static int list_ports(const sk_target *target, id_array *ports, sk_error *error)
{
    array_each (flag, &target->runtime->port_flags) {
        const char *value = arguments_find(&target->arguments, *flag);
        int32_t port;
        if (!value || !parse_id(value, &port))
            continue;
        if (!port)
            return fail(error, SK_NOT_FOUND,
                        "no metrics: %s was started with %s 0; give it a port to have its own figures", target->name,
                        *flag);
        if (!array_add(ports, port))
            return fail_memory(error);
    }
    if (!ports->count)
        array_each (port, &target->runtime->ports)
            if (!array_add(ports, *port))
                return fail_memory(error);
    return 0;
}

static int discover(struct endpoint *endpoint, const sk_target *target, sk_error *error)
{
    scoped_array id_array ports = { 0 };
    scoped_array listener_array listeners = { 0 };
    sk_error cause;
    if (list_ports(target, &ports, error) < 0)
        return -1;
    if (sockets_find_listeners(target->host, target->pid, &ports, &listeners, &cause) < 0)
        return fail(error, cause.status, "no metrics: %s; run as root, or pass --metrics URL", cause.message);
    array_each (listener, &listeners)
        if (add_place(endpoint,
                      pool_format(&endpoint->strings, "http://%s:%u%s", listener->address, listener->port,
                                  path_of(target->runtime)),
                      error) < 0)
            return -1;
    if (listeners.count)
        return 0;
    scoped_text struct text tried = { 0 };
    array_each (port, &ports)
        text_join(&tried, " or ", "%d", *port);
    return fail(error, SK_NOT_FOUND, "no metrics: %s does not listen on %s%s; pass --metrics URL, or --metrics none",
                target->name, ports.count ? "port " : "a port that its flags name", text_string(&tried));
}

int endpoint_find(const sk_target *target, const char *choice, struct endpoint **endpoint, sk_error *error)
{
    *endpoint = NULL;
    const bool has_metrics = target->runtime && target->runtime->metrics.count;
    if (choice ? equal(choice, "none") : !has_metrics || !target->host->live)
        return 0;
    if (!has_metrics)
        return fail(error, SK_BAD_INPUT,
                    "no metrics are known for %s; name them in a description for --runtime, or drop --metrics",
                    target->name);
    scoped(endpoint_free_scoped) struct endpoint *found = allocated(calloc(1, sizeof *found), error);
    if (!found)
        return -1;
    found->runtime = target->runtime;
    if ((choice ? add_given(found, choice, error) : discover(found, target, error)) < 0)
        return -1;
    found->http = http_new(target->host, choice ? 0 : target->pid, error);
    if (!found->http)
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

void endpoint_want_load_only(struct endpoint *endpoint)
{
    endpoint->load_only = true;
}

const char *endpoint_name(const struct endpoint *endpoint)
{
    return endpoint->places.items[0].name;
}

static int feed(void *scrape, const char *bytes, size_t length, sk_error *error)
{
    return scrape_feed(scrape, bytes, length, error);
}

/* Stamps `readings` if this is the reply that brought the busy counters. */
static int request(struct endpoint *endpoint, const char *url, const struct http_limits *limits, struct scrape *scrape,
                   struct readings *readings, sk_error *error)
{
    const bool had_busy = scrape_has(scrape, METRIC_BUSY);
    const uint64_t start_ns = now_ns();
    if (http_get(endpoint->http, url, limits, feed, scrape, error) < 0 || scrape_end_reply(scrape, error) < 0)
        return -1;
    if (!had_busy) {
        readings->time_ns = now_ns();
        readings->took_ns = readings->time_ns - start_ns;
    }
    return 0;
}

static int read_filtered(struct endpoint *endpoint, struct place_to_try *place, const struct http_limits *limits,
                         struct scrape *scrape, struct readings *readings, sk_error *error)
{
    const string_array *filters = &endpoint->runtime->filters;
    const char *url = place->url;
    if (request(endpoint, pool_format(&endpoint->strings, "%s?%s", url, filters->items[0]), limits, scrape, readings,
                error) < 0)
        return -1;
    for (size_t i = 1;
         i < filters->count && scrape->candidates.count && !endpoint->load_only && !place->ignores_filters; i++) {
        const size_t known = scrape->candidates.count;
        const int result = request(endpoint, pool_format(&endpoint->strings, "%s?%s", url, filters->items[i]), limits,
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

static int read_place(struct endpoint *endpoint, struct place_to_try *place, const struct http_limits *limits,
                      struct pool *strings, struct readings *readings, sk_error *error)
{
    scoped(scrape_free) struct scrape scrape;
    scrape_begin(&scrape, endpoint->runtime, strings);
    if (!place->unfiltered && endpoint->runtime->filters.count) {
        if (read_filtered(endpoint, place, limits, &scrape, readings, error) == 0)
            return 0;
        if (error->status != SK_NOT_FOUND)
            return -1;
        scrape_free(&scrape);
        scrape_begin(&scrape, endpoint->runtime, strings);
    }
    if (request(endpoint, place->url, limits, &scrape, readings, error) < 0 ||
        scrape_finish(&scrape, readings, error) < 0)
        return -1;
    place->unfiltered = true;
    return 0;
}

int endpoint_read(struct endpoint *endpoint, const struct http_limits *limits, struct pool *strings,
                  struct readings *readings, sk_error *error)
{
    sk_error cause = { 0 };
    const char *name = "";
    readings->values.count = 0;
    array_each (place, &endpoint->places) {
        name = place->name;
        if (read_place(endpoint, place, limits, strings, readings, &cause) == 0) {
            endpoint->places.items[0] = *place;
            endpoint->places.count = 1;
            readings->outcome = SCRAPE_READ;
            return 0;
        }
        if (cause.status == SK_TIMED_OUT)
            break;
    }
    readings->outcome = cause.status == SK_TIMED_OUT ? SCRAPE_HUNG : SCRAPE_FAILED;
    return fail(error, cause.status, "no metrics from %s: %s; %s", name, cause.message,
                cause.status == SK_TIMED_OUT ? "one stuck or blocked shard does that"
                                             : "pass the right URL with --metrics, or --metrics none");
}
