/* A process's sockets: where it listens, and what its connections are. */
#pragma once

#include "base/intern.h"
#include "host/host.h"

struct listener {
    uint16_t port;
    bool any_ipv6;
    char address[48]; /* one to connect to, as a URL has it: a wildcard becomes loopback */
};

typedef ARRAY(struct listener) listener_array;

/* Adds the process's listeners on any of `ports`. Another process's socket on such a port is never taken. */
int sockets_find_listeners(const struct host *host, int32_t pid, const id_array *ports, listener_array *found,
                           sk_error *error);

/* A table such as "tcp" of the process's network namespace, or NULL. */
FILE *sockets_open_table(const struct host *host, int32_t pid, const char *table);

/* Adds the index of each socket in the map that the process has open. */
int sockets_owned(const struct host *host, int32_t pid, const struct map *index_by_inode, index_array *indexes,
                  sk_error *error);

/* A socket in the process's network namespace, or -1 with errno set. */
int sockets_open_beside(const struct host *host, int32_t pid, int family, int type, int protocol);

/* Of that namespace: its TCP sockets of one family, or UINT64_MAX; and the connections that it has accepted, or 0. */
uint64_t sockets_in_use(const struct host *host, int32_t pid, int family);
uint64_t sockets_passive_opens(const struct host *host, int32_t pid);

/* False unless the link is such as "socket:[123]". */
bool socket_inode(const char *link, uint64_t *inode);

/* The names of one network namespace's sockets, read on first need. A zeroed one is empty. */
struct socket_names {
    int32_t pid; /* whose tables were last read; 0 allows reading them again */
    struct map name_by_inode;
    struct pool strings;
};

/* For a descriptor's link such as "socket:[123]", a name such as "tcp 127.0.0.1:80 -> 127.0.0.1:5012".
 * Any other link is returned as it is. */
const char *socket_describe(struct socket_names *names, const struct host *host, int32_t pid, const char *link);
void socket_names_free(struct socket_names *names);
