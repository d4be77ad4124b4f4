#include "source/sockets/progress.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/number.h"

void connection_marks_free(struct connection_marks *marks)
{
    array_free(&marks->list);
    map_free(&marks->by_cookie);
}

void progress_free(struct progress *progress)
{
    connection_marks_free(&progress->marks);
    array_free(&progress->peers);
    map_free(&progress->peer_by_address);
}

uint64_t address_key(const struct tcp_end *end)
{
    return hash_bytes(&end->address, sizeof end->address);
}

/* Of a counter that may wrap, or step back a little. */
static uint32_t gain(uint32_t before, uint32_t now)
{
    return (int32_t)(now - before) > 0 ? now - before : 0;
}

static void add_traffic(struct progress *progress, const struct tcp_socket *socket, const struct peer_progress *own)
{
    if (!own->received_bytes && !own->segments)
        return;
    const uint64_t key = address_key(&socket->peer);
    if (map_get(&progress->peer_by_address, key) == NO_INDEX &&
        array_add(&progress->peers, (struct peer_progress){ .end = socket->peer }))
        map_put(&progress->peer_by_address, key, progress->peers.count - 1);
    const uint32_t index = map_get(&progress->peer_by_address, key);
    struct peer_progress *const sums[] = { &progress->total, index == NO_INDEX ? NULL : &progress->peers.items[index] };
    for (size_t i = 0; i < COUNT_OF(sums) && sums[i]; i++) {
        sums[i]->received_bytes += own->received_bytes;
        sums[i]->segments += own->segments;
        sums[i]->lost += own->lost;
    }
}

/* Replies that were queued at the last reading still are, and it is the client's window that holds them. The kernel
 * does not count that time while it retransmits what a client with a full buffer has dropped. */
static bool leaves_replies(const struct progress *progress, const struct tcp_socket *socket,
                           const struct connection_mark *before)
{
    return socket->acknowledged_bytes < before->acknowledged_bytes + before->unsent &&
           (socket->window_is_zero ||
            less_or_zero(socket->window_limited_us, before->window_limited_us) * 1000 >= progress->interval_ns / 2);
}

static void add_client(struct progress *progress, const struct tcp_socket *socket, const struct connection_mark *before,
                       struct connection_mark *now)
{
    const uint64_t read_before = less_or_zero(before->received_bytes, before->unread);
    const uint64_t read_now = less_or_zero(now->received_bytes, now->unread);
    if (leaves_replies(progress, socket, before)) {
        /* A server rightly stops reading from such a client, so its unread requests tell nothing. */
        if (now->unsent > progress->unsent_bytes) {
            progress->slowest = socket->peer;
            progress->unsent_bytes = now->unsent;
            progress->taken_bytes = less_or_zero(now->acknowledged_bytes, before->acknowledged_bytes);
        }
        return;
    }
    const bool is_unread = before->unread && now->unread && before->received_bytes > read_now;
    const bool is_served = read_now > read_before;
    progress->served += is_served;
    progress->unread += is_unread;
    progress->active += is_served || is_unread;
    now->frozen_ns = is_unread && !is_served ? before->frozen_ns + progress->interval_ns : 0;
    if (now->frozen_ns >= FROZEN_NS)
        progress->frozen_ns += before->frozen_ns >= FROZEN_NS ? progress->interval_ns : now->frozen_ns;
}

void progress_add(struct progress *progress, const struct tcp_socket *socket, bool is_client)
{
    static const struct connection_mark fresh = { 0 };
    struct connection_marks *marks = &progress->marks;
    const uint32_t index = map_get(&progress->before->by_cookie, socket->cookie);
    const struct connection_mark *before = index != NO_INDEX            ? &progress->before->list.items[index]
                                           : progress->before->is_whole ? &fresh
                                                                        : NULL;
    struct connection_mark now = { .received_bytes = socket->received_bytes,
                                   .acknowledged_bytes = socket->acknowledged_bytes,
                                   .window_limited_us = socket->window_limited_us,
                                   .unread = socket->unread,
                                   .unsent = socket->unsent,
                                   .segments = socket->segments,
                                   .retransmits = socket->retransmits,
                                   .undelivered = socket->undelivered };
    /* A dump goes on after the table has changed, and may then give a socket twice. */
    if (map_get(&marks->by_cookie, socket->cookie) != NO_INDEX)
        return;
    progress->clients += is_client;
    progress->new_clients += is_client && before == &fresh;
    if (before && is_client)
        add_client(progress, socket, before, &now);
    if (before)
        add_traffic(progress, socket,
                    &(struct peer_progress){
                        .received_bytes = is_client ? less_or_zero(now.received_bytes, before->received_bytes) : 0,
                        .segments = gain(before->segments, now.segments),
                        .lost = most_of(gain(before->retransmits, now.retransmits),
                                        gain(before->undelivered, now.undelivered)) });
    progress->is_cut |= marks->list.count >= progress->most_connections || !array_add(&marks->list, now) ||
                        !map_put(&marks->by_cookie, socket->cookie, marks->list.count - 1);
}
