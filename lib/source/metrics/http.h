/* GET requests through libcurl, with the body streamed to the caller and every wait bounded. */
#pragma once

#include "host/host.h"
#include "source/metrics/access.h"
#include "source/metrics/deadline.h"

struct http;

typedef int http_sink(void *context, const char *bytes, size_t length, sk_error *error);

/* With a `pid`, connects from that process's network namespace and never through a proxy; else `host` may be NULL.
 * Fails with SK_BAD_INPUT when a file of `access` cannot be used. */
struct http *http_new(const struct host *host, int32_t pid, const sk_profile_options *access, sk_error *error);
void http_free(struct http *http);

/* Fails with SK_TIMED_OUT only when the server took the connection and then fell silent,
 * and with SK_NOT_FOUND when it answered with an error status. Redirects are not followed. */
int http_get(struct http *http, const char *url, const struct deadline *deadline, http_sink *sink, void *context,
             sk_error *error);

/* The start of the last reply's body, if its status was not 200. */
const char *http_refusal(const struct http *http);
/* The URL without credentials or query, for showing. To be freed; NULL unless it is an HTTP or HTTPS URL. */
char *http_public_url(const char *url);

/* For an address without one: "https://" if there are files for TLS, else "http://". */
const char *http_scheme(const sk_profile_options *access);
