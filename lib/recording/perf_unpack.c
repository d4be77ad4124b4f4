#include "recording/perf_unpack.h"

#include "base/scoped.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <zstd.h>

#define RECORD_COMPRESSED 81
/* It has the length of its content first, and padding last. */
#define RECORD_COMPRESSED2 83
#define BLOCK_BYTES 65536

DEFINE_SCOPED(ZSTD_DCtx, ZSTD_freeDCtx)

/* Takes the next whole record off `rest`. Compressed ones are not aligned. */
static bool next_record(struct record_bytes *rest, struct perf_event_header *header, const uint8_t **record)
{
    if (rest->size < sizeof *header)
        return false;
    memcpy(header, *record = rest->start, sizeof *header);
    if (header->size < sizeof *header || header->size > rest->size)
        return false;
    rest->start += header->size;
    rest->size -= header->size;
    return true;
}

static bool is_compressed(const struct perf_event_header *header)
{
    return header->type == RECORD_COMPRESSED || header->type == RECORD_COMPRESSED2;
}

bool records_are_compressed(struct record_bytes records)
{
    /* They follow the few that describe the machine, so the first sample ends the search. */
    struct perf_event_header header = { 0 };
    for (const uint8_t *record; next_record(&records, &header, &record) && header.type != PERF_RECORD_SAMPLE;)
        if (is_compressed(&header))
            return true;
    return false;
}

static int unpack_record(ZSTD_DCtx *context, const struct perf_event_header *header, const uint8_t *record, FILE *file,
                         sk_error *error)
{
    ZSTD_inBuffer input = { record, header->size, sizeof *header };
    uint64_t length;
    if (header->type == RECORD_COMPRESSED2 && header->size >= sizeof *header + sizeof length) {
        memcpy(&length, record + input.pos, sizeof length);
        input.pos += sizeof length;
        input.size = length < input.size - input.pos ? input.pos + length : input.size;
    }
    for (bool full = true; full || input.pos < input.size;) {
        uint8_t block[BLOCK_BYTES];
        ZSTD_outBuffer output = { block, sizeof block, 0 };
        if (ZSTD_isError(ZSTD_decompressStream(context, &output, &input)))
            return fail(error, SK_BAD_INPUT, "is damaged; copy it again");
        fwrite(block, 1, output.pos, file);
        full = output.pos == output.size;
    }
    return 0;
}

/* The plain records go first, since one that was compressed may be cut in two by them. Times put all in order later. */
static int write_records(struct record_bytes compressed, FILE *file, const char *folder, sk_error *error)
{
    scoped(ZSTD_freeDCtx_scoped) ZSTD_DCtx *context = allocated(ZSTD_createDCtx(), error);
    struct statvfs disk = { 0 };
    struct perf_event_header header;
    const uint8_t *record;
    if (!context)
        return -1;
    fstatvfs(fileno(file), &disk);
    for (struct record_bytes rest = compressed; next_record(&rest, &header, &record);)
        if (!is_compressed(&header))
            fwrite(record, 1, header.size, file);
    for (struct record_bytes rest = compressed; next_record(&rest, &header, &record);) {
        if (is_compressed(&header) && unpack_record(context, &header, record, file, error) < 0)
            return -1;
        if (ferror(file) || (uint64_t)ftello(file) > (uint64_t)disk.f_bavail * disk.f_frsize / 2)
            return fail(error, SK_SYSTEM,
                        "would unpack to over half of what is free in %s; set TMPDIR to a larger disk", folder);
    }
    return fflush(file) == 0 ? 0 : fail_errno(error, "cannot be unpacked in %s", folder);
}

int records_unpack(struct record_bytes compressed, struct record_bytes *plain, sk_error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *folder = chosen && *chosen ? chosen : "/var/tmp";
    const int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    scoped_file FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file)
        return fail_errno(error, "cannot be unpacked in %s, so set TMPDIR", folder);
    if (write_records(compressed, file, folder, error) < 0)
        return -1;
    const size_t size = (size_t)ftello(file);
    const void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        return fail(error, SK_BAD_INPUT, "has no records that could be unpacked; copy it again");
    *plain = (struct record_bytes){ start, size };
    return 0;
}
