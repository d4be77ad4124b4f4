/* What top has on its screen, and what each key does to that. */
#pragma once

#include "shardprof/top_table.h"

enum view {
    VIEW_SHARDS,
    VIEW_FUNCTIONS,
    VIEW_CALLERS,
    /* These lie over one of the others. */
    VIEW_FINDINGS,
    VIEW_HELP,
    VIEW_COUNT,
};

/* A zeroed one shows the shards, and has no report yet. */
struct screen {
    const sk_report *report;       /* or NULL */
    const struct history *history; /* up to that report */
    time_t reported_at;
    bool leaves, paused;
    struct text message; /* in place of the list of keys, until the next key */

    shard_row_array rows;
    enum order order;
    enum view view, beneath;
    uint64_t chosen_key;            /* of a row; 0 for whichever is first */
    char *function;                 /* the chosen one; NULL for whichever is first */
    uint32_t typed_number;          /* the digits so far */
    int32_t first_line[VIEW_COUNT]; /* that is in sight */
    int32_t width, page_lines;      /* when it was last drawn */
};

/* Both must stay as they are until the next call. */
void screen_set_report(struct screen *screen, const sk_report *report, const struct history *history);
/* Takes a character or an `enum special_key`, and passes over those that mean nothing to it. */
void screen_press(struct screen *screen, int32_t key);
void screen_draw(struct screen *screen);
void screen_free(struct screen *screen);
