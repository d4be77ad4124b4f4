#include "host/sockets.h"

#include "base/number.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>

/* The kernel prints an address as 32-bit words in the machine's own byte order. */
static bool scan_address(const char **cursor, struct listener *listener, bool to_connect)
{
    *cursor += strspn(*cursor, " ");
    const size_t word_count = strcspn(*cursor, ":") / 8;
    if (word_count != 1 && word_count != 4)
        return false;
    uint32_t words[4] = { 0 };
    for (size_t i = 0; i < word_count; i++, *cursor += 8) {
        char digits[9] = { 0 };
        const char *next = memcpy(digits, *cursor, 8);
        uint64_t word;
        if (!scan_hex(&next, &word))
            return false;
        words[i] = (uint32_t)word;
    }
    uint64_t port;
    if (*(*cursor)++ != ':' || !scan_hex(cursor, &port))
        return false;
    listener->port = (uint16_t)port;
    listener->any_ipv6 = word_count == 4 && !(words[0] | words[1] | words[2] | words[3]);
    if (to_connect && !(words[0] | words[1] | words[2] | words[3]))
        words[word_count - 1] = htonl(word_count == 1 ? INADDR_LOOPBACK : 1);
    char plain[INET6_ADDRSTRLEN];
    inet_ntop(word_count == 1 ? AF_INET : AF_INET6, words, plain, sizeof plain);
    snprintf(listener->address, sizeof listener->address, word_count == 1 ? "%s" : "[%s]", plain);
    return true;
}

struct table_row {
    struct listener local, remote;
    uint64_t state, inode;
};

FILE *sockets_open_table(const struct host *host, int32_t pid, const char *table)
{
    const int fd = host_open_file(host, "proc/%d/net/%s", pid, table);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

static bool next_row(FILE *file, struct table_row *row, bool to_connect)
{
    char line[512];
    while (file && fgets(line, sizeof line, file)) {
        const char *cursor = line;
        skip_words(&cursor, 1);
        if (!scan_address(&cursor, &row->local, to_connect) || !scan_address(&cursor, &row->remote, false) ||
            !scan_hex(&cursor, &row->state))
            continue;
        skip_words(&cursor, 5);
        if (scan_decimal(&cursor, &row->inode))
            return true;
    }
    return false;
}

static bool read_table(const struct host *host, int32_t pid, const char *table, const id_array *ports,
                       listener_array *candidates, struct map *candidate_by_inode)
{
    scoped_file FILE *file = sockets_open_table(host, pid, table);
    /* Listeners come first, and a busy server has a great many connections after them. */
    for (struct table_row row; next_row(file, &row, true) && row.state == TCP_LISTEN;)
        array_each (port, ports)
            if (*port == row.local.port &&
                (!map_put(candidate_by_inode, row.inode, candidates->count) || !array_add(candidates, row.local)))
                return false;
    return true;
}

bool socket_inode(const char *link, uint64_t *inode)
{
    const char *digits = after_prefix(link, "socket:[");
    return digits && scan_decimal(&digits, inode);
}

static void read_names(struct socket_names *names, const struct host *host, int32_t pid)
{
    static const char *const tables[] = { "tcp", "tcp6", "udp", "udp6" };
    names->pid = pid;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        scoped_file FILE *file = sockets_open_table(host, pid, tables[i]);
        for (struct table_row row; next_row(file, &row, false);) {
            char name[128];
            const int length = snprintf(name, sizeof name, "%.3s %s:%u", tables[i], row.local.address, row.local.port);
            if (row.remote.port)
                snprintf(name + length, sizeof name - (size_t)length, " -> %s:%u", row.remote.address, row.remote.port);
            map_put(&names->name_by_inode, row.inode, pool_add(&names->strings, name, strlen(name)));
        }
    }
}

const char *socket_describe(struct socket_names *names, const struct host *host, int32_t pid, const char *link)
{
    uint64_t inode;
    if (!socket_inode(link, &inode))
        return link;
    if (names->pid != pid && map_get(&names->name_by_inode, inode) == NO_INDEX)
        read_names(names, host, pid);
    const uint32_t index = map_get(&names->name_by_inode, inode);
    return index == NO_INDEX ? link : names->strings.entries.items[index].bytes;
}

void socket_names_free(struct socket_names *names)
{
    map_free(&names->name_by_inode);
    pool_free(&names->strings);
}

int sockets_owned(const struct host *host, int32_t pid, const struct map *index_by_inode, index_array *indexes,
                  sk_error *error)
{
    scoped_array id_array descriptors = { 0 };
    scoped(map_free) struct map seen = { 0 };
    if (index_by_inode->count && host_list(host, &descriptors, "proc/%d/fd", pid) < 0)
        return fail_errno(error, "cannot see which sockets are pid %d's", pid);
    for (size_t i = 0; i < descriptors.count && seen.count < index_by_inode->count; i++) {
        char link[64];
        uint64_t inode;
        /* A process with more capabilities than we have shows its descriptors, and not what they are. */
        if (!host_read_link(host, link, sizeof link, "proc/%d/fd/%d", pid, descriptors.items[i]) && errno == EACCES)
            return fail_errno(error, "cannot see which sockets are pid %d's", pid);
        if (socket_inode(link, &inode) && map_get(index_by_inode, inode) != NO_INDEX &&
            map_get(&seen, inode) == NO_INDEX &&
            (!map_put(&seen, inode, 0) || !array_add(indexes, map_get(index_by_inode, inode))))
            return fail_memory(error);
    }
    return 0;
}

int sockets_find_listeners(const struct host *host, int32_t pid, const id_array *ports, listener_array *found,
                           sk_error *error)
{
    scoped_array listener_array candidates = { 0 };
    scoped(map_free) struct map candidate_by_inode = { 0 };
    scoped_array index_array owned = { 0 };
    if (!read_table(host, pid, "tcp", ports, &candidates, &candidate_by_inode) ||
        !read_table(host, pid, "tcp6", ports, &candidates, &candidate_by_inode))
        return fail_memory(error);
    if (sockets_owned(host, pid, &candidate_by_inode, &owned, error) < 0)
        return -1;
    array_each (index, &owned)
        if (*index < candidates.count && !array_add(found, candidates.items[*index]))
            return fail_memory(error);
    /* IPv6 may be switched off on loopback, and its wildcard takes IPv4 as well. */
    for (size_t i = 0, count = found->count; i < count; i++)
        if (found->items[i].any_ipv6 &&
            !array_add(found, (struct listener){ .port = found->items[i].port, .address = "127.0.0.1" }))
            return fail_memory(error);
    return 0;
}

uint64_t sockets_in_use(const struct host *host, int32_t pid, int family)
{
    char text[512];
    uint64_t count;
    return host_read_into(host, text, sizeof text, "proc/%d/net/sockstat%s", pid, family == AF_INET ? "" : "6") > 0 &&
                   field_number(text, family == AF_INET ? "TCP: inuse" : "TCP6: inuse", &count)
               ? count
               : UINT64_MAX;
}

/* The table has a line of names and one of numbers for each protocol, and this is TCP's sixth. */
uint64_t sockets_passive_opens(const struct host *host, int32_t pid)
{
    scoped_free char *text = host_read(host, NULL, "proc/%d/net/snmp", pid);
    const char *names = text ? strstr(text, "\nTcp: ") : NULL;
    const char *numbers = names ? strstr(names + 1, "\nTcp: ") : NULL;
    uint64_t count = 0;
    if (numbers) {
        numbers++;
        skip_words(&numbers, 6);
        scan_decimal(&numbers, &count);
    }
    return count;
}

struct socket_request {
    int namespace_fd;
    int family, type, protocol;
    int fd;
    int failure;
};

static void *open_in_namespace(void *argument)
{
    struct socket_request *request = argument;
    if (setns(request->namespace_fd, CLONE_NEWNET) == 0)
        request->fd = socket(request->family, request->type | SOCK_CLOEXEC, request->protocol);
    request->failure = errno;
    return NULL;
}

int sockets_open_beside(const struct host *host, int32_t pid, int family, int type, int protocol)
{
    scoped_fd const int theirs = host_open_file(host, "proc/%d/ns/net", pid);
    struct stat their_namespace;
    struct stat our_namespace;
    if (theirs < 0 || fstat(theirs, &their_namespace) < 0 || stat("/proc/thread-self/ns/net", &our_namespace) < 0)
        return -1;
    if (their_namespace.st_ino == our_namespace.st_ino)
        return socket(family, type | SOCK_CLOEXEC, protocol);
    /* A thread that then ends enters the namespace, so the caller never has to find its way back. */
    struct socket_request request = {
        .namespace_fd = theirs, .family = family, .type = type, .protocol = protocol, .fd = -1
    };
    pthread_t thread;
    errno = pthread_create(&thread, NULL, open_in_namespace, &request);
    if (errno)
        return -1;
    pthread_join(thread, NULL);
    errno = request.failure;
    return request.fd;
}
