#include "log/message.h"

#include "base/number.h"
#include "base/text.h"
#include "log/listings.h"

#include <ctype.h>
#include <stdio.h>

/* perf's marker for the start of a context is a small negative number. */
#define FIRST_MARKER (UINT64_MAX - 4095)
#define AMOUNT_LIMIT (UINT64_C(1) << 62)
#define REPEAT_LIMIT 1000000
/* A sentence may end in an address or two. */
#define LEAST_FRAMES_OF_OTHER 3

static const char stall_words[] = "Reactor stalled";

bool logged_frame_parse(char *word, struct logged_frame *frame)
{
    char *plus = strrchr(word, '+');
    const char *digits = after_prefix(plus ? plus + 1 : word, "0x");
    /* syslog, JSON and chats may close a bracket or a quote after the last one. */
    if (!digits || !scan_hex(&digits, &frame->address) || (*digits && digits[strspn(digits, "])\"'`},;.")]))
        return false;
    if (plus)
        *plus = '\0';
    frame->module = plus ? word : "";
    frame->function = NULL;
    return true;
}

const char *build_id_parse(char *text)
{
    text += strspn(text, " `");
    size_t length = 0;
    for (; isxdigit((unsigned char)text[length]); length++)
        text[length] = (char)tolower((unsigned char)text[length]);
    text[length] = '\0';
    return length >= LEAST_BUILD_ID_DIGITS ? text : "";
}

/* Returns whether there was nothing else. */
bool message_take_frames(char *text, struct message *message)
{
    char *id = strstr(text, "(BuildId:");
    if (id) {
        *id = '\0';
        message->build_id = build_id_parse(id + strlen("(BuildId:"));
    }
    for (char *rest = text; rest && *(rest += *rest == ' ');) {
        struct logged_frame frame;
        if (!logged_frame_parse(strsep(&rest, " "), &frame))
            return false;
        if (frame.address < FIRST_MARKER && message->frame_count < TRACE_LIMIT)
            message->frames[message->frame_count++] = frame;
    }
    return true;
}

static void squeeze_blanks(char *text)
{
    char *written = text;
    if (!strchr(text, '\t') && !strstr(text, "  "))
        return;
    for (const char *next = text; *next; next++)
        if (!isblank((unsigned char)*next) || !isblank((unsigned char)next[1]))
            *written++ = (char)(*next == '\t' ? ' ' : *next);
    *written = '\0';
}

char *after_words(char *text, const char *words)
{
    char *found = strstr(text, words);
    return found ? found + strlen(words) : NULL;
}

bool message_number_at(const char *cursor, uint64_t *value, const char *unit)
{
    uint64_t number;
    if (!cursor || !scan_decimal(&cursor, &number) || number > AMOUNT_LIMIT ||
        strncasecmp(cursor + (*cursor == ' '), unit, strlen(unit)) != 0)
        return false;
    *value = number;
    return true;
}

static void read_shard(const char *digits, struct message *message)
{
    uint64_t shard;
    if (message_number_at(digits, &shard, "") && shard <= UINT16_MAX)
        message->shard = (int32_t)shard;
}

/* Numbers differ from one report to the next, so each becomes an N. */
static void set_detail(struct message *message, const char *text, size_t length)
{
    size_t used = 0;
    for (size_t i = 0; i < length && used + 1 < sizeof message->detail; i++) {
        const bool is_number = isdigit((unsigned char)text[i]) && (!i || !isalpha((unsigned char)text[i - 1]));
        message->detail[used++] = (char)(is_number ? 'N' : text[i]);
        while (is_number && i + 1 < length && (isxdigit((unsigned char)text[i + 1]) || text[i + 1] == 'x'))
            i++;
    }
    while (used && strchr(" ,.:-", message->detail[used - 1]))
        used--;
    message->detail[used] = '\0';
}

static bool starts_with_frame(const char *text)
{
    const char *address = strstr(text, "0x");
    return address && address < text + strcspn(text, " ") && (address == text || address[-1] == '+');
}

/* The words that a trace follows. `frames` is set past them. */
static char *find_trace_words(char *text, char **frames)
{
    static const char *const words[] = { "backtrace below:", "backtrace:", "at:", "at" };
    for (char *next = text; next; next = after_words(next, " ")) {
        for (size_t i = 0; i < COUNT_OF(words) && ((*next | 0x20) == 'a' || (*next | 0x20) == 'b'); i++) {
            if (strncasecmp(next, words[i], strlen(words[i])) != 0)
                continue;
            char *rest = next + strlen(words[i]);
            if (!*rest || (*rest == ' ' && starts_with_frame(rest + 1))) {
                *frames = rest;
                return next;
            }
        }
    }
    return NULL;
}

/* What any heading may have. Cuts the text before its trace. */
void message_read_heading(char *text, char *words, enum report_kind report, struct message *message)
{
    char *frames;
    char *trace = find_trace_words(words, &frames);
    /* A last line may be cut within its first address. */
    if (!trace && (trace = strstr(words, "Backtrace:")))
        frames = trace + strlen("Backtrace:");
    message->kind = MESSAGE_HEADING;
    message->report = report;
    message->has_trace = trace;
    if (trace) {
        message_take_frames(frames, message);
        *trace = '\0';
    }
    if (!message_number_at(after_words(text, "message repeated "), &message->count, "times") || !message->count)
        message->count = 1;
    message->count = least_of(message->count, REPEAT_LIMIT);
    message_number_at(after_words(text, "rate limiting dropped "), &message->dropped, "similar");
    read_shard(after_words(text, "[shard "), message);
}

/* " on shard 3, in scheduling group main." */
static void read_place(char *text, struct message *message)
{
    const char *shard = strcasestr(text, " on shard ");
    read_shard(shard ? shard + strlen(" on shard ") : NULL, message);
    char *group = after_words(text, "scheduling group ");
    if (!group)
        return;
    char *stop = strstr(group, ". ");
    if (stop)
        *stop = '\0';
    group[strcspn(group, "\"`]")] = '\0';
    group = trim(group);
    if (ends_with(group, "."))
        group[strlen(group) - 1] = '\0';
    message->group = group;
}

static bool read_stall(char *text, struct message *message)
{
    char *words = strstr(text, stall_words);
    if (!words && !(words = strcasestr(text, stall_words)))
        return false;
    const char *rest = words + strlen(stall_words);
    if (strncasecmp(rest, " for ", 5) != 0 || !message_number_at(rest + 5, &message->amount, "ms") ||
        message->amount > INT32_MAX) {
        message->kind = MESSAGE_UNREAD;
        return true;
    }
    const char *omission = strstr(words, "backtrace omitted (");
    if (omission && strchr(omission, ')'))
        set_detail(message, omission, strcspn(omission, ")") + 1);
    message_read_heading(text, words, REPORT_STALL, message);
    read_place(words, message);
    message->from_signal = true;
    return true;
}

static bool read_crash(char *text, struct message *message)
{
    static const char *const causes[] = { "Segmentation fault", "Invalid instruction", "Got SIG", "Aborting",
                                          "Signal " };
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        char *cause = strstr(text, causes[i]);
        if (!cause)
            continue;
        char *rest = cause + strlen(causes[i]);
        rest += strspn(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS);
        const bool has_shard = after_prefix(rest, " on shard ");
        if (!has_shard && !equal(rest, ".") && !after_prefix(rest, ". Backtrace:"))
            continue;
        snprintf(message->detail, sizeof message->detail, "%.*s", (int)(rest - cause), cause);
        message_read_heading(text, rest, REPORT_CRASH, message);
        read_place(rest, message);
        message->from_signal = true;
        message->needs_trace = !has_shard;
        return true;
    }
    return false;
}

static bool read_allocation(char *text, struct message *message)
{
    char *size = after_words(text, "oversized allocation: ");
    const enum report_kind report = size ? REPORT_OVERSIZED_ALLOCATION : REPORT_FAILED_ALLOCATION;
    size = size ? size : after_words(text, "Failed to allocate ");
    if (message_number_at(size, &message->amount, "bytes"))
        message_read_heading(text, size, report, message);
    else if (report == REPORT_OVERSIZED_ALLOCATION)
        message->kind = MESSAGE_UNREAD;
    return message->kind != MESSAGE_OTHER;
}

static bool read_ignored_future(char *text, struct message *message)
{
    char *exception = after_words(text, "Exceptional future ignored: ");
    if (!exception)
        return false;
    /* The exception's own text may have an address, or a trace. */
    char *trace = after_words(exception, ", backtrace:");
    message_read_heading(text, trace ? trace - strlen("backtrace:") : exception, REPORT_IGNORED_FUTURE, message);
    const char *what = strstr(exception, " (");
    set_detail(message, exception, what ? (size_t)(what - exception) : strlen(exception));
    return true;
}

static bool read_long_queue(char *text, struct message *message)
{
    char *group = after_words(text, "Too long queue accumulated for ");
    char *size = group ? strstr(group, " (") : NULL;
    if (!size || !message_number_at(size + 2, &message->amount, "tasks")) {
        message->kind = group ? MESSAGE_UNREAD : MESSAGE_OTHER;
        return group;
    }
    message_read_heading(text, size, REPORT_LONG_QUEUE, message);
    *size = '\0';
    message->group = group;
    message->opens = LISTING_QUEUE;
    return true;
}

static bool read_note(char *text, struct message *message)
{
    char *rest;
    if ((rest = after_words(text, "kernel callstack:"))) {
        message_take_frames(rest, message);
        message->kind = MESSAGE_KERNEL_TRACE;
    } else if (message_number_at(after_words(text, "Rate-limit: suppressed "), &message->amount, "backtrace")) {
        message->kind = MESSAGE_SUPPRESSED;
    } else if (message_number_at(after_words(text, "Suppressed "), &message->amount, "messages")) {
        message->kind = MESSAGE_JOURNAL_GAP;
    } else if ((rest = after_words(text, "with build-id ")) && *(message->build_id = build_id_parse(rest))) {
        message->kind = MESSAGE_BANNER;
    }
    message->amount = least_of(message->amount, INT32_MAX);
    return message->kind != MESSAGE_OTHER;
}

/* Crimson's " 3# FUNCTION in MODULE". An address there is of that one run, as the module was then loaded. */
static bool read_named_frame(char *text, struct message *message)
{
    char *mark = text + strspn(text, DIGITS);
    if (mark == text || *mark != '#' || mark[1] != ' ')
        return false;
    char *name = mark + 2;
    char *place = strstr(name, " in ");
    place = place ? place : strstr(name, " at ");
    if (place)
        *place = '\0';
    struct logged_frame frame = { .module = place ? place + strlen(" in ") : "", .function = name };
    const char *digits = after_prefix(name, "0x");
    if (digits && scan_hex(&digits, &frame.address))
        frame.function = "";
    message->frames[message->frame_count++] = frame;
    message->kind = MESSAGE_FRAMES;
    return true;
}

static bool read_other_trace(char *text, bool is_indented, struct message *message)
{
    char *frames;
    char *words = find_trace_words(text, &frames);
    if (!words)
        return false;
    const bool is_start = after_prefix(words, "Backtrace:") && (words - text < 2 || strchr(":]|", words[-2]));
    const bool says_trace = (*words | 0x20) == 'b';
    message_read_heading(text, words, REPORT_OTHER, message);
    if (!says_trace && !is_indented && message->frame_count < LEAST_FRAMES_OF_OTHER) {
        message->kind = MESSAGE_OTHER;
        return true;
    }
    const char *logger = strstr(text, "[shard ") ? after_words(strstr(text, "[shard "), "] ") : NULL;
    set_detail(message, logger ? logger : text, strlen(logger ? logger : text));
    message->kind = is_start ? MESSAGE_TRACE_START : MESSAGE_HEADING;
    message->report = after_prefix(message->detail, "assert") ? REPORT_CRASH : REPORT_OTHER;
    message->needs_trace = true;
    return true;
}

/* Behind a prefix that we do not know, a frame stands alone; a sentence that ends in an address does not. */
static void read_frames(char *text, struct message *message)
{
    char *last = strrchr(text, ' ');
    if (last && !starts_with_frame(text) && !after_prefix(text, "(BuildId:"))
        text = strchr(":]|\">", last[-1]) ? last + 1 : NULL;
    if (text && message_take_frames(text, message) && (message->frame_count || *message->build_id))
        message->kind = MESSAGE_FRAMES;
}

void message_clear(struct message *message)
{
    memset(message, 0, offsetof(struct message, frames));
    message->frame_count = 0;
    message->count = 1;
    message->shard = -1;
    message->group = message->build_id = "";
}

void message_parse(char *text, struct message *message)
{
    message_clear(message);
    text = trim(text);
    /* The end of a table's cell, or of a chat's block of code. */
    for (size_t length = strlen(text); length && strchr("\"`", text[length - 1]);)
        text[--length] = '\0';
    /* Old releases put each frame on a line of its own, and indent even the first. */
    const bool is_indented = strstr(text, "at  ") || strstr(text, "at:  ");
    squeeze_blanks(text);
    if ((starts_with_frame(text) && !strstr(text, stall_words)) ||
        (!read_stall(text, message) && !read_listed_heading(text, message) && !read_note(text, message) &&
         !read_crash(text, message) && !read_ignored_future(text, message) && !read_allocation(text, message) &&
         !read_long_queue(text, message) && !read_named_frame(text, message) &&
         !read_other_trace(text, is_indented, message)))
        read_frames(text, message);
}

char *message_find_second(char *text)
{
    char *first = strstr(text, "Reactor stalled for");
    return first ? strstr(first + 1, "Reactor stalled for") : NULL;
}
