/* The directory that shardprof watch records into. */
#include "recording/watch_directory.h"

#include "host/regular_file.h"
#include "recording/reader.h"
#include "recording/recorder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#define NAME_SHAPE "watch-########T######.###Z-"

int make_recording_directory(const char *directory, sk_error *error)
{
    struct stat status;
    if (lstat(directory, &status) == 0 && S_ISLNK(status.st_mode))
        return fail(error, SK_BAD_INPUT,
                    "%s is a symbolic link, which is not followed; give --dir the directory itself", directory);
    if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || access(directory, W_OK | X_OK) < 0)
        return fail_errno(error, "give --dir a directory that can be written, not %s", directory);
    return 0;
}

int watch_name_file(const char *directory, int32_t pid, struct text *path, sk_error *error)
{
    if (make_recording_directory(directory, error) < 0)
        return -1;
    char stamp[32];
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &parts));
    text_cut(path, 0);
    text_add(path, "%s/watch-%s.%03ldZ-%d.shardprof", directory, stamp, now.tv_nsec / 1000000, pid);
    return 0;
}

bool watch_gave_name(const char *name)
{
    char start[sizeof NAME_SHAPE];
    snprintf(start, sizeof start, "%.*s", (int)strlen(NAME_SHAPE), name);
    const char *pid = name + strlen(start);
    const size_t digits = strspn(pid, "0123456789");
    return has_shape(start, NAME_SHAPE) && digits && equal(pid + digits, ".shardprof");
}

static int has_our_name(const struct dirent *entry)
{
    return watch_gave_name(entry->d_name);
}

/* 0 unless both its name and its content say that it is ours. */
static uint64_t own_size(int directory_fd, const char *name)
{
    struct stat status;
    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid())
        return 0;
    scoped_fd const int fd = open_regular(directory_fd, name);
    return fd >= 0 && recording_made_by(fd, WATCH_MAKER) ? (uint64_t)status.st_size : 0;
}

uint64_t watch_trim_directory(const char *directory, uint64_t limit_bytes)
{
    scoped_fd const int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct dirent **entries = NULL;
    uint64_t kept = 0;
    bool full = false;
    /* The names start with the time, so the last is the newest. */
    for (int i = scandir(directory, &entries, has_our_name, alphasort) - 1; i >= 0; i--) {
        const uint64_t size = own_size(directory_fd, entries[i]->d_name);
        full = full || (kept && kept + size > limit_bytes);
        if (size && (!full || unlinkat(directory_fd, entries[i]->d_name, 0) < 0))
            kept += size;
        free(entries[i]);
    }
    free(entries);
    return kept;
}
