/* Findings of window after window, joined into incidents with a start and an end. */
#pragma once

#include "rules/report.h"

#define INCIDENT_ID_BYTES 32
#define INCIDENT_CAUSE_BYTES 200

/* The kind of request that fared worst, at its worst. Figures are NaN when they were not measured. */
struct incident_requests {
    char kind[INCIDENT_ID_BYTES]; /* "" where the application does not tell */
    double per_second, failed_percent, p99_ms;
};

struct incident {
    int64_t start_ms, end_ms; /* Unix time */
    int64_t worst_ms;         /* the start of its longest stall, or of its worst step */
    char id[INCIDENT_ID_BYTES];
    struct traits traits;
    sk_severity severity;
    hwloc_bitmap_t shards;            /* empty when it is about none */
    char cause[INCIDENT_CAUSE_BYTES]; /* the finding's message; of stalls, where they were */
    double longest_ms;                /* of stalls; else 0 */
    struct incident_requests requests;
    bool is_sudden;     /* it does its harm at once, and need not last */
    bool follows_break; /* nothing was measured just before it */
};

typedef ARRAY(struct incident) incident_array;

/* Sets its id, and the traits that go with that. */
void incident_name(struct incident *incident, const char *id);

/* Copies it, or joins it to a recent one of its kind. False when memory is exhausted. */
bool incidents_add(incident_array *incidents, const struct incident *incident);

/* Adds the report's warnings, and its long stalls; with `sudden_only`, only stalls, bursts and stuck shards.
 * What is sudden must have ended after `after_ms`. */
bool incidents_add_report(incident_array *incidents, const sk_report *report, bool sudden_only, int64_t after_ms);

/* Drops those that ended before then. */
void incidents_forget(incident_array *incidents, int64_t before_ms);
void incidents_free(incident_array *incidents);

/* Adds what happened, as a phrase or a sentence. */
void text_add_incident(struct text *text, const struct incident *incident);
