#include "host/pipe_reader.h"

#include "host/pacer.h"
#include "host/sock_diag.h"
#include "host/sockets.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

/* Of each process. One with more is a server, and has its logs among the first. */
#define DESCRIPTOR_LIMIT 1024

/* With AT_SYMLINK_NOFOLLOW, the mode tells how the descriptor was opened. */
static mode_t mode_of(const struct host *host, int32_t pid, int32_t fd, int flags)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "proc/%d/fd/%d", pid, fd);
    return fstatat(host->root_fd, path, &status, flags) == 0 ? status.st_mode : 0;
}

static bool reads(const struct host *host, int32_t pid, const char *wanted)
{
    scoped_array id_array descriptors = { 0 };
    char link[PATH_MAX];
    host_list(host, &descriptors, "proc/%d/fd", pid);
    for (size_t i = 0; i < descriptors.count && i < DESCRIPTOR_LIMIT; i++) {
        pacer_yield();
        if (host_read_link(host, link, sizeof link, "proc/%d/fd/%d", pid, descriptors.items[i]) &&
            equal(link, wanted) && (mode_of(host, pid, descriptors.items[i], AT_SYMLINK_NOFOLLOW) & S_IRUSR))
            return true;
    }
    return false;
}

int32_t pipe_find_reader(const struct host *host, int32_t pid, int32_t fd)
{
    char wanted[PATH_MAX];
    uint64_t inode;
    if (!host_read_link(host, wanted, sizeof wanted, "proc/%d/fd/%d", pid, fd))
        return 0;
    if (socket_inode(wanted, &inode)) {
        scoped(sock_diag_close_scoped) struct sock_diag *diag = sock_diag_open(host, pid);
        if (!diag || !(inode = sock_diag_unix_peer(diag, inode)))
            return 0;
        snprintf(wanted, sizeof wanted, "socket:[%" PRIu64 "]", inode);
    } else if (!S_ISFIFO(mode_of(host, pid, fd, 0))) {
        return 0;
    }
    scoped_array id_array processes = { 0 };
    host_list(host, &processes, "proc");
    /* The newest first: whatever started the reader, such as systemd, may keep the descriptor too. */
    for (size_t i = processes.count; i-- > 0;)
        if (processes.items[i] != pid && reads(host, processes.items[i], wanted))
            return processes.items[i];
    return 0;
}
