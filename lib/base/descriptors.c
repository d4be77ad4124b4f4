#include "base/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* For /proc, libcurl, debug files and the output. */
#define RESERVED 24

/* The kernel hands out the lowest that is free. */
static bool leaves_reserve(int fd, unsigned more)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd + more + RESERVED < limit.rlim_cur;
}

int descriptor_hold(int fd)
{
    if (fd < 0 || leaves_reserve(fd, 0))
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

bool descriptors_fit(unsigned count)
{
    const int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    errno = EMFILE;
    return fd >= 0 && leaves_reserve(fd, count);
}

int descriptors_check(sk_error *error)
{
    return descriptors_fit(0) ? 0 : fail_errno(error, "raise 'ulimit -n' to 64 or more");
}
