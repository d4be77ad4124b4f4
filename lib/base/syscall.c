#include "base/syscall.h"

#include "base/array.h"
#include "base/text.h"

#include <sys/syscall.h>

static const char *const names[] = {
#include "syscalls.inc"
};

const char *syscall_name(int64_t number)
{
    return number >= 0 && (uint64_t)number < COUNT_OF(names) ? names[number] : NULL;
}

bool syscall_is_known(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && equal(names[i], name))
            return true;
    return false;
}

bool syscall_takes_fd(const char *name)
{
    static const char *const patterns[] = {
        "read",   "readv",           "pread*",    "write",           "writev",    "pwrite*",   "recv*",
        "send*",  "fsync",           "fdatasync", "sync_file_range", "fallocate", "ftruncate", "flock",
        "fcntl",  "ioctl",           "getdents*", "*fstat",          "lseek",     "accept*",   "connect",
        "splice", "copy_file_range", "fadvise64", "readahead",       "syncfs"
    };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (pattern_matches(patterns[i], name))
            return true;
    return false;
}
