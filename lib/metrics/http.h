/* GET requests through libcurl, with the body streamed to the caller and every wait bounded. */
#pragma once

#include "host/host.h"

struct http;

struct http_limits {
    uint64_t silence_ns;  /* how long the server may send nothing */
    uint64_t deadline_ns; /* on the monotonic clock */
    /* Polled while waiting; true gives up. May be NULL. */
    bool (*cancelled)(void *context);
    void *context;
};

typedef int http_sink(void *context, const char *bytes, size_t length, sk_error *error);

/* With a `pid`, connects from that process's network namespace and never through a proxy. */
struct http *http_new(const struct host *host, int32_t pid, sk_error *error);
void http_free(struct http *http);

/* Fails with SK_TIMED_OUT only when the server took the connection and then fell silent,
 * and with SK_NOT_FOUND when it answered with an error status. Redirects are not followed. */
int http_get(struct http *http, const char *url, const struct http_limits *limits, http_sink *sink, void *context,
             sk_error *error);

/* The URL without credentials or query, for showing. To be freed; NULL unless it is an HTTP or HTTPS URL. */
char *http_public_url(const char *url);
