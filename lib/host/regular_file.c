#include "host/regular_file.h"

#include "base/error.h"
#include "base/scoped.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#define LINK_LIMIT 40

/* Follows links by hand, because openat2() needs Linux 5.6. */
int resolve_in_root(int root_fd, const char *path)
{
    char rest[PATH_MAX];
    snprintf(rest, sizeof rest, "%s", path);
    struct stat root;
    struct stat status;
    int current = fstat(root_fd, &root) < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    unsigned links = 0;
    for (char *cursor = rest; current >= 0 && cursor;) {
        const char *part = strsep(&cursor, "/");
        const bool at_root =
            fstat(current, &status) == 0 && status.st_dev == root.st_dev && status.st_ino == root.st_ino;
        if (!*part || (at_root && equal(part, "..")))
            continue;
        int next = openat(current, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        char link[PATH_MAX];
        const ssize_t length = next >= 0 && fstat(next, &status) == 0 && S_ISLNK(status.st_mode)
                                   ? readlinkat(next, "", link, sizeof link - 1)
                                   : 0;
        if (length > 0) {
            close(next);
            snprintf(link + length, sizeof link - (size_t)length, "%s%s", cursor ? "/" : "", cursor ? cursor : "");
            cursor = memcpy(rest, link, sizeof rest);
            errno = ELOOP;
            next = ++links > LINK_LIMIT ? -1 : fcntl(*link == '/' ? root_fd : current, F_DUPFD_CLOEXEC, 0);
        }
        close(current);
        current = next;
    }
    return current;
}

static int open_again(int handle, bool or_directory)
{
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode) && !(or_directory && S_ISDIR(status.st_mode))) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ERROR_NOT_REGULAR;
        return -1;
    }
    char again[64];
    snprintf(again, sizeof again, "/proc/self/fd/%d", handle);
    return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_regular(int root_fd, const char *path)
{
    scoped_fd const int handle = root_fd == AT_FDCWD ? open(path, O_PATH | O_CLOEXEC) : resolve_in_root(root_fd, path);
    return open_again(handle, false);
}

int open_file_or_directory(int directory_fd, const char *path)
{
    scoped_fd const int handle = openat(directory_fd, path, O_PATH | O_CLOEXEC);
    return open_again(handle, true);
}
