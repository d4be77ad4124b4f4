#include "log/listings.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

/* The "FILE:LINE" that ends at `end`, or NULL. */
static const char *place_before(const char *text, const char *end)
{
    const char *start = end;
    while (start > text && isdigit((unsigned char)start[-1]))
        start--;
    if (start == end || start == text || start[-1] != ':')
        return NULL;
    while (start > text && !strchr(" (", start[-1]))
        start--;
    return start;
}

/* The first "FILE:LINE" that `mark` follows. */
static const char *find_place(const char *text, const char *mark, int *length)
{
    for (const char *end = text; (end = strstr(end, mark)); end++) {
        const char *start = place_before(text, end);
        *length = start ? (int)(end - start) : 0;
        if (start && memchr(start, '.', (size_t)*length) && !isdigit((unsigned char)*start))
            return start;
    }
    return NULL;
}

/* As the C library and Seastar, Redpanda, and Crimson spell it. The last has its condition on another line. */
static bool read_assertion(char *text, struct message *message)
{
    const char *condition = after_words(text, ": Assertion `");
    const char *end = condition ? strstr(condition, " failed") : NULL;
    const char *place = NULL;
    int length = 0;
    if (end && end > condition) {
        place = find_place(text, ": ", &length);
        end--;
    } else if (strstr(text, "Assert failure: (") && (condition = after_words(text, ") '"))) {
        place = find_place(text, ") '", &length);
        end = strstr(condition, "' ") ? strstr(condition, "' ")
                                      : condition + strlen(condition) - ends_with(condition, "'");
    } else if ((condition = after_words(text, "FAILED ceph_assert("))) {
        place = find_place(text, ": ", &length);
        end = strrchr(condition, ')') ? strrchr(condition, ')') : condition;
    } else if (strstr(text, "', ceph_assert(")) {
        place = find_place(text, " : In function", &length);
        end = condition = "";
    }
    if (!place)
        return false;
    char detail[DETAIL_BYTES];
    snprintf(detail, sizeof detail, "assertion %s%.*s%sfailed at %.*s", end > condition ? "'" : "",
             (int)least_of((uint64_t)(end - condition), DETAIL_BYTES / 2), condition, end > condition ? "' " : "",
             length, place);
    message_read_heading(text, text + strlen(text), REPORT_CRASH, message);
    memcpy(message->detail, detail, sizeof detail);
    message->is_assertion = true;
    return true;
}

/* "Process 100 (scylla) of user 997 dumped core." */
static bool read_core(char *text, struct message *message)
{
    const char *name = after_words(text, " (");
    if (!strstr(text, " dumped core") || !name ||
        !message_number_at(after_words(text, "Process "), &message->core_pid, "("))
        return false;
    snprintf(message->detail, sizeof message->detail, "%.*s dumped core",
             (int)least_of(strcspn(name, ")"), DETAIL_BYTES / 2), name);
    message_read_heading(text, text + strlen(text), REPORT_CRASH, message);
    message->has_trace = true;
    message->opens = LISTING_CORE;
    return true;
}

/* "size: 4096 count: 2 at: 0x1 0x2", or the same without its words. */
static bool read_site(char *text, struct message *message)
{
    char *size = after_words(text, "size: ");
    char *frames = strstr(size ? size : text, " 0x");
    if (!frames || (!size && strspn(text, DIGITS " ") < (size_t)(frames - text)) ||
        !message_number_at(size ? size : text, &message->amount, ""))
        return false;
    frames[strcspn(frames, "|")] = '\0';
    message_take_frames(frames, message);
    return message->frame_count;
}

static bool read_memory_dump(char *text, struct message *message)
{
    const bool has_sites = strstr(text, "alloc sites: ") && strstr(text, "size: ");
    if (!has_sites && !strstr(text, "Dumping seastar memory diagnostics"))
        return false;
    if (has_sites)
        read_site(strstr(text, "size: "), message);
    message_read_heading(text, text + strlen(text), REPORT_MEMORY_DUMP, message);
    message->opens = has_sites ? LISTING_NONE : LISTING_MEMORY;
    return true;
}

static void set_table(struct message *message, const char *name, const char *ends)
{
    snprintf(message->detail, sizeof message->detail, "%.*s", (int)least_of(strcspn(name, ends), DETAIL_BYTES - 1),
             name);
    char *slash = strchr(message->detail, '/');
    if (slash)
        *slash = '.';
}

static bool read_table_warning(char *text, struct message *message)
{
    static const struct {
        const char *word;
        enum report_kind kind;
    } large[] = { { "partition ", REPORT_LARGE_PARTITION },
                  { "row ", REPORT_LARGE_ROW },
                  { "cell ", REPORT_LARGE_CELL },
                  { "collection ", REPORT_LARGE_COLLECTION } };
    const char *table = after_words(text, "tombstones for ");
    const char *what = after_words(text, "Writing large ");
    enum report_kind kind = REPORT_KINDS;
    if (table && strstr(text, " live ") &&
        message_number_at(after_words(strstr(text, " live "), " and "), &message->amount, "")) {
        kind = REPORT_TOMBSTONES;
        set_table(message, table, " ");
    } else if (strstr(text, "timed out, dumping permit diagnostics") ||
               strstr(text, "queue overload, dumping permit diagnostics")) {
        kind = REPORT_SEMAPHORE_TIMEOUT;
        message->opens = LISTING_PERMITS;
    }
    what = what && after_prefix(what, "static ") ? what + strlen("static ") : what;
    for (size_t i = 0; what && i < COUNT_OF(large); i++)
        if (after_prefix(what, large[i].word) && strrchr(what, '(') &&
            message_number_at(strrchr(what, '(') + 1, &message->amount, "bytes")) {
            kind = large[i].kind;
            set_table(message, what + strlen(large[i].word), ": ");
        }
    if (kind != REPORT_KINDS)
        message_read_heading(text, text + strlen(text), kind, message);
    return kind != REPORT_KINDS;
}

bool read_listed_heading(char *text, struct message *message)
{
    return read_table_warning(text, message) || read_assertion(text, message) || read_core(text, message) ||
           read_memory_dump(text, message);
}

/* " 5000: TASK". The lines without a count are the tasks that wait for it. */
static enum listing read_queued(char *text, struct message *message)
{
    char *mark = text + strspn(text, DIGITS);
    if (mark == text || *mark != ':' || !mark[1] || isdigit((unsigned char)mark[1]) ||
        !message_number_at(text, &message->amount, ":"))
        return !*text || (!strchr(text, ' ') && place_before(text, text + strlen(text))) ? LISTING_QUEUE : LISTING_NONE;
    message->frames[message->frame_count++] = (struct logged_frame){ .module = "", .function = trim(mark + 1) };
    message->kind = MESSAGE_LISTED;
    return LISTING_QUEUE;
}

/* "100 100 2048K ks.t/data-query/waiting" */
static enum listing read_permits(char *text, struct message *message)
{
    const char *last = text + strlen(text);
    while (last > text && !isblank((unsigned char)last[-1]))
        last--;
    if (isdigit((unsigned char)*text) && strchr(last, '/') && *last != '*' &&
        message_number_at(text, &message->amount, "")) {
        snprintf(message->detail, sizeof message->detail, "%.*s", (int)least_of(strcspn(last, "/"), DETAIL_BYTES - 1),
                 last);
        message->kind = MESSAGE_PERMITS;
    }
    return equal(last, "total") ? LISTING_NONE : LISTING_PERMITS;
}

/* "#0  0x00000000006100c3 SYMBOL (scylla + 0x4100c3)". The first thread is the one that crashed. */
static enum listing read_core_line(enum listing listing, char *text, struct message *message)
{
    char *address = *text == '#' && isdigit((unsigned char)text[1]) ? strstr(text, " 0x") : NULL;
    char *name = address ? strchr(address + 1, ' ') : NULL;
    if (!name)
        return listing == LISTING_CORE ? LISTING_CORE : LISTING_NONE;
    char *module = strrchr(name, '(');
    const char *offset = module ? after_words(module, " + 0x") : NULL;
    struct logged_frame frame = { .module = offset ? module + 1 : "", .function = name + 1 };
    if (offset)
        module[strcspn(module, " ")] = module[-1] = '\0';
    if (after_prefix(frame.function, "n/a") && offset && scan_hex(&offset, &frame.address))
        frame.function = NULL;
    message->frames[message->frame_count++] = frame;
    message->kind = MESSAGE_FRAMES;
    return LISTING_CORE_FRAMES;
}

enum listing read_listed_line(enum listing listing, char *text, struct message *message)
{
    message_clear(message);
    text = trim(text);
    switch (listing) {
    case LISTING_QUEUE:
        return read_queued(text, message);
    case LISTING_MEMORY:
        message->kind = read_site(text, message) ? MESSAGE_LISTED : MESSAGE_OTHER;
        return listing;
    case LISTING_PERMITS:
        return read_permits(text, message);
    case LISTING_NONE:
        return listing;
    default:
        return read_core_line(listing, text, message);
    }
}
