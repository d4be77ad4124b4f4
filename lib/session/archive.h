/* A folder of recordings as one history, by the clock. A single recording is a history too. */
#pragma once

#include "base/clock_time.h"
#include "recording/digest.h"
#include "session/report.h"

struct archived_file {
    const char *path;
    uint64_t bytes;
    struct digest digest; /* without its incidents */
};

/* A stretch in which one process was recorded without a break. */
struct coverage {
    int64_t start_ms, end_ms;
    const struct digest *digest;
};

/* A zeroed one can be closed. */
struct archive {
    const char *path;
    ARRAY(struct archived_file) files; /* in the order of their start, as are the next two */
    ARRAY(struct coverage) covered;
    incident_array incidents;
    int64_t end_ms;
    string_array remarks; /* on the files that could not be read */
    bool lacks_chunk;     /* one of those was surely ours */
    const char *newest;   /* the path of the file that was written last, whatever the clock did */
    struct pool strings;
};

/* Fails when it has no recording with clock times. */
int archive_open(struct archive *archive, const char *path, const struct replay_options *options, sk_error *error);
void archive_close(struct archive *archive);

/* How things stood just before a report's time. */
struct look_back {
    double seconds;     /* 0 when that was not recorded */
    int32_t shard;      /* the one in trouble, or else the hottest */
    double load;        /* its load then */
    char warnings[128]; /* their ids, or "" */
};

/* Reports on the worst incident at that time, or else on the seconds around it. `before` may be NULL. */
sk_report *archive_report_at(const struct archive *archive, struct clock_time time,
                             const struct replay_options *options, const sk_profile_options *profile,
                             struct look_back *before, sk_error *error);

sk_report *archive_report_between(const struct archive *archive, int64_t from_ms, int64_t to_ms,
                                  const struct replay_options *options, const sk_profile_options *profile,
                                  sk_error *error);

/* On as much of the latest time as is quick to read. */
sk_report *archive_report_latest(const struct archive *archive, const struct replay_options *options,
                                 const sk_profile_options *profile, sk_error *error);

/* A window's start and end in Unix time; and the same as text. */
int64_t window_start_ms(const struct window *window);
int64_t window_end_ms(const struct window *window);
void text_add_window(struct text *text, const struct window *window);
