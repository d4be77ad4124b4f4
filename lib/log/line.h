/* What one line of a Seastar log says about stalls. */
#pragma once

#include "base/array.h"

#define TRACE_LIMIT 256

enum line_kind {
    LINE_OTHER,
    LINE_REPORT,       /* "Reactor stalled for N ms", perhaps with its trace */
    LINE_TRACE_START,  /* "Backtrace:" alone */
    LINE_FRAME,        /* one address behind the log's prefix */
    LINE_ADDRESSES,    /* nothing but addresses: a frame, or the rest of a wrapped line */
    LINE_KERNEL_TRACE, /* "kernel callstack:" */
    LINE_SUPPRESSED,   /* the reactor left out `count` reports */
    LINE_JOURNAL_GAP,  /* journald left out `count` lines of any kind */
};

struct logged_frame {
    const char *module; /* "" for the program itself */
    uint64_t address;
};

/* Its strings point into the line. */
struct stall_line {
    enum line_kind kind;
    uint64_t count; /* for a report, how often syslog says that it came */
    uint64_t duration_ms;
    int32_t shard;                /* or -1 */
    int32_t pid;                  /* from the prefix, or 0 */
    int32_t second_of_day;        /* likewise, or -1 */
    const char *group, *build_id; /* or "" */
    bool has_trace;
    struct logged_frame frames[TRACE_LIMIT];
    size_t frame_count;
};

/* Every line that can start something holds one of these. */
#define STALL_NEEDLES 3
extern const char *const stall_needles[STALL_NEEDLES];

/* Cuts the line up in place. */
void stall_line_parse(char *text, struct stall_line *line);

/* Reads "0x2b71c4" or "/lib64/libc.so.6+0x3c04f", and cuts the word at the plus. */
bool logged_frame_parse(char *word, struct logged_frame *frame);
