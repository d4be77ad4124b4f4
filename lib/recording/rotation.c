#include "recording/rotation.h"

#include "base/clock_time.h"
#include "base/number.h"
#include "base/output_file.h"
#include "host/regular_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#define EXCERPT_SHAPE "watch-########T######.###Z-"
#define LEAST_LIMIT_BYTES (UINT64_C(64) << 10)
#define LEAST_FILES 8
#define CHUNK_SHARD_SECONDS 3840.0
#define SHORTEST_CHUNK_SECONDS 30.0
#define LONGEST_CHUNK_SECONDS 300.0
/* Of the limit, so that the recent past is there too. */
#define INCIDENT_PERCENT 75
/* Of the file system, that we leave to others: a tenth, up to this. */
#define SPARE_BYTES (UINT64_C(256) << 20)
/* And that we use even so: a quarter, up to this. */
#define LEAST_CLAIM_BYTES (UINT64_C(16) << 20)

static int is_recording_name(const struct dirent *entry)
{
    return ends_with(entry->d_name, ".shardprof");
}

/* The numbers keep the order, whatever the clock does. */
static void name_chunk(char name[CHUNK_NAME_BYTES], uint64_t number, int64_t unix_ms)
{
    struct tm fields;
    const int length = snprintf(name, CHUNK_NAME_BYTES, "%08" PRIu64, number);
    strftime(name + length, CHUNK_NAME_BYTES - (size_t)length, "-%Y%m%dT%H%M%SZ.shardprof",
             gmtime_r(&(time_t){ unix_ms / 1000 }, &fields));
}

uint64_t rotation_number_of(const char *name)
{
    const char *cursor = name;
    uint64_t number;
    return scan_decimal(&cursor, &number) && cursor - name >= 8 && number <= UINT32_MAX &&
                   has_shape(cursor, "-########T######Z.shardprof")
               ? number
               : 0;
}

bool rotation_is_excerpt(const char *name)
{
    char start[sizeof EXCERPT_SHAPE];
    snprintf(start, sizeof start, "%.*s", (int)strlen(EXCERPT_SHAPE), name);
    const char *pid = name + strlen(start);
    const size_t digits = strspn(pid, "0123456789");
    return has_shape(start, EXCERPT_SHAPE) && digits && digits <= 10 && equal(pid + digits, ".shardprof");
}

int rotation_scan(const char *path, bool (*visit)(void *context, const char *name, int fd, struct digest *digest),
                  void *context, sk_error *error)
{
    scoped_fd const int folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped_free struct dirent **entries = NULL;
    const int count = scandir(path, &entries, is_recording_name, alphasort);
    bool whole = true;
    int denial = 0;
    if (count < 0)
        return fail_errno(error, "cannot list %s", path);
    for (int i = 0; i < count; i++) {
        struct digest digest = { 0 };
        scoped_fd const int fd = open_regular(folder_fd, entries[i]->d_name);
        denial = fd < 0 && errno == EACCES ? errno : denial;
        /* A recorder may have made room since the listing. */
        if (whole && (fd >= 0 || errno != ENOENT))
            whole = visit(context, entries[i]->d_name, fd, fd >= 0 && digest_read(fd, &digest) ? &digest : NULL);
        incidents_free(&digest.incidents);
        free(entries[i]);
    }
    errno = denial;
    return denial  ? fail_errno(error, "run as the owner of the recordings in %s", path)
           : whole ? 0
                   : fail_memory(error);
}

/* A file is ours to delete only under the very name that we gave it. One that was renamed is its user's to keep. */
static bool adopt(void *context, const char *name, int fd, struct digest *digest)
{
    struct rotation *rotation = context;
    const uint64_t number = rotation_number_of(name);
    struct stat status;
    (void)fd;
    rotation->last_number = most_of(rotation->last_number, number);
    if (!digest || digest->is_recorders != (rotation->keeping == KEEP_CHUNKS) ||
        fstatat(rotation->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid())
        return true;
    struct rotated_file file = { .inode = status.st_ino,
                                 .bytes = (uint64_t)status.st_size,
                                 .has_incident = digest->incidents.count };
    if (digest->is_recorders)
        name_chunk(file.name, number, digest->start_ms);
    else if (rotation_is_excerpt(name))
        snprintf(file.name, sizeof file.name, "%s", name);
    return !equal(file.name, name) || array_add(&rotation->files, file);
}

static int take_folder(struct rotation *rotation, sk_error *error)
{
    const char *path = rotation->path;
    struct stat status;
    release_fd(&rotation->fd);
    rotation->fd = -1;
    rotation->files.count = 0;
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        return fail(error, SK_BAD_INPUT,
                    "%s is a symbolic link, which is not followed; give --dir the directory itself", path);
    const bool is_writable = (mkdir(path, 0700) == 0 || errno == EEXIST) && access(path, W_OK | X_OK) == 0;
    const int fd = is_writable ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        return fail_errno(error, "give --dir a directory that can be written, not %s", path);
    if (rotation->keeping == KEEP_CHUNKS && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno == EWOULDBLOCK)
            error_set(error, SK_BAD_INPUT, "another recorder is writing to %s; stop it, or give another --dir", path);
        else
            error_set_errno(error, errno, "give --dir a directory that can be locked, not %s", path);
        close(fd);
        return -1;
    }
    rotation->fd = fd;
    /* Excerpts may lie among other users' files, and those are none of ours. */
    return rotation_scan(path, adopt, rotation, error) < 0 && rotation->keeping == KEEP_CHUNKS ? -1 : 0;
}

/* False once it has been moved, replaced or deleted. */
static bool has_folder(const struct rotation *rotation)
{
    struct stat held;
    struct stat named;
    return rotation->fd >= 0 && fstat(rotation->fd, &held) == 0 && stat(rotation->path, &named) == 0 &&
           is_same_file(&held, &named);
}

int rotation_open(struct rotation *rotation, const char *path, uint64_t limit_bytes, enum keeping keeping,
                  sk_error *error)
{
    *rotation = (struct rotation){ .keeping = keeping, .path = path, .fd = -1, .limit_bytes = limit_bytes };
    if (keeping == KEEP_CHUNKS && limit_bytes < LEAST_LIMIT_BYTES)
        return fail(error, SK_BAD_INPUT, "that is too little for a few seconds; give --max-size 64K or more");
    return take_folder(rotation, error);
}

void rotation_close(struct rotation *rotation)
{
    recorder_close(take(rotation->recorder));
    release_fd(&rotation->fd);
    array_free(&rotation->files);
}

double rotation_chunk_seconds(size_t shards)
{
    return clamp(CHUNK_SHARD_SECONDS / (double)most_of(shards, 1), SHORTEST_CHUNK_SECONDS, LONGEST_CHUNK_SECONDS);
}

static int begin_file(struct rotation *rotation, int64_t unix_ms, const struct recording_head *head, sk_error *error)
{
    scoped_text struct text path = { 0 };
    struct rotated_file file = { 0 };
    rotation->peak_bytes = has_folder(rotation) ? rotation->peak_bytes : 0;
    if (!has_folder(rotation) && take_folder(rotation, error) < 0)
        return -1;
    /* One that could not be written. */
    rotation->files.count -= rotation->files.count && !array_last(&rotation->files)->bytes;
    name_chunk(file.name, ++rotation->last_number, unix_ms);
    text_add(&path, "%s/%s", rotation->path, file.name);
    if (!array_add(&rotation->files, file))
        return fail_memory(error);
    struct stat status;
    if (!(rotation->recorder = recorder_open(text_string(&path), head, error)))
        return -1;
    if (fstat(recorder_descriptor(rotation->recorder), &status) == 0)
        array_last(&rotation->files)->inode = status.st_ino;
    return 0;
}

/* 0 when its name is gone, or has been given to another file. */
static uint64_t present_bytes(const struct rotation *rotation, const struct rotated_file *file)
{
    struct stat status;
    return fstatat(rotation->fd, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_ino == file->inode
               ? (uint64_t)status.st_size
               : 0;
}

/* When others fill the disk we give back up to half, since what we hold may tell why they did. */
static uint64_t limit_on_disk(const struct rotation *rotation, uint64_t held_bytes)
{
    struct statvfs disk;
    if (fstatvfs(rotation->fd, &disk) < 0 || !disk.f_blocks)
        return rotation->limit_bytes;
    const uint64_t disk_bytes = disk.f_blocks * disk.f_frsize;
    const uint64_t room_bytes =
        less_or_zero(held_bytes + disk.f_bavail * disk.f_frsize, least_of(disk_bytes / 10, SPARE_BYTES));
    const uint64_t least_bytes = most_of(rotation->peak_bytes / 2, least_of(disk_bytes / 4, LEAST_CLAIM_BYTES));
    return least_of(rotation->limit_bytes, most_of(room_bytes, least_bytes));
}

static size_t oldest(const struct rotation *rotation, bool with_incident)
{
    for (size_t i = 0; i + 1 < rotation->files.count; i++)
        if (rotation->files.items[i].has_incident == with_incident)
            return i;
    return 0;
}

/* Returns whether the last file is large enough, or gone. */
static bool make_room(struct rotation *rotation, bool has_incident)
{
    struct rotated_file *last = array_last(&rotation->files);
    const uint64_t bytes = present_bytes(rotation, last);
    const uint64_t growth_bytes = less_or_zero(bytes, last->bytes);
    last->bytes = bytes;
    last->has_incident = has_incident;
    uint64_t held_bytes = 0;
    uint64_t incident_bytes = 0;
    array_each (file, &rotation->files) {
        held_bytes += file->bytes;
        incident_bytes += file->has_incident ? file->bytes : 0;
    }
    rotation->peak_bytes = most_of(rotation->peak_bytes, held_bytes);
    const uint64_t limit_bytes = limit_on_disk(rotation, held_bytes);
    const uint64_t room_bytes = most_of(growth_bytes, least_of(bytes, limit_bytes / LEAST_FILES));
    while (held_bytes + room_bytes > limit_bytes && rotation->files.count > 1) {
        const size_t index = oldest(rotation, incident_bytes > limit_bytes / 100 * INCIDENT_PERCENT);
        const struct rotated_file *file = &rotation->files.items[index];
        rotation->is_short_of_disk |= limit_bytes < rotation->limit_bytes;
        if (file->bytes && present_bytes(rotation, file) == file->bytes)
            unlinkat(rotation->fd, file->name, 0);
        held_bytes -= file->bytes;
        incident_bytes -= file->has_incident ? file->bytes : 0;
        array_remove(&rotation->files, index, 1);
    }
    return !bytes || bytes >= limit_bytes / LEAST_FILES;
}

int rotation_write(struct rotation *rotation, const struct trace *trace, const struct runtime *runtime,
                   const sk_profile_options *options, const incident_array *incidents, bool last, sk_error *error)
{
    char field[DIGEST_BYTES];
    struct digest digest = digest_of(trace, incidents);
    digest.is_recorders = true;
    bool is_full = false;
    if (!rotation->recorder)
        digest_pack(&digest, field);
    const struct recording_head head = { .made_by = RECORD_MAKER, .options = options, .digest = field };
    const bool written = (rotation->recorder || begin_file(rotation, digest.start_ms, &head, error) == 0) &&
                         recorder_write(rotation->recorder, trace, runtime, last, error) == 0;
    struct stat status;
    if (written) {
        digest.bytes = fstat(recorder_descriptor(rotation->recorder), &status) == 0 ? (uint64_t)status.st_size : 0;
        is_full = !digest_pack(&digest, field);
        digest_store(recorder_descriptor(rotation->recorder), field);
    }
    if (!written || last)
        recorder_close(take(rotation->recorder));
    /* A folder that was moved away is being kept. */
    is_full |= !has_folder(rotation) || (rotation->files.count && make_room(rotation, incidents->count));
    return written ? is_full : -1;
}

int rotation_name_excerpt(struct rotation *rotation, int32_t pid, struct text *path, sk_error *error)
{
    if (take_folder(rotation, error) < 0)
        return -1;
    const int64_t now_ms = unix_now_ms();
    char stamp[32];
    struct tm fields;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&(time_t){ now_ms / 1000 }, &fields));
    text_cut(path, 0);
    text_add(path, "%s/watch-%s.%03dZ-%d.shardprof", rotation->path, stamp, (int)(now_ms % 1000), pid);
    return 0;
}

/* Others may write excerpts there too, so it lists the folder afresh. The names start with the time. */
uint64_t rotation_trim(struct rotation *rotation, const char *path)
{
    uint64_t bytes = 0;
    take_folder(rotation, &(sk_error){ 0 });
    /* The last stays, and the clock may have been set back. */
    for (size_t i = 0; i < rotation->files.count; i++)
        if (equal(rotation->files.items[i].name, base_name(path)) &&
            array_add(&rotation->files, rotation->files.items[i])) {
            array_remove(&rotation->files, i, 1);
            make_room(rotation, true);
            break;
        }
    array_each (file, &rotation->files)
        bytes += file->bytes;
    return bytes;
}
