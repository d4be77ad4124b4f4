#include "analysis/connections.h"

#include "base/number.h"

static double rise_of(const struct window *window, const struct metric *metric, const struct labels *labels)
{
    return or_zero(window_summary(window, metric, 0, labels)->seen_rise);
}

/* The labelled series of that metric that rose most, or NULL. */
static const struct series *leader_of(const struct window *window, const struct metric *metric)
{
    const struct series *leader = NULL;
    array_each (series, &window->trace->series.list)
        if (series->labels && series_is(series, metric) &&
            rise_of(window, metric, series->labels) > (leader ? rise_of(window, metric, leader->labels) : 0))
            leader = series;
    return leader;
}

static struct peer_share share_of(const struct window *window, const struct series *leader, double of)
{
    return leader ? (struct peer_share){ leader->labels->items[0].value,
                                         rise_of(window, &leader->metric, leader->labels), of }
                  : (struct peer_share){ 0 };
}

struct connections connections_account(const struct window *window)
{
    const double listeners = window_gauge(window, SOCKET_LISTENERS, 0);
    const double seconds = rise_of(window, SOCKET_WATCHED, NULL) / 1e9;
    if (!(seconds > 0) || listeners == 0)
        return (struct connections){ .lack = window_is_timed(window) ? "the sockets were not read"
                                                                     : "the input has no times",
                                     .is_no_server = listeners == 0 };
    const double active_ns = rise_of(window, SOCKET_ACTIVE, NULL);
    const struct series *lossiest = leader_of(window, SOCKET_LOST);
    const struct series *slowest = leader_of(window, SOCKET_UNSENT_TIME);
    const struct series *overflowing = leader_of(window, LISTENER_DROPS);
    struct connections connections = {
        .seconds = seconds,
        .count = window_gauge(window, SOCKET_CONNECTIONS, 0),
        .accepted_per_second = rise_of(window, SOCKET_ACCEPTED, NULL) / seconds,
        .frozen_seconds = rise_of(window, SOCKET_FROZEN_TIME, NULL) / 1e9,
        .unread_percent = or_zero(percent_of(rise_of(window, SOCKET_UNREAD, NULL), active_ns)),
        .frozen_percent = fmin(100, or_zero(percent_of(rise_of(window, SOCKET_FROZEN, NULL), active_ns))),
        .frozen_count = rise_of(window, SOCKET_FROZEN, NULL) / rise_of(window, SOCKET_UNREAD_TIME, NULL),
        .lost = rise_of(window, SOCKET_LOST, NULL),
        .segments = rise_of(window, SOCKET_SEGMENTS, NULL),
        .lossiest = share_of(window, lossiest, lossiest ? rise_of(window, SOCKET_SEGMENTS, lossiest->labels) : 0),
        .busiest = share_of(window, leader_of(window, SOCKET_RECEIVED), rise_of(window, SOCKET_RECEIVED, NULL)),
        .slowest = share_of(window, slowest, seconds),
        .unsent_bytes = slowest ? window_summary(window, SOCKET_UNSENT, 0, slowest->labels)->last : (double)NAN,
        .taken_bytes = slowest ? rise_of(window, SOCKET_TAKEN, slowest->labels) : (double)NAN,
        .overflowing =
            share_of(window, overflowing,
                     overflowing ? window_summary(window, LISTENER_BACKLOG, 0, overflowing->labels)->last : 0),
    };
    connections.slowest.amount /= 1e9;
    return connections;
}
