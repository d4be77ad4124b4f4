#include "host/wait.h"

#include "base/number.h"

#include <sys/syscall.h>

static const char *const names[] = {
#include "syscalls.inc"
};

/* NULL for a number that this build does not know. */
static const char *syscall_name(int64_t number)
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

void task_parse_wait(const char *text, struct task_wait *wait)
{
    *wait = (struct task_wait){ .state = after_prefix(text, "running") ? WAIT_RUNNABLE : WAIT_HIDDEN, .number = -1 };
    uint64_t number = 0;
    const bool in_call = scan_decimal(&text, &number);
    if (!in_call && !(text = after_prefix(text, "-1")))
        return;
    uint64_t words[8];
    size_t count = 0;
    while (count < COUNT_OF(words) && (text = after_prefix(text, " 0x")) && scan_hex(&text, &words[count]))
        count++;
    /* A thread that is exiting has no registers left. */
    if (count != (in_call ? 8 : 2) || !words[count - 2] || number > INT32_MAX)
        return;
    wait->state = WAIT_ASLEEP;
    wait->stack_pointer = words[count - 2];
    wait->pc = words[count - 1];
    if (!in_call) {
        snprintf(wait->call, sizeof wait->call, "page fault");
        return;
    }
    wait->number = (int64_t)number;
    memcpy(wait->arguments, words, sizeof wait->arguments);
    if (syscall_name(wait->number))
        snprintf(wait->call, sizeof wait->call, "%s", syscall_name(wait->number));
    else
        snprintf(wait->call, sizeof wait->call, "system call %d", (int)number);
}

/* Yama and some containers deny "syscall" even to the owner, and still allow this. */
static void read_channel(const struct host *host, int32_t pid, int32_t tid, struct task_wait *wait)
{
    struct task_stat stat;
    *wait = (struct task_wait){ .number = -1 };
    if (host_read_into(host, wait->call, sizeof wait->call, "proc/%d/task/%d/wchan", pid, tid) <= 0)
        return;
    wait->call[strcspn(wait->call, ".\n")] = '\0';
    if (!equal(wait->call, "0"))
        wait->state = WAIT_ASLEEP;
    else if (task_read_stat(host, pid, tid, &stat) && stat.state == 'R')
        wait->state = WAIT_RUNNABLE;
}

void task_read_wait(const struct host *host, int32_t pid, int32_t tid, struct task_wait *wait)
{
    char text[256];
    if (host_read_into(host, text, sizeof text, "proc/%d/task/%d/syscall", pid, tid) <= 0) {
        read_channel(host, pid, tid, wait);
        return;
    }
    task_parse_wait(text, wait);
    struct task_stat stat;
    if (wait->state != WAIT_ASLEEP || wait->number >= 0 || !task_read_stat(host, pid, tid, &stat))
        return;
    /* Outside a call it may also be stopped, or taken off its CPU on the way back to user mode by a quota. */
    if (stat.state == 'T' || stat.state == 't')
        snprintf(wait->call, sizeof wait->call, "stopped");
    else if (stat.state == 'R')
        wait->state = WAIT_RUNNABLE;
}
