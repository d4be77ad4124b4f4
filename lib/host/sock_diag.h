/* The kernel's account of the sockets in a process's network namespace, through sock_diag. No packet is seen. */
#pragma once

#include "host/host.h"

#include <netinet/in.h>

/* An IPv4 address is mapped into IPv6. */
struct tcp_end {
    struct in6_addr address;
    uint16_t port;
};

/* Counters are running totals, and 0 where the kernel is too old for them. */
struct tcp_socket {
    uint64_t cookie; /* no other socket ever has it */
    uint64_t inode;  /* 0 until it is accepted */
    struct tcp_end local, peer;
    uint32_t unread; /* bytes; of a listener, connections that wait to be accepted */
    uint32_t unsent; /* bytes that the peer has not acknowledged; of a listener, its backlog */
    uint32_t drops;  /* of a listener */
    uint64_t received_bytes, acknowledged_bytes;
    uint64_t window_limited_us; /* the time in which the peer's receive window held back what was to be sent */
    uint32_t segments;          /* of data, sent */
    uint32_t retransmits;       /* less those that the peer had already */
    uint32_t undelivered;       /* sent and neither arrived nor under way: this has those that our own host dropped */
    bool window_is_zero;        /* the peer takes no more; told from Linux 5.4 */
};

struct sock_diag;

/* NULL with errno set. */
struct sock_diag *sock_diag_open(const struct host *host, int32_t pid);
void sock_diag_close(struct sock_diag *diag);
DEFINE_SCOPED(struct sock_diag, sock_diag_close)

typedef void tcp_visitor(void *context, const struct tcp_socket *socket);

/* The kernel's numbers for their states; <netinet/tcp.h> has them too, but clashes with <linux/tcp.h>. */
enum tcp_kind {
    TCP_CONNECTIONS = 1, /* this walks the whole machine's table, which takes milliseconds even when it is empty */
    TCP_LISTENERS = 10,
};

/* Visits the sockets of AF_INET or AF_INET6. False on failure. */
bool sock_diag_tcp(struct sock_diag *diag, uint8_t family, enum tcp_kind kind, tcp_visitor *visit, void *context);

/* The inode at the other end of a UNIX socket, or 0. */
uint64_t sock_diag_unix_peer(struct sock_diag *diag, uint64_t inode);

/* Such as "10.0.0.5", or with the port "[fe80::1]:9042". */
void text_add_tcp_end(struct text *text, const struct tcp_end *end, bool with_port);
