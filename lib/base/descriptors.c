#include "base/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* For /proc, libcurl, debug files and the output. */
#define RESERVED 24

int descriptor_hold(int fd)
{
    struct rlimit limit;
    /* The kernel hands out the lowest that is free. */
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd + RESERVED < limit.rlim_cur)
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

int descriptors_check(sk_error *error)
{
    const int fd = descriptor_hold(open("/", O_PATH | O_CLOEXEC));
    if (fd < 0)
        return fail_errno(error, "raise 'ulimit -n' to 64 or more");
    close(fd);
    return 0;
}
