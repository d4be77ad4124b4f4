/* Where an application tells its own load: finding the place, and reading from it. */
#pragma once

#include "base/clock.h"
#include "host/target.h"
#include "source/metrics/http.h"
#include "source/metrics/scrape.h"

/* A healthy reactor answers in milliseconds, and one that stalls within a second or so. */
#define SCRAPE_SILENCE_NS (1500 * NS_PER_MS)
#define SCRAPE_LIMIT_NS (5 * NS_PER_SECOND)

struct endpoint;
struct run;

/* Without a choice in `access`, looks among the target's own listeners.
 * Gives NULL and no error when metrics are not wanted, or the runtime has none.
 * Fails with SK_BAD_INPUT for a bad URL or file, and otherwise when nothing was found. */
int endpoint_find(const sk_target *target, const sk_profile_options *access, struct endpoint **endpoint,
                  sk_error *error);
void endpoint_free(struct endpoint *endpoint);
DEFINE_SCOPED(struct endpoint, endpoint_free)

/* How many requests the place that answers has had. */
unsigned endpoint_request_count(const struct endpoint *endpoint);

/* For showing: it holds no credentials. */
const char *endpoint_name(const struct endpoint *endpoint);

/* Replaces `readings`, whose outcome is set on failure too. Labels go into `strings`. */
int endpoint_read(struct endpoint *endpoint, const struct run *run, const struct deadline *deadline,
                  struct pool *strings, struct readings *readings, sk_error *error);
