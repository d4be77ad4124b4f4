#include "log/input.h"

#include "base/gunzip.h"
#include "rules/report.h"

#include <poll.h>

/* Small enough to stay in the cache through one search for each needle. */
#define BLOCK_BYTES ((size_t)128 << 10)
#define SETTLE_INTERVAL_MS 250

static int feed(void *log, const char *bytes, size_t length, sk_error *error)
{
    return stall_log_feed(log, bytes, length, error);
}

static const char *other_format(const char *start, size_t length)
{
    if (length >= 4 && (memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0 || memcmp(start, "\xfd\x37zX", 4) == 0))
        return "is packed with zstd or xz; pipe it in through zstdcat or xzcat";
    if (length >= 8 && memcmp(start, "LPKSHHRH", 8) == 0)
        return "is a binary journal; pipe it in through 'journalctl --file'";
    if (*start != GZIP_FIRST_BYTE && length > 1 && memchr(start, '\r', length - 1) && !memchr(start, '\n', length))
        return "has lines that end in CR alone; pipe it in through tr '\\r' '\\n'";
    if (length >= 4 && memcmp(start, ELFMAG, 4) == 0)
        return "is a program, not a log; put -e before it";
    return length >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0)
               ? "is UTF-16; pipe it in through 'iconv -f utf-16'"
               : NULL;
}

/* A log that was cut in place may start with NULs, and one from a crash may have a run of them. */
static bool looks_binary(const char *start, size_t length)
{
    for (size_t i = 1; i + 1 < length; i++)
        if (!start[i] && start[i - 1] && start[i + 1])
            return true;
    return false;
}

int stalls_read(struct stall_log *log, int fd, const char *name, bool (*should_stop)(void), sk_error *error)
{
    scoped_free char *block = allocated(malloc(BLOCK_BYTES), error);
    scoped(gunzip_free) struct gunzip gunzip = { 0 };
    sk_error cause;
    const uint64_t reports = log->reports;
    bool binary = false;
    if (!block)
        return -1;
    for (bool first = true; !should_stop() && !log->abandoned;) {
        if (log->on_stall)
            stall_log_settle(log);
        if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, SETTLE_INTERVAL_MS) <= 0)
            continue;
        const ssize_t length = read(fd, block, BLOCK_BYTES);
        if (length == 0)
            break;
        if (length < 0)
            return fail_errno(error, "give a log that can be read, not %s", name);
        if (first && other_format(block, (size_t)length))
            return fail(error, SK_BAD_INPUT, "%s %s", name, other_format(block, (size_t)length));
        const bool packed = gunzip.started || (first && *block == GZIP_FIRST_BYTE);
        if ((packed ? gunzip_feed(&gunzip, block, (size_t)length, feed, log, &cause)
                    : feed(log, block, (size_t)length, &cause)) < 0)
            return fail(error, cause.status, "%s %s", name, cause.message);
        binary |= first && !packed && looks_binary(block, (size_t)length);
        first = false;
    }
    if (binary && log->reports == reports)
        return fail(error, SK_BAD_INPUT, "%s is not text; give a log, plain or gzipped", name);
    log->cut_files += gunzip.started && !gunzip.whole;
    return stall_log_end_file(log, error);
}

static bool add_stalls(struct trace *trace, struct stall_log *log, struct backtrace_decoder *decoder)
{
    array_each (set, &log->sets) {
        const struct trace_thread added = { .tid = -2 - set->shard,
                                            .shard = -1,
                                            .role = ROLE_PLAIN,
                                            .sampled = true,
                                            .profiled = true,
                                            .name = set->shard < 0
                                                        ? "no shard"
                                                        : pool_format(&trace->strings, "shard %d", set->shard) };
        const struct trace_thread *thread = trace_find_thread(trace, added.tid);
        if (!thread && !(thread = trace_add_thread(trace, &added)))
            return false;
        const struct event counted = { .kind = EVENT_SAMPLE,
                                       .thread = (uint32_t)(thread - trace->threads.items),
                                       .stack = stall_shown_stack(log, decoder, set),
                                       .cpu = -1,
                                       .count = set->total_ms };
        trace_add_event(trace, counted);
    }
    return true;
}

sk_report *stalls_report(struct stall_log *log, struct backtrace_decoder *decoder, sk_error *error)
{
    scoped(trace_free_scoped) struct trace *trace = trace_new(error);
    if (!trace || !add_stalls(trace, log, decoder))
        return allocated(NULL, error);
    trace->name = "reactor stalls";
    trace->event = STALLED_TIME_EVENT;
    trace->counts_only = true;
    trace_remark(trace, "%llu stalls took at least %llu ms.", (unsigned long long)log->stalls,
                 (unsigned long long)log->total_ms);
    trace->stacks = log->stacks;
    log->stacks = (struct stacks){ 0 };
    return report_adopt(take(trace), &(struct report_options){ 0 }, error);
}
