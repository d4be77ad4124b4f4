#include "source/files/file_calls.h"

#include "base/array.h"

#include <sys/syscall.h>

// clang-format off
#define READS(name, bytes) { SYS_##name, { 0, -1 }, bytes, -1 }
#define WRITES(name, bytes) { SYS_##name, { -1, 0 }, bytes, -1 }
#define COPIES(name, from, to) { SYS_##name, { from, to }, true, -1 }
#define CLOSES(name, argument) { SYS_##name, { -1, -1 }, false, argument }

static const struct file_call calls[] = {
    READS(read, true), READS(pread64, true), READS(readv, true), READS(preadv, true), READS(preadv2, true),
    READS(recvfrom, true), READS(recvmsg, true), READS(recvmmsg, false),
    WRITES(write, true), WRITES(pwrite64, true), WRITES(writev, true), WRITES(pwritev, true), WRITES(pwritev2, true),
    WRITES(sendto, true), WRITES(sendmsg, true), WRITES(sendmmsg, false), WRITES(fsync, false), WRITES(fdatasync, false),
    COPIES(sendfile, 1, 0), COPIES(splice, 0, 2), COPIES(copy_file_range, 0, 2),
    CLOSES(close, 0), CLOSES(dup3, 1), CLOSES(execve, CLOSES_ANY), CLOSES(execveat, CLOSES_ANY),
#ifdef SYS_dup2
    CLOSES(dup2, 1),
#endif
};
// clang-format on

const struct file_call *file_call_numbered(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

void file_calls_filter(struct text *filter)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        text_join(filter, " || ", "id == %d", (int)calls[i].number);
}
