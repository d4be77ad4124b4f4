#include "shardstall/input.h"

#include "base/clock.h"
#include "base/gunzip.h"
#include "common/command.h"

#include <archive.h>
#include <elf.h>
#include <poll.h>

/* Small enough to stay in the cache while it is searched. */
#define BLOCK_BYTES ((size_t)128 << 10)
#define SETTLE_INTERVAL_MS 250
#define BLOCKS_BETWEEN_LOOKS 16

DEFINE_SCOPED(struct archive, archive_read_free)

struct input {
    struct stall_log *log;
    int fd;
    char *block;
    uint64_t settled_ns;
    int fault; /* an errno value */
    bool has_ended;
    bool has_text, is_binary; /* of what was unpacked */
};

static ssize_t read_block(struct archive *archive, void *context, const void **block)
{
    struct input *input = context;
    struct stall_log *log = input->log;
    (void)archive;
    while (!interrupted() && !log->abandoned) {
        const bool is_ready = poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, SETTLE_INTERVAL_MS) > 0;
        if (log->options.on_stall && (!is_ready || now_ns() - input->settled_ns > SETTLE_INTERVAL_MS * NS_PER_MS)) {
            stall_log_settle(log, !is_ready);
            input->settled_ns = now_ns();
        }
        if (!is_ready)
            continue;
        const ssize_t length = read(input->fd, input->block, BLOCK_BYTES);
        *block = input->block;
        input->fault = length < 0 ? errno : 0;
        input->has_ended = length == 0;
        return length;
    }
    input->has_ended = true;
    return 0;
}

static const char *other_format(const char *start, size_t length)
{
    if (length >= 8 && memcmp(start, "LPKSHHRH", 8) == 0)
        return "is a binary journal; pipe it in through 'journalctl --file'";
    if (length >= 4 && memcmp(start, ELFMAG, 4) == 0)
        return "is a program, not a log; put -e before it";
    if (length >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0))
        return "is UTF-16; pipe it in through 'iconv -f utf-16'";
    return length > 1 && memchr(start, '\r', length - 1) && !memchr(start, '\n', length)
               ? "has lines that end in CR alone; pipe it in through tr '\\r' '\\n'"
               : NULL;
}

/* A log that was cut in place may start with NULs, and one from a crash may have a run of them. */
static bool looks_binary(const char *start, size_t length)
{
    for (const char *zero = start; (zero = memchr(zero, '\0', length - (size_t)(zero - start))); zero++)
        if (zero > start && zero + 1 < start + length && zero[-1] && zero[1])
            return true;
    return false;
}

static int feed(void *context, const char *bytes, size_t length, sk_error *error)
{
    struct input *input = context;
    if (!input->has_text && other_format(bytes, length))
        return fail(error, SK_BAD_INPUT, "%s", other_format(bytes, length));
    input->is_binary = input->is_binary || looks_binary(bytes, length);
    input->has_text |= length > 0;
    return stall_log_feed(input->log, bytes, length, error);
}

/* gzip passes through libarchive as it is, because its filter would drop the last 64 KiB before a cut. An error reads
 * on from the file's name. */
static int unpack(struct input *input, sk_error *error)
{
    scoped(archive_read_free_scoped) struct archive *archive = allocated(archive_read_new(), error);
    scoped(gunzip_free) struct gunzip gunzip = { 0 };
    struct archive_entry *entry;
    const void *bytes;
    size_t length;
    la_int64_t offset;
    if (!archive)
        return -1;
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int state = archive_read_open(archive, input, NULL, read_block, NULL);
    state = state == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : state;
    for (uint64_t blocks = 0; state == ARCHIVE_OK && !interrupted() &&
                              (state = archive_read_data_block(archive, &bytes, &length, &offset)) == ARCHIVE_OK;
         blocks++) {
        const bool is_gzip = gunzip.started || (!blocks && *(const char *)bytes == GZIP_FIRST_BYTE);
        if ((is_gzip ? gunzip_feed(&gunzip, bytes, length, feed, input, error) : feed(input, bytes, length, error)) < 0)
            return -1;
        /* A packed file chooses its own window. */
        if (blocks % BLOCKS_BETWEEN_LOOKS == 1 && archive_filter_count(archive) > 1 && !budget_room(command_budget()))
            return fail(error, SK_NO_MEMORY, "takes too much memory to unpack; %s", budget_remedy(command_budget()));
    }
    if (state < ARCHIVE_OK && !input->has_ended)
        return fail(error, SK_BAD_INPUT, "is damaged (%s); copy it again",
                    archive_error_string(archive) ? archive_error_string(archive) : "libarchive");
    input->log->cut_files += state < ARCHIVE_OK || (gunzip.started && !gunzip.whole);
    return 0;
}

int read_log(struct stall_log *log, int fd, const char *name, sk_error *error)
{
    scoped_free char *block = allocated(malloc(BLOCK_BYTES), error);
    struct input input = { .log = log, .fd = fd, .block = block, .settled_ns = now_ns() };
    const uint64_t entries = log->reader.entries.count + log->assembler.lines;
    sk_error cause;
    if (!block)
        return -1;
    const int result = unpack(&input, &cause);
    if (input.fault) {
        errno = input.fault;
        return fail_errno(error, "give a log that can be read, not %s", name);
    }
    if (result < 0)
        return fail(error, cause.status, "%s %s", name, cause.message);
    stall_log_end_file(log);
    log->binary_files += input.is_binary;
    return input.is_binary && log->reader.entries.count + log->assembler.lines == entries
               ? fail(error, SK_BAD_INPUT, "%s is not text; give a log, plain or packed with gzip, xz or zstd", name)
               : 0;
}
