#include "source/metrics/channel.h"

#include "base/clock.h"
#include "host/sockets.h"
#include "host/unix_sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

DEFINE_SCOPED(struct addrinfo, freeaddrinfo)

static int connect_to(struct channel *channel, const struct addrinfo *address, sk_error *error)
{
    channel_close(channel);
    channel->fd = channel->pid ? sockets_open_beside(channel->host, channel->pid, address->ai_family, SOCK_STREAM, 0)
                               : socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel->fd < 0 || fcntl(channel->fd, F_SETFL, O_NONBLOCK) < 0 ||
        (connect(channel->fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return fail_errno(error, "cannot connect");
    while (poll(&(struct pollfd){ .fd = channel->fd, .events = POLLOUT }, 1, DEADLINE_STEP_MS) <= 0)
        if (deadline_check(channel->deadline, false, channel->heard_ns, error) < 0)
            return -1;
    int fault = 0;
    getsockopt(channel->fd, SOL_SOCKET, SO_ERROR, &fault, &(socklen_t){ sizeof fault });
    errno = fault;
    return fault ? fail_errno(error, "cannot connect") : 0;
}

static int open_tcp(struct channel *channel, sk_error *error)
{
    const char *colon = strrchr(channel->path, ':');
    const size_t bracket = *channel->path == '[';
    scoped_text struct text name = { 0 };
    scoped(freeaddrinfo_scoped) struct addrinfo *addresses = NULL;
    if (!colon || (size_t)(colon - channel->path) <= 2 * bracket)
        return fail(error, SK_BAD_INPUT, "that is not HOST:PORT");
    text_add_bytes(&name, channel->path + bracket, (size_t)(colon - channel->path) - 2 * bracket);
    const int fault =
        getaddrinfo(text_string(&name), colon + 1, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses);
    if (fault)
        return fail(error, SK_NOT_FOUND, "%s", gai_strerror(fault));
    for (const struct addrinfo *address = addresses; address; address = address->ai_next)
        if (connect_to(channel, address, error) == 0)
            return 0;
    return -1;
}

int channel_open(struct channel *channel, int type, sk_error *error)
{
    channel_close(channel);
    channel->heard_ns = now_ns();
    if (channel->is_tcp)
        return open_tcp(channel, error);
    /* A full backlog refuses at once, and there is nothing to poll for its end. */
    while ((channel->fd = unix_socket_connect(channel->host, channel->pid, channel->path, type)) < 0) {
        if (errno != EAGAIN)
            return fail_errno(error, "cannot connect");
        if (deadline_check(channel->deadline, true, channel->heard_ns, error) < 0)
            return -1;
        poll(NULL, 0, DEADLINE_STEP_MS);
    }
    return 0;
}

void channel_close(struct channel *channel)
{
    release_fd(&channel->fd);
    channel->fd = -1;
}

int channel_send(struct channel *channel, const void *bytes, size_t length, sk_error *error)
{
    return send(channel->fd, bytes, length, MSG_NOSIGNAL) == (ssize_t)length
               ? 0
               : fail(error, SK_SYSTEM, "it closed the connection early");
}

ssize_t channel_receive(struct channel *channel, void *bytes, size_t size, sk_error *error)
{
    while (deadline_check(channel->deadline, true, channel->heard_ns, error) == 0) {
        if (poll(&(struct pollfd){ .fd = channel->fd, .events = POLLIN }, 1, DEADLINE_STEP_MS) <= 0)
            continue;
        const ssize_t length = recv(channel->fd, bytes, size, 0);
        if (length < 0 && errno == EAGAIN)
            continue;
        channel->heard_ns = now_ns();
        return length > 0 ? length : fail(error, SK_SYSTEM, "it closed the connection early");
    }
    return -1;
}

struct json_source {
    struct channel *channel;
    size_t left_bytes;
    sk_error fault;
};

static size_t read_more(void *bytes, size_t size, void *context)
{
    struct json_source *source = context;
    if (source->fault.status == SK_OK && !source->left_bytes)
        error_set(&source->fault, SK_BAD_INPUT, "the reply runs past its own length, or the limit of %zu MiB",
                  CHANNEL_REPLY_LIMIT_BYTES >> 20);
    const ssize_t length = source->fault.status != SK_OK
                               ? -1
                               : channel_receive(source->channel, bytes,
                                                 size < source->left_bytes ? size : source->left_bytes, &source->fault);
    source->left_bytes -= length > 0 ? (size_t)length : 0;
    return (size_t)length;
}

json_t *channel_receive_json(struct channel *channel, size_t limit_bytes, sk_error *error)
{
    struct json_source source = { .channel = channel, .left_bytes = limit_bytes };
    json_t *reply = json_load_callback(read_more, &source, CHANNEL_JSON_FLAGS | JSON_DISABLE_EOF_CHECK, NULL);
    if (!reply && source.fault.status != SK_OK)
        error_set(error, source.fault.status, "%s", source.fault.message);
    else if (!reply)
        error_set(error, SK_BAD_INPUT, "the reply is not the JSON that was asked for");
    return reply;
}
