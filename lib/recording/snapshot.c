#include "recording/snapshot.h"

#include "base/output_file.h"

#include <string.h>
#include <tar.h>
#include <time.h>

#define BLOCK_BYTES 512

struct header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8], type, link[100], magic[6], version[2];
    char unused[BLOCK_BYTES - 265];
};

/* GNU tar's records for a name or a link that does not fit the header. Every tar reads them. */
#define LONG_NAME 'L'
#define LONG_LINK 'K'

static void write_member(FILE *stream, char type, const char *name, const char *link, const char *bytes, size_t length)
{
    static const char padding[BLOCK_BYTES];
    struct header header = { .type = type };
    memcpy(header.name, name, strnlen(name, sizeof header.name));
    memcpy(header.link, link, strnlen(link, sizeof header.link));
    memcpy(header.magic, "ustar ", sizeof header.magic);
    header.version[0] = ' ';
    snprintf(header.mode, sizeof header.mode, "%07o", type == DIRTYPE ? 0755 : 0644);
    snprintf(header.owner, sizeof header.owner, "%07o", 0);
    snprintf(header.group, sizeof header.group, "%07o", 0);
    snprintf(header.size, sizeof header.size, "%011zo", length);
    snprintf(header.time, sizeof header.time, "%011lo", (unsigned long)time(NULL));
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum);
    fwrite(&header, sizeof header, 1, stream);
    fwrite(bytes, 1, length, stream);
    fwrite(padding, 1, -length % BLOCK_BYTES, stream);
}

static void write_if_long(FILE *stream, char type, const char *string)
{
    if (strlen(string) >= sizeof((struct header *)0)->name)
        write_member(stream, type, "././@LongLink", "", string, strlen(string) + 1);
}

static void tar_write(FILE *stream, const struct transcript *transcript)
{
    static const char types[] = { [ENTRY_FILE] = REGTYPE, [ENTRY_LINK] = SYMTYPE, [ENTRY_DIRECTORY] = DIRTYPE };
    static const char end[2 * BLOCK_BYTES];
    array_each (entry, &transcript->entries) {
        const char *link = entry->kind == ENTRY_LINK ? entry->bytes : "";
        write_if_long(stream, LONG_LINK, link);
        write_if_long(stream, LONG_NAME, entry->path);
        write_member(stream, types[entry->kind], entry->path, link, entry->bytes,
                     entry->kind == ENTRY_FILE ? entry->length : 0);
    }
    fwrite(end, sizeof end, 1, stream);
}

int snapshot_save(const struct host *host, const char *path, sk_error *error)
{
    scoped(output_file_close) struct output_file file = { 0 };
    if (host->transcript->paths.exhausted || host->transcript->contents.exhausted)
        return fail_memory(error);
    if (output_file_open(&file, path, error) < 0)
        return -1;
    tar_write(file.stream, host->transcript);
    return output_file_commit(&file, error);
}
