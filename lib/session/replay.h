/* The steps of reporting on a file, for those who read several. */
#pragma once

#include "recording/reader.h"
#include "session/report.h"

/* How far a range may grow to take in the scrapes at its ends. */
#define SCRAPE_REACH_MS 11000

/* A zeroed one can be loaded. */
struct replay {
    struct catalog *catalog; /* set it before preparing */
    struct trace *trace;
    struct recorded recorded;
    bool is_recording, is_imported;
    const struct runtime *rules; /* once prepared; may be NULL */
};

int replay_load(struct replay *replay, const char *path, const struct replay_options *options, sk_error *error);
void replay_set_retention(struct trace *trace, const struct replay_options *options);

/* Names what has no names yet, and chooses the rules. */
int replay_prepare(struct replay *replay, const struct replay_options *options, sk_error *error);

/* The trace must outlive the report. */
sk_report *replay_report(const struct replay *replay, const char *path, struct time_range range,
                         const sk_profile_options *options, sk_error *error);

/* The same on a range that the user chose. Where that cuts through so many of a recorder's steps between scrapes that
 * the application's counters would be lost, it is widened to them, with a remark. */
sk_report *replay_report_part(const struct replay *replay, const char *path, struct time_range range,
                              const sk_profile_options *options, sk_error *error);

/* As report_read, of a file that is open. */
sk_report *report_read_input(struct input *input, const struct replay_options *options,
                             const sk_profile_options *profile, sk_error *error);

void replay_close(struct replay *replay);
