#include "source/sockets/ownership.h"

#include "host/pacer.h"
#include "host/sockets.h"

#include <dirent.h>

/* Each descriptor takes microseconds to look at. A listener is older than the connections that came through it, and so
 * has a lower number than most of them. */
#define SOCKET_LIMIT 8192
#define LISTENER_LIMIT 4096

struct listing {
    ARRAY(struct own_listener) all;
    uint8_t family;
};

static void list_listener(void *context, const struct tcp_socket *socket)
{
    struct listing *listing = context;
    if (listing->all.count < LISTENER_LIMIT)
        (void)array_add(&listing->all, (struct own_listener){ *socket, listing->family });
}

static bool search_descriptors(struct ownership *ownership, const struct host *host, int32_t pid)
{
    const int fd = host_open_file(host, "proc/%d/fd", pid);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    bool is_denied = !directory;
    map_free(&ownership->inodes);
    for (const struct dirent *entry;
         !is_denied && ownership->inodes.count < SOCKET_LIMIT && (entry = readdir(directory));) {
        char link[64] = "";
        uint64_t inode;
        is_denied = readlinkat(fd, entry->d_name, link, sizeof link - 1) < 0 && errno == EACCES;
        if (socket_inode(link, &inode))
            map_put(&ownership->inodes, inode, 0);
        pacer_yield();
    }
    if (directory)
        closedir(directory);
    else
        release_fd(&fd);
    return !is_denied;
}

bool ownership_read(struct ownership *ownership, struct sock_diag *diag, const struct host *host, int32_t pid,
                    const id_array *ignored)
{
    scoped_array struct listing listing = { .family = AF_INET };
    if (!sock_diag_tcp(diag, listing.family, TCP_LISTENERS, list_listener, &listing))
        return false;
    ownership->all_listeners[0] = (uint32_t)listing.all.count;
    listing.family = AF_INET6;
    /* IPv6 may be switched off. */
    sock_diag_tcp(diag, listing.family, TCP_LISTENERS, list_listener, &listing);
    ownership->all_listeners[1] = (uint32_t)listing.all.count - ownership->all_listeners[0];
    bool has_new = false;
    array_each (listener, &listing.all)
        has_new |= map_get(&ownership->judged, listener->socket.inode) == NO_INDEX;
    if (has_new && !search_descriptors(ownership, host, pid))
        return false;
    map_free(&ownership->judged);
    ownership->listeners.count = 0;
    ownership->has_neighbours = false;
    array_each (listener, &listing.all) {
        const bool is_own = map_get(&ownership->inodes, listener->socket.inode) != NO_INDEX;
        ownership->has_neighbours |= !is_own;
        if (!map_put(&ownership->judged, listener->socket.inode, 0) ||
            (is_own && !array_find_id(ignored, listener->socket.local.port) &&
             !array_add(&ownership->listeners, *listener)))
            return false;
    }
    return true;
}

static bool is_wildcard(const struct own_listener *listener)
{
    const struct in6_addr *address = &listener->socket.local.address;
    return listener->family == AF_INET ? !address->s6_addr32[3] : IN6_IS_ADDR_UNSPECIFIED(address);
}

bool ownership_accepted(const struct ownership *ownership, const struct tcp_socket *socket)
{
    return array_find(
        listener, &ownership->listeners,
        listener->socket.local.port == socket->local.port &&
            (is_wildcard(listener) || IN6_ARE_ADDR_EQUAL(&listener->socket.local.address, &socket->local.address)));
}

void ownership_free(struct ownership *ownership)
{
    array_free(&ownership->listeners);
    map_free(&ownership->inodes);
    map_free(&ownership->judged);
}
