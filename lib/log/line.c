#include "log/line.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>

enum {
    NEEDLE_REPORT,
    NEEDLE_KERNEL,
    NEEDLE_SUPPRESSED
};

const char *const stall_needles[STALL_NEEDLES] = { "Reactor stalled", "kernel callstack:", "uppressed " };

/* perf's marker for the start of a context is a small negative number. */
#define FIRST_MARKER (UINT64_MAX - 4095)
#define NO_BREAK_SPACE "\xc2\xa0"

static void strip_colours(char *text)
{
    char *written = strchr(text, '\033');
    for (const char *next = written; next && *next;) {
        if (*next == '\033' && next[1] == '[') {
            next += 2 + strspn(next + 2, "0123456789;?");
            next += *next != '\0';
        } else {
            *written++ = *next++;
        }
    }
    if (written)
        *written = '\0';
}

/* Browsers and chat programs put these into pasted text. */
static void plain_spaces(char *text)
{
    char *written = strstr(text, NO_BREAK_SPACE);
    for (const char *next = written; next && *next; next++) {
        const bool is_space = after_prefix(next, NO_BREAK_SPACE);
        next += is_space;
        *written++ = (char)(is_space ? ' ' : *next);
    }
    if (written)
        *written = '\0';
}

bool logged_frame_parse(char *word, struct logged_frame *frame)
{
    char *plus = strrchr(word, '+');
    const char *digits = after_prefix(plus ? plus + 1 : word, "0x");
    /* syslog and JSON logs may close a bracket or a quote after the last one. */
    if (!digits || !scan_hex(&digits, &frame->address) || digits[strspn(digits, "]\"},")])
        return false;
    if (plus)
        *plus = '\0';
    frame->module = plus ? word : "";
    return true;
}

/* Returns whether there was nothing else. */
static bool take_frames(char *text, struct stall_line *line)
{
    char *state;
    for (char *word = strtok_r(text, " \t", &state); word; word = strtok_r(NULL, " \t", &state)) {
        struct logged_frame frame;
        if (equal(word, "(BuildId:") && (word = strtok_r(NULL, " \t", &state))) {
            const size_t length = strspn(word, "0123456789abcdef");
            line->build_id = word[length] == ')' ? word : "";
            word[length] = '\0';
            return true;
        }
        if (!word || !logged_frame_parse(word, &frame))
            return false;
        if (frame.address < FIRST_MARKER && line->frame_count < TRACE_LIMIT)
            line->frames[line->frame_count++] = frame;
    }
    return true;
}

static void read_prefix(const char *text, const char *end, struct stall_line *line)
{
    for (const char *next = text; next < end; next++) {
        const char *cursor = next + 1;
        uint64_t values[3];
        if (*next == '[' && scan_decimal(&cursor, values) && after_prefix(cursor, "]:") && values[0] <= INT32_MAX)
            line->pid = (int32_t)values[0];
        if (line->second_of_day >= 0 || *next != ':' || next - text < 2 || !isdigit((unsigned char)next[-2]))
            continue;
        cursor = next - 2;
        if (scan_decimal(&cursor, &values[0]) && *cursor++ == ':' && scan_decimal(&cursor, &values[1]) &&
            *cursor++ == ':' && scan_decimal(&cursor, &values[2]) && values[0] < 24 && values[1] < 60 &&
            values[2] <= 60)
            line->second_of_day = (int32_t)(values[0] * 3600 + values[1] * 60 + values[2]);
    }
}

static bool number_after(const char *text, const char *words, uint64_t *value, const char *unit)
{
    const char *cursor = strstr(text, words);
    cursor = cursor ? cursor + strlen(words) : NULL;
    return cursor && scan_decimal(&cursor, value) && *value <= INT32_MAX && after_prefix(cursor, unit);
}

static void read_report(char *text, char *report, struct stall_line *line)
{
    uint64_t shard;
    if (!number_after(report, "stalled for ", &line->duration_ms, " ms"))
        return;
    line->kind = LINE_REPORT;
    if (!number_after(text, "message repeated ", &line->count, " times") || !line->count)
        line->count = 1;
    if (number_after(report, " on shard ", &shard, "") && shard <= UINT16_MAX)
        line->shard = (int32_t)shard;
    char *trace = strstr(report, "Backtrace:");
    line->has_trace = trace;
    if (trace) {
        *trace = '\0';
        take_frames(trace + strlen("Backtrace:"), line);
    }
    char *group = strstr(report, "scheduling group ");
    if (!group)
        return;
    group = trim(group + strlen("scheduling group "));
    char *stop = strstr(group, ". ");
    if (stop)
        *stop = '\0';
    if (ends_with(group, "."))
        group[strlen(group) - 1] = '\0';
    line->group = group;
}

/* A frame stands alone behind the log's prefix; a sentence that happens to end in an address does not. */
static void read_trace_line(char *text, struct stall_line *line)
{
    text = trim(text);
    char *last = text + strlen(text);
    while (last > text && !isblank((unsigned char)last[-1]))
        last--;
    const char *before = last;
    while (before > text && isblank((unsigned char)before[-1]))
        before--;
    read_prefix(text, last, line);
    const bool after_log_prefix =
        before > text && (strchr(":]|", before[-1]) || (before - text > 2 && before[-1] == 'F' && before[-2] == ' '));
    if (equal(last, "Backtrace:"))
        line->kind = LINE_TRACE_START;
    else if (after_log_prefix && take_frames(last, line))
        line->kind = LINE_FRAME;
    else if (!after_log_prefix && take_frames(text, line) && line->frame_count)
        line->kind = LINE_ADDRESSES;
}

void stall_line_parse(char *text, struct stall_line *line)
{
    line->kind = LINE_OTHER;
    line->shard = line->second_of_day = -1;
    line->pid = 0;
    line->group = line->build_id = "";
    line->frame_count = 0;
    strip_colours(text);
    plain_spaces(text);
    char *found;
    if ((found = strstr(text, stall_needles[NEEDLE_REPORT]))) {
        read_prefix(text, found, line);
        read_report(text, found, line);
    } else if ((found = strstr(text, stall_needles[NEEDLE_KERNEL]))) {
        read_prefix(text, found, line);
        take_frames(found + strlen(stall_needles[NEEDLE_KERNEL]), line);
        line->kind = LINE_KERNEL_TRACE;
    } else if (number_after(text, "Rate-limit: suppressed ", &line->count, " backtrace")) {
        line->kind = LINE_SUPPRESSED;
    } else if (number_after(text, "Suppressed ", &line->count, " messages")) {
        line->kind = LINE_JOURNAL_GAP;
    } else {
        read_trace_line(text, line);
    }
}
