/* The target's TCP sockets: when to read them, and what of that to keep. */
#include "source/source.h"

#include "analysis/connections.h"
#include "base/number.h"
#include "base/url.h"
#include "host/sockets.h"
#include "source/sockets/ownership.h"
#include "source/sockets/progress.h"

#include <inttypes.h>

#define LEAST_INTERVAL_NS (450 * NS_PER_MS)
/* Two readings' marks, their maps and room to grow take a quarter of the budget at most. */
#define BUDGET_BYTES_PER_CONNECTION (20 * sizeof(struct connection_mark))
/* How many series may name a peer. */
#define PEER_LIMIT 256
#define BUSIEST_FRACTION 0.25

struct socket_reader {
    struct sock_diag *diag;
    struct ownership ownership;
    struct connection_marks marks;
    struct progress *progress; /* during a reading */
    uint64_t read_ns;          /* or 0, before a stretch's first */
    uint64_t due_ns;
    uint64_t frozen_ns; /* for how long no request has been read */
    uint64_t passive_opens;
    struct pool peers;
    struct map lossy; /* the addresses that have lost most in some reading */
};

static int open_reader(void *state, struct run *run)
{
    struct socket_reader *reader = state;
    reader->diag = sock_diag_open(run->target->host, run->target->pid);
    if (!reader->diag)
        run_log(run, "cannot open sock_diag in the target's network namespace: %s", strerror(errno));
    return reader->diag ? 0 : SOURCE_UNUSED;
}

/* A scrape is no client. Nor is another node, which rightly leaves data waiting when it streams. */
static void list_other_ports(const struct run *run, id_array *ports)
{
    const char *endpoint = run->plan->endpoint ? endpoint_name(run->plan->endpoint) : "";
    if (after_prefix(endpoint, "http"))
        ids_add_once(ports, url_port(endpoint));
    else if (run->rules && !run->rules->adapter)
        array_each (port, &run->rules->ports)
            ids_add_once(ports, *port);
    if (run->rules)
        array_each (port, &run->rules->internal_ports)
            ids_add_once(ports, *port);
}

static void add_connection(void *context, const struct tcp_socket *socket)
{
    struct socket_reader *reader = context;
    const bool is_client = ownership_accepted(&reader->ownership, socket);
    if (is_client || map_get(&reader->ownership.inodes, socket->inode) != NO_INDEX)
        progress_add(reader->progress, socket, is_client);
}

static bool read_connections(struct socket_reader *reader, const sk_target *target)
{
    static const uint8_t families[] = { AF_INET, AF_INET6 };
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        bool listens = false;
        array_each (listener, &reader->ownership.listeners)
            listens |= listener->family == families[i];
        if (listens && sockets_in_use(target->host, target->pid, families[i]) > reader->ownership.all_listeners[i] &&
            !sock_diag_tcp(reader->diag, families[i], TCP_CONNECTIONS, add_connection, reader))
            return false;
    }
    return true;
}

/* What a reading adds to the trace. */
struct step {
    struct socket_reader *reader;
    struct trace *trace;
    uint64_t from_ns, to_ns;
};

static void add_rise(const struct step *step, const struct metric *metric, const struct labels *labels, uint64_t rise)
{
    if (rise)
        trace_add_rise(step->trace, metric, 0, labels, step->from_ns, step->to_ns, (double)rise);
}

/* False when too many have been named. */
static bool name_peer(const struct step *step, const struct tcp_end *end, bool with_port, struct labels *labels)
{
    struct pool *peers = &step->reader->peers;
    scoped_text struct text name = { 0 };
    text_add_tcp_end(&name, end, with_port);
    if (peers->entries.count >= PEER_LIMIT && pool_find(peers, text_string(&name), name.length) == NO_INDEX)
        return false;
    *labels = (struct labels){ { { "peer", pool_string(peers, text_string(&name)) } } };
    return true;
}

static void add_peers(const struct step *step, const struct progress *progress)
{
    const struct peer_progress *lossiest = NULL;
    struct labels labels;
    array_each (peer, &progress->peers) {
        lossiest = peer->lost > (lossiest ? lossiest->lost : 0) ? peer : lossiest;
        if ((double)peer->received_bytes > (double)progress->total.received_bytes * BUSIEST_FRACTION &&
            name_peer(step, &peer->end, false, &labels))
            add_rise(step, SOCKET_RECEIVED, &labels, peer->received_bytes);
    }
    if (lossiest && name_peer(step, &lossiest->end, false, &labels))
        map_put(&step->reader->lossy, address_key(&lossiest->end), 0);
    array_each (peer, &progress->peers)
        if (map_get(&step->reader->lossy, address_key(&peer->end)) != NO_INDEX &&
            name_peer(step, &peer->end, false, &labels)) {
            add_rise(step, SOCKET_LOST, &labels, peer->lost);
            add_rise(step, SOCKET_SEGMENTS, &labels, peer->segments);
        }
    if (progress->unsent_bytes && name_peer(step, &progress->slowest, true, &labels)) {
        add_rise(step, SOCKET_UNSENT_TIME, &labels, progress->interval_ns);
        add_rise(step, SOCKET_TAKEN, &labels, progress->taken_bytes);
        trace_add_point(step->trace, SOCKET_UNSENT, 0, &labels, step->to_ns, (double)progress->unsent_bytes);
    }
}

static void add_progress(const struct step *step, const struct progress *progress)
{
    struct socket_reader *reader = step->reader;
    const uint64_t interval_ns = progress->interval_ns;
    const uint64_t before_ns = reader->frozen_ns;
    add_rise(step, SOCKET_WATCHED, NULL, interval_ns);
    add_rise(step, SOCKET_RECEIVED, NULL, progress->total.received_bytes);
    add_rise(step, SOCKET_SEGMENTS, NULL, progress->total.segments);
    add_rise(step, SOCKET_LOST, NULL, progress->total.lost);
    /* Any server leaves a request unread for a moment. */
    if (interval_ns <= ns_of(UNREAD_MS / 1000))
        return;
    reader->frozen_ns = progress->unread && !progress->served ? before_ns + interval_ns : 0;
    add_rise(step, SOCKET_ACTIVE, NULL, progress->active * interval_ns);
    add_rise(step, SOCKET_UNREAD, NULL, progress->unread * interval_ns);
    add_rise(step, SOCKET_UNREAD_TIME, NULL, progress->unread ? interval_ns : 0);
    add_rise(step, SOCKET_FROZEN, NULL, progress->frozen_ns);
    if (reader->frozen_ns >= FROZEN_NS)
        add_rise(step, SOCKET_FROZEN_TIME, NULL, before_ns >= FROZEN_NS ? interval_ns : reader->frozen_ns);
    add_peers(step, progress);
}

/* Several listeners may share a port. */
static void add_listeners(const struct step *step)
{
    const struct ownership *ownership = &step->reader->ownership;
    scoped_array id_array ports = { 0 };
    array_each (listener, &ownership->listeners)
        ids_add_once(&ports, listener->socket.local.port);
    array_each (port, &ports) {
        char digits[8];
        const struct labels labels = { { { "port", digits } } };
        double drops = 0;
        double backlog = 0;
        snprintf(digits, sizeof digits, "%" PRId32, *port);
        array_each (listener, &ownership->listeners)
            if (listener->socket.local.port == *port) {
                drops += listener->socket.drops;
                backlog = listener->socket.unsent;
            }
        trace_add_point(step->trace, LISTENER_DROPS, 0, &labels, step->to_ns, drops);
        if (drops > 0)
            trace_add_point(step->trace, LISTENER_BACKLOG, 0, &labels, step->to_ns, backlog);
    }
}

static void take_reading(struct socket_reader *reader, struct run *run)
{
    const sk_target *target = run->target;
    const struct step step = { reader, run->trace, reader->read_ns, now_ns() };
    scoped_array id_array ignored = { 0 };
    scoped(progress_free) struct progress progress = {
        .before = &reader->marks,
        .interval_ns = step.to_ns - step.from_ns,
        .most_connections =
            most_of(reader->marks.list.count, budget_room(run->plan->extras.budget) / BUDGET_BYTES_PER_CONNECTION),
    };
    list_other_ports(run, &ignored);
    reader->progress = &progress;
    const bool is_read = ownership_read(&reader->ownership, reader->diag, target->host, target->pid, &ignored) &&
                         read_connections(reader, target);
    reader->progress = NULL;
    connection_marks_free(&reader->marks);
    reader->marks = is_read ? progress.marks : (struct connection_marks){ 0 };
    reader->marks.is_whole = is_read && !progress.is_cut && reader->ownership.listeners.count;
    reader->read_ns = is_read ? step.to_ns : 0;
    if (!step.from_ns && is_read)
        run_log(run, "%zu TCP listeners for clients, and %u connections to them", reader->ownership.listeners.count,
                progress.clients);
    if (!is_read) {
        run_log(run, "cannot list the target's sockets; that needs access to /proc/%d/fd", target->pid);
        return;
    }
    progress.marks = (struct connection_marks){ 0 };
    trace_add_point(run->trace, SOCKET_LISTENERS, 0, NULL, step.to_ns, (double)reader->ownership.listeners.count);
    if (!reader->ownership.listeners.count)
        return;
    if (progress.is_cut)
        trace_remark(run->trace, "there are more connections than the memory budget holds, so only some were "
                                 "looked at; raise --memory");
    trace_add_point(run->trace, SOCKET_CONNECTIONS, 0, NULL, step.to_ns, progress.clients);
    add_listeners(&step);
    /* A connection that came and went between two readings shows only in the namespace's count. */
    const uint64_t opens = reader->ownership.has_neighbours ? 0 : sockets_passive_opens(target->host, target->pid);
    const uint64_t accepted = reader->passive_opens ? less_or_zero(opens, reader->passive_opens - 1) : 0;
    reader->passive_opens = reader->ownership.has_neighbours ? 0 : opens + 1;
    if (!step.from_ns)
        return;
    add_rise(&step, SOCKET_ACCEPTED, NULL, most_of(accepted, progress.new_clients));
    add_progress(&step, &progress);
}

static bool is_due(const struct socket_reader *reader, const struct run *run, enum moment moment)
{
    const bool reads_within = run->plan->settings.sockets.reads_within;
    if (moment == MOMENT_STARTED)
        return !reader->read_ns;
    if (moment == MOMENT_ENDING)
        return reads_within || run->moment_ns >= reader->due_ns;
    return moment == MOMENT_TICK && reads_within && !run->paused && run->moment_ns >= reader->due_ns &&
           run->moment_ns + LEAST_INTERVAL_NS <= run->due_ns;
}

static int poll_reader(void *state, struct run *run, enum moment moment)
{
    struct socket_reader *reader = state;
    /* What happened in a pause is no part of the window. */
    if (moment == MOMENT_END && run->paused) {
        connection_marks_free(&reader->marks);
        reader->marks.is_whole = false;
        reader->read_ns = reader->frozen_ns = reader->passive_opens = 0;
    }
    if (run->gone || !is_due(reader, run, moment))
        return 0;
    const uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    take_reading(reader, run);
    const uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    reader->due_ns = run->moment_ns + most_of(LEAST_INTERVAL_NS, cost_ns * run->plan->settings.sockets.cpu_parts);
    return 0;
}

static void close_reader(void *state)
{
    struct socket_reader *reader = state;
    sock_diag_close(reader->diag);
    ownership_free(&reader->ownership);
    connection_marks_free(&reader->marks);
    pool_free(&reader->peers);
    map_free(&reader->lossy);
}

const struct source sockets_source = { .name = "sockets",
                                       .state_bytes = sizeof(struct socket_reader),
                                       .open = open_reader,
                                       .poll = poll_reader,
                                       .close = close_reader };
