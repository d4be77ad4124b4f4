#include "host/sock_diag.h"

#include "base/number.h"
#include "host/pacer.h"
#include "host/sockets.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>

/* The most that the kernel puts into one reply. */
#define REPLY_BYTES 32768

struct sock_diag {
    struct mnl_socket *socket;
    uint32_t sequence;
    _Alignas(struct nlmsghdr) char buffer[REPLY_BYTES];
};

struct sock_diag *sock_diag_open(const struct host *host, int32_t pid)
{
    const int fd = sockets_open_beside(host, pid, AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG);
    struct sock_diag *diag = fd < 0 ? NULL : calloc(1, sizeof *diag);
    if (diag && (diag->socket = mnl_socket_fdopen(fd)))
        return diag;
    release_fd(&fd);
    free(diag);
    return NULL;
}

void sock_diag_close(struct sock_diag *diag)
{
    if (diag)
        mnl_socket_close(diag->socket);
    free(diag);
}

static bool ask(struct sock_diag *diag, uint16_t flags, const void *request, size_t bytes, mnl_cb_t handle,
                void *context)
{
    struct nlmsghdr *header = mnl_nlmsg_put_header(diag->buffer);
    header->nlmsg_type = SOCK_DIAG_BY_FAMILY;
    header->nlmsg_flags = NLM_F_REQUEST | flags;
    header->nlmsg_seq = ++diag->sequence;
    memcpy(mnl_nlmsg_put_extra_header(header, bytes), request, bytes);
    int state = mnl_socket_sendto(diag->socket, header, header->nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (state == MNL_CB_OK) {
        const ssize_t length = TEMP_FAILURE_RETRY(mnl_socket_recvfrom(diag->socket, diag->buffer, sizeof diag->buffer));
        state =
            length < 0 ? MNL_CB_ERROR : mnl_cb_run(diag->buffer, (size_t)length, diag->sequence, 0, handle, context);
        pacer_yield();
    }
    return state == MNL_CB_STOP;
}

static struct tcp_end end_of(uint8_t family, const uint32_t address[4], uint16_t port)
{
    struct tcp_end end = { .port = ntohs(port) };
    const uint32_t mapped[4] = { 0, 0, htonl(UINT16_MAX), address[0] };
    memcpy(&end.address, family == AF_INET ? mapped : address, sizeof end.address);
    return end;
}

static int read_tcp_attribute(const struct nlattr *attribute, void *context)
{
    struct tcp_socket *socket = context;
    const size_t bytes = mnl_attr_get_payload_len(attribute);
    if (mnl_attr_get_type(attribute) == INET_DIAG_SKMEMINFO && bytes > SK_MEMINFO_DROPS * sizeof(uint32_t))
        socket->drops = ((const uint32_t *)mnl_attr_get_payload(attribute))[SK_MEMINFO_DROPS];
    if (mnl_attr_get_type(attribute) != INET_DIAG_INFO)
        return MNL_CB_OK;
    struct tcp_info info = { 0 };
    memcpy(&info, mnl_attr_get_payload(attribute), least_of(bytes, sizeof info));
    socket->received_bytes = info.tcpi_bytes_received;
    socket->acknowledged_bytes = info.tcpi_bytes_acked;
    socket->window_limited_us = info.tcpi_rwnd_limited;
    socket->window_is_zero = bytes > offsetof(struct tcp_info, tcpi_snd_wnd) && !info.tcpi_snd_wnd;
    socket->segments = info.tcpi_data_segs_out;
    socket->retransmits = (uint32_t)less_or_zero(info.tcpi_total_retrans, info.tcpi_dsack_dups);
    const int32_t undelivered = (int32_t)(info.tcpi_data_segs_out - info.tcpi_delivered - info.tcpi_unacked +
                                          info.tcpi_sacked - info.tcpi_dsack_dups);
    socket->undelivered = info.tcpi_delivered && undelivered > 0 ? (uint32_t)undelivered : 0;
    return MNL_CB_OK;
}

struct tcp_visit {
    tcp_visitor *visit;
    void *context;
};

static int read_tcp(const struct nlmsghdr *header, void *context)
{
    const struct tcp_visit *visit = context;
    const struct inet_diag_msg *message = mnl_nlmsg_get_payload(header);
    if (mnl_nlmsg_get_payload_len(header) < sizeof *message)
        return MNL_CB_ERROR;
    struct tcp_socket socket = { .cookie = key_of_pair(message->id.idiag_cookie[1], message->id.idiag_cookie[0]),
                                 .inode = message->idiag_inode,
                                 .local = end_of(message->idiag_family, message->id.idiag_src, message->id.idiag_sport),
                                 .peer = end_of(message->idiag_family, message->id.idiag_dst, message->id.idiag_dport),
                                 .unread = message->idiag_rqueue,
                                 .unsent = message->idiag_wqueue };
    mnl_attr_parse(header, sizeof *message, read_tcp_attribute, &socket);
    visit->visit(visit->context, &socket);
    return MNL_CB_OK;
}

bool sock_diag_tcp(struct sock_diag *diag, uint8_t family, enum tcp_kind kind, tcp_visitor *visit, void *context)
{
    const unsigned extension = kind == TCP_LISTENERS ? INET_DIAG_SKMEMINFO : INET_DIAG_INFO;
    const struct inet_diag_req_v2 request = { .sdiag_family = family,
                                              .sdiag_protocol = IPPROTO_TCP,
                                              .idiag_ext = (uint8_t)(1U << (extension - 1)),
                                              .idiag_states = 1U << kind };
    return ask(diag, NLM_F_DUMP, &request, sizeof request, read_tcp, &(struct tcp_visit){ visit, context });
}

static int read_unix_attribute(const struct nlattr *attribute, void *context)
{
    if (mnl_attr_get_type(attribute) == UNIX_DIAG_PEER && mnl_attr_validate(attribute, MNL_TYPE_U32) == 0)
        *(uint64_t *)context = mnl_attr_get_u32(attribute);
    return MNL_CB_OK;
}

static int read_unix(const struct nlmsghdr *header, void *context)
{
    mnl_attr_parse(header, sizeof(struct unix_diag_msg), read_unix_attribute, context);
    return MNL_CB_STOP;
}

uint64_t sock_diag_unix_peer(struct sock_diag *diag, uint64_t inode)
{
    const struct unix_diag_req request = { .sdiag_family = AF_UNIX,
                                           .udiag_ino = (uint32_t)inode,
                                           .udiag_show = UDIAG_SHOW_PEER,
                                           .udiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } };
    uint64_t peer = 0;
    return ask(diag, 0, &request, sizeof request, read_unix, &peer) ? peer : 0;
}

void text_add_tcp_end(struct text *text, const struct tcp_end *end, bool with_port)
{
    char address[INET6_ADDRSTRLEN] = "";
    const bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&end->address);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, end->address.s6_addr + (is_ipv4 ? 12 : 0), address, sizeof address);
    text_add(text, with_port && !is_ipv4 ? "[%s]" : "%s", address);
    if (with_port)
        text_add(text, ":%u", end->port);
}
