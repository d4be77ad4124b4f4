#include "analysis/traffic.h"

#include "base/number.h"

/* Fewer requests a second are monitoring, or too few to compare. */
#define LEAST_PER_SECOND 5.0
#define LEAST_RATIO 1.15
#define SURE_RATIO 2.0
/* With this many data operations, and this many times the others', a shard has a hot partition whatever their load. */
#define OWNER_PER_SECOND 1000.0
#define OWNER_RATIO 4.0
/* One more connection than the others have is as even as it gets. */
#define LEAST_MORE_CONNECTIONS 2.0

const char *skew_name(enum skew skew)
{
    static const char *const names[] = { [SKEW_HOT_PARTITION] = "hot-partition",
                                         [SKEW_HOT_CLIENT] = "hot-client",
                                         [SKEW_UNEVEN_CONNECTIONS] = "uneven-connections",
                                         [SKEW_COSTLY_REQUESTS] = "costly-requests" };
    return names[skew];
}

/* With no metric, its load. */
static double figure_of(const struct ledger *ledger, const struct shard_ledger *shard, const struct metric *metric)
{
    if (!metric)
        return shard->foreground_load;
    const struct summary *summary = window_summary(ledger->window, metric, shard->thread->shard, NULL);
    const struct summary *terms = window_summary(ledger->window, SHARD_DATA_TERMS, shard->thread->shard, NULL);
    if (equal(metric->name, SHARD_DATA->name) && terms->points > 1 && terms->first != terms->last)
        return NAN;
    return metric->kind == METRIC_GAUGE ? summary->last : summary_rate(summary);
}

static struct contrast contrast_of(const struct ledger *ledger, const struct shard_ledger *hot, double peers_load,
                                   const struct metric *metric)
{
    const struct contrast unknown = { NAN, NAN };
    scoped_array ARRAY(double) figures = { 0 };
    array_each (shard, &ledger->shards) {
        const double figure = figure_of(ledger, shard, metric);
        /* Some applications leave out a series while it is zero. One that was there, and has no figure, is unknown. */
        const bool absent =
            metric && series_find(&ledger->trace->series, metric, shard->thread->shard, NULL) == NO_INDEX;
        if (shard != hot && shard->foreground_load <= peers_load && (absent || !isnan(figure)) &&
            !array_add(&figures, or_zero(figure)))
            return unknown;
    }
    if (!figures.count || isnan(figure_of(ledger, hot, metric)))
        return unknown;
    array_sort(&figures, compare_doubles);
    return (struct contrast){ figure_of(ledger, hot, metric),
                              (figures.items[(figures.count - 1) / 2] + figures.items[figures.count / 2]) / 2 };
}

static void find_partition(const struct ledger *ledger, const struct shard_ledger *hot, struct traffic *traffic)
{
    double most = 0;
    array_each (series, &ledger->trace->series.list) {
        const double rate = summary_rate(&ledger->window->summaries[series - ledger->trace->series.list.items]);
        if (series->id == hot->thread->shard && rate > most && series_is(series, PARTITION_OPERATIONS)) {
            most = rate;
            traffic->partition = series->labels;
        }
    }
    traffic->partition_percent =
        traffic->partition ? clamp(percent_of(most, traffic->data_operations.hot), 0, 100) : (double)NAN;
}

static bool exceeds(struct contrast contrast, double ratio)
{
    return contrast.hot >= LEAST_PER_SECOND && contrast.hot >= contrast.peers * ratio;
}

const struct shard_ledger *traffic_data_owner(const struct ledger *ledger)
{
    const struct shard_ledger *owner = NULL;
    double most = OWNER_PER_SECOND;
    array_each (shard, &ledger->shards) {
        const double per_second = figure_of(ledger, shard, SHARD_DATA);
        owner = per_second >= most ? shard : owner;
        most = fmax(most, per_second);
    }
    return owner && exceeds(contrast_of(ledger, owner, INFINITY, SHARD_DATA), OWNER_RATIO) ? owner : NULL;
}

struct traffic traffic_compare(const struct ledger *ledger, const struct shard_ledger *hot, double peers_load)
{
    const struct contrast load = contrast_of(ledger, hot, peers_load, NULL);
    struct traffic traffic = { .requests = contrast_of(ledger, hot, peers_load, SHARD_REQUESTS),
                               .data_operations = contrast_of(ledger, hot, peers_load, SHARD_DATA),
                               .connections = contrast_of(ledger, hot, peers_load, SHARD_CONNECTIONS) };
    /* Enough to explain half of its extra load. */
    const double ratio = clamp((1 + load.hot / fmax(load.peers, 1)) / 2, LEAST_RATIO, SURE_RATIO);
    const struct contrast connections = traffic.connections;
    const struct contrast served =
        traffic.requests.hot >= LEAST_PER_SECOND ? traffic.requests : traffic.data_operations;
    /* A hot partition draws requests too, from a client that knows the shards. */
    const bool data_unknown =
        ledger->runtime && ledger->runtime->partition_advice && isnan(traffic.data_operations.hot);
    traffic.cost_us =
        (struct contrast){ 100 * percent_of(load.hot, served.hot), 100 * percent_of(load.peers, served.peers) };
    find_partition(ledger, hot, &traffic);
    if (exceeds(traffic.data_operations, ratio))
        traffic.skew = SKEW_HOT_PARTITION;
    else if (exceeds(traffic.requests, ratio))
        /* Uneven, when the number of its connections explains more than how busy each is. */
        traffic.skew =
            connections.hot >= connections.peers + LEAST_MORE_CONNECTIONS &&
                    connections.hot >= connections.peers * ratio &&
                    !(traffic.requests.hot / connections.hot > fmax(SURE_RATIO, connections.hot / connections.peers) *
                                                                   traffic.requests.peers / connections.peers)
                ? SKEW_UNEVEN_CONNECTIONS
            : data_unknown ? SKEW_UNTOLD
                           : SKEW_HOT_CLIENT;
    else if (served.hot >= LEAST_PER_SECOND && !isnan(traffic.requests.hot) && !data_unknown)
        traffic.skew = SKEW_COSTLY_REQUESTS;
    return traffic;
}
