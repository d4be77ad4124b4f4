/* Rules for what lies between the target and its clients. */
#include "rules/wording.h"

#include "base/number.h"

#define SLOW_CLIENT_SECONDS 0.9
#define LOST_PERCENT 1.0
/* Any link loses a packet now and then. */
#define LEAST_LOST 10.0
#define STORM_PER_SECOND 200.0

/* The filter of ss for a peer. */
static const char *ss_for(struct rule_context *context, const char *peer)
{
    const bool is_bare_ipv6 = *peer != '[' && strchr(peer, ':') != strrchr(peer, ':');
    return finding_printf(
        context, "dst %s",
        shell_word(&context->findings->strings, is_bare_ipv6 ? finding_printf(context, "[%s]", peer) : peer));
}

static const char *check_slow_client(struct rule_context *context)
{
    const struct connections *connections = &context->ledger->connections;
    const struct peer_share *client = &connections->slowest;
    if (connections->lack || !(client->amount >= SLOW_CLIENT_SECONDS))
        return connections->is_no_server ? NOT_APPLICABLE : connections->lack;
    const bool takes_none = !(connections->taken_bytes > 0);
    const char *filter = ss_for(context, client->name);
    /* A download over a slow link is no trouble to a web server. */
    struct finding *finding = finding_add(
        context, takes_none || !context->ledger->requests.lack ? SK_WARNING : SK_NOTE,
        finding_printf(context, "the client %s %s: %s kB of them wait in its socket.", client->name,
                       takes_none
                           ? "does not read its replies"
                           : finding_printf(context, "takes its replies at only %s kB a second",
                                            figure_text(context, connections->taken_bytes / client->amount / 1000)),
                       figure_text(context, or_zero(connections->unsent_bytes) / 1000)),
        finding_printf(context, "restart that client, or end its connection: ss -K %s", filter));
    finding_add_text(finding, "peer", client->name);
    finding_add_number(finding, "unsent_bytes", connections->unsent_bytes);
    finding_add_number(finding, "seconds", client->amount);
    return NULL;
}

const struct rule slow_client_rule = {
    .id = "slow-client", .scope = SCOPE_WINDOW, .check = check_slow_client, .harm = HARM_OUTSIDE, .watched = true
};

static bool is_lossy(double lost, double segments)
{
    return lost >= LEAST_LOST && percent_of(lost, segments) >= LOST_PERCENT;
}

static void add_losses(struct rule_context *context, const struct connections *connections)
{
    const struct peer_share *peer = &connections->lossiest;
    const bool is_one_peer =
        peer->name && (peer->amount >= connections->lost / 2 || !is_lossy(connections->lost, connections->segments));
    /* One peer's segments are counted only from its first loss, so where it has all losses the whole is truer. */
    const bool is_whole = is_lossy(connections->lost, connections->segments);
    const double lost = is_whole ? connections->lost : peer->amount;
    const double percent = fmin(100, percent_of(lost, is_whole ? connections->segments : peer->of));
    struct finding *finding = finding_add(
        context, SK_WARNING,
        finding_printf(context, "%s%% of the packets sent%s are lost and sent again: %s in %.1f s%s.",
                       figure_text(context, percent), is_whole ? "" : finding_printf(context, " to %s", peer->name),
                       figure_text(context, lost), connections->seconds,
                       !is_whole     ? ""
                       : is_one_peer ? finding_printf(context, ", most of them to %s", peer->name)
                                     : ", to many peers"),
        is_one_peer ? finding_printf(context, "find where they are dropped: tc -s qdisc; ip -s link; ss -tni %s",
                                     ss_for(context, peer->name))
                    : "look for drops on this host's link: tc -s qdisc; ip -s link");
    finding_add_text(finding, "cause", "retransmits");
    finding_add_text(finding, "peer", is_one_peer ? peer->name : NULL);
    finding_add_number(finding, "lost_percent", percent);
    finding_add_number(finding, "lost", lost);
}

static const char *check_network(struct rule_context *context)
{
    const struct connections *connections = &context->ledger->connections;
    const struct peer_share *port = &connections->overflowing;
    if (connections->lack)
        return connections->is_no_server ? NOT_APPLICABLE : connections->lack;
    if (is_lossy(connections->lost, connections->segments) ||
        is_lossy(connections->lossiest.amount, connections->lossiest.of))
        add_losses(context, connections);
    if (port->name) {
        struct finding *finding = finding_add(
            context, port->amount >= LEAST_LOST ? SK_WARNING : SK_NOTE,
            finding_printf(context, "the listener on port %s dropped %s attempts to connect; its backlog holds %s.",
                           port->name, figure_text(context, port->amount), figure_text(context, or_zero(port->of))),
            "have the clients keep their connections; if the server keeps up otherwise, raise its backlog and "
            "net.core.somaxconn");
        finding_add_text(finding, "cause", "listen-overflow");
        finding_add_text(finding, "port", port->name);
        finding_add_number(finding, "dropped", port->amount);
        finding_add_number(finding, "backlog", port->of);
    } else if (connections->accepted_per_second >= STORM_PER_SECOND) {
        /* For some servers that is the usual. A description says where it is not. */
        struct finding *finding = finding_add(
            context, SK_NOTE,
            finding_printf(context, "clients open %s new connections a second.",
                           figure_text(context, connections->accepted_per_second)),
            "if they should keep their connections, find who does not: ss -tn state time-wait state established");
        finding_add_text(finding, "cause", "connection-storm");
        finding_add_number(finding, "connections_per_second", connections->accepted_per_second);
    }
    return NULL;
}

const struct rule network_rule = {
    .id = "network", .scope = SCOPE_WINDOW, .check = check_network, .harm = HARM_OUTSIDE, .watched = true
};
