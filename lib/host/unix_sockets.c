#include "host/unix_sockets.h"

#include "base/number.h"
#include "host/regular_file.h"
#include "host/sockets.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#define LISTENING_FLAG 0x10000

/* The columns are Num, RefCount, Protocol, Flags, Type, St, Inode and Path. */
static const char *parse_listener(char *line, uint64_t *inode)
{
    const char *cursor = line;
    uint64_t flags;
    line[strcspn(line, "\n")] = '\0';
    skip_words(&cursor, 3);
    if (!scan_hex(&cursor, &flags) || !(flags & LISTENING_FLAG))
        return NULL;
    skip_words(&cursor, 2);
    return scan_decimal(&cursor, inode) && *cursor == ' ' && cursor[1] != '@' ? cursor + 1 : NULL;
}

int unix_sockets_find(const struct host *host, int32_t pid, const string_array *patterns, struct pool *strings,
                      string_array *paths, sk_error *error)
{
    scoped_file FILE *table = sockets_open_table(host, pid, "unix");
    scoped(map_free) struct map path_by_inode = { 0 };
    scoped_array index_array owned = { 0 };
    char line[512];
    while (table && fgets(line, sizeof line, table)) {
        uint64_t inode;
        const char *path = parse_listener(line, &inode);
        array_each (pattern, patterns)
            if (path && pattern_matches(*pattern, path) &&
                !map_put(&path_by_inode, inode, pool_add(strings, path, strlen(path))))
                return fail_memory(error);
    }
    if (sockets_owned(host, pid, &path_by_inode, &owned, error) < 0)
        return -1;
    array_each (index, &owned)
        if (!array_add(paths, strings->entries.items[*index].bytes))
            return fail_memory(error);
    return 0;
}

static int open_beside(const struct host *host, int32_t pid, const char *path)
{
    char whole[PATH_MAX] = "";
    if (*path != '/' && !host_read_link(host, whole, sizeof whole, "proc/%d/cwd", pid))
        return -1;
    snprintf(whole + strlen(whole), sizeof whole - strlen(whole), "/%s", path);
    scoped_fd const int root_fd = host_open_file(host, "proc/%d/root", pid);
    return root_fd < 0 ? -1 : resolve_in_root(root_fd, whole);
}

static bool peer_is(const struct host *host, int32_t pid, int fd)
{
    struct ucred peer;
    uint64_t user;
    scoped_free char *status = host_read(host, NULL, "proc/%d/status", pid);
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           (peer.pid == pid || (status && field_number(status, "Uid:", &user) && user == peer.uid));
}

int unix_socket_connect(const struct host *host, int32_t pid, const char *path, int type)
{
    scoped_fd const int handle = pid ? open_beside(host, pid, path) : open(path, O_PATH | O_CLOEXEC);
    const int fd = handle < 0 ? -1 : socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    if (fd < 0)
        return -1;
    const int failure = connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ? errno
                        : pid && !peer_is(host, pid, fd)                                   ? EPERM
                                                                                           : 0;
    if (!failure)
        return fd;
    close(fd);
    errno = failure;
    return -1;
}
