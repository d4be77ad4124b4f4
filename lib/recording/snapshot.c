#include "recording/snapshot.h"

#include "base/output_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>

DEFINE_SCOPED(struct archive, archive_write_free)
DEFINE_SCOPED(struct archive_entry, archive_entry_free)

static bool write_member(struct archive *archive, const struct transcript_entry *entry)
{
    static const mode_t modes[] = {
        [ENTRY_FILE] = AE_IFREG | 0644, [ENTRY_LINK] = AE_IFLNK | 0777, [ENTRY_DIRECTORY] = AE_IFDIR | 0755
    };
    scoped(archive_entry_free_scoped) struct archive_entry *member = archive_entry_new();
    const size_t length = entry->kind == ENTRY_FILE ? entry->length : 0;
    if (!member)
        return false;
    archive_entry_set_pathname(member, entry->path);
    archive_entry_set_symlink(member, entry->kind == ENTRY_LINK ? entry->bytes : NULL);
    archive_entry_set_mode(member, modes[entry->kind]);
    archive_entry_set_size(member, (la_int64_t)length);
    archive_entry_set_mtime(member, time(NULL), 0);
    return archive_write_header(archive, member) >= ARCHIVE_WARN &&
           archive_write_data(archive, entry->bytes, length) >= 0;
}

int snapshot_save(const struct host *host, const char *path, sk_error *error)
{
    scoped(output_file_close) struct output_file file = { 0 };
    scoped(archive_write_free_scoped) struct archive *archive = archive_write_new();
    if (!archive || host->transcript->paths.exhausted || host->transcript->contents.exhausted)
        return fail_memory(error);
    if (output_file_open(&file, path, error) < 0)
        return -1;
    bool is_whole = archive_write_set_format_gnutar(archive) == ARCHIVE_OK &&
                    archive_write_open_FILE(archive, file.stream) == ARCHIVE_OK;
    array_each (entry, &host->transcript->entries)
        is_whole = is_whole && write_member(archive, entry);
    /* Committing names the stream's own faults. */
    if ((archive_write_close(archive) != ARCHIVE_OK || !is_whole) && !ferror(file.stream))
        return fail_memory(error);
    return output_file_commit(&file, error);
}
