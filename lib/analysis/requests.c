#include "analysis/requests.h"

#include "base/number.h"

/* A kind with fewer of the requests cannot move their p99. */
#define NOTABLE_FRACTION 0.01
#define NEARLY_ALL_FRACTION 0.9
/* Fewer may be long by their nature, such as a change of schema. */
#define FROZEN_SHARD_REQUESTS 4.0
/* Log-ins and heartbeats are of no kind. Beyond these, the kinds' series must have been renamed. */
#define KINDLESS_PER_SECOND 20.0
#define KINDLESS_FRACTION 0.75

static const char *const failure_keys[FAILURE_COUNT] = {
    [FAILURE_TIMEOUT] = "timed_out", [FAILURE_SHED] = "shed", [FAILURE_ERROR] = "failed"
};

static double all_failures(const struct request_rate *rate)
{
    return rate->failures[FAILURE_TIMEOUT] + rate->failures[FAILURE_SHED] + rate->failures[FAILURE_ERROR];
}

enum failure commonest_failure(const struct request_rate *rate)
{
    enum failure most = 0;
    for (enum failure failure = 0; failure < FAILURE_COUNT; failure++)
        most = rate->failures[failure] > rate->failures[most] ? failure : most;
    return most;
}

void text_add_failures(struct text *text, const struct request_rate *rate, bool with_kind)
{
    static const char *const verbs[FAILURE_COUNT] = {
        [FAILURE_TIMEOUT] = "time out", [FAILURE_SHED] = "are shed", [FAILURE_ERROR] = "fail"
    };
    const enum failure most = commonest_failure(rate);
    text_add_figure(text, fmax(rate->failed_percent, 0.1));
    text_add(text, "%%%s%s %s", with_kind ? " of " : "", with_kind ? rate->plural : "",
             verbs[rate->failures[most] >= all_failures(rate) * NEARLY_ALL_FRACTION ? most : FAILURE_ERROR]);
}

static bool is_frozen(const struct selection_index *index, const struct section *all, int32_t shard)
{
    struct selection_scope scope = { .index = index, .shard = shard };
    return selection_sum(&scope, all, "waiting", NAN) >= (shard == ALL_SHARDS ? 1 : FROZEN_SHARD_REQUESTS) &&
           fabs(selection_sum(&scope, all, "finished", NAN) * index->seconds) < 0.5;
}

static int32_t find_failing_shard(const struct selection_index *index, const struct section *section,
                                  const struct request_rate *rate)
{
    int32_t found = -1;
    size_t shards = 0;
    array_each (thread, &index->window->threads) {
        if (thread->role != ROLE_SHARD || !(all_failures(rate) > 0))
            continue;
        struct selection_scope scope = { .index = index, .shard = thread->shard };
        double own = 0;
        for (enum failure failure = 0; failure < FAILURE_COUNT; failure++)
            own += selection_sum(&scope, section, failure_keys[failure], 0);
        found = own >= all_failures(rate) * NEARLY_ALL_FRACTION ? thread->shard : found;
        shards++;
    }
    return shards > 1 ? found : -1;
}

static void account_latency(const struct selection_index *index, const struct section *section,
                            struct request_rate *rate)
{
    rate->p50_ms = rate->p99_ms = NAN;
    section_each (entry, section, "latency") {
        struct selector buckets;
        const double unit_ms = 1000 * histogram_split(entry->value, &buckets);
        if (isnan(rate->p99_ms) && !isnan(unit_ms)) {
            rate->p50_ms = unit_ms * selection_quantile(index, &buckets, 0.5);
            rate->p99_ms = unit_ms * selection_quantile(index, &buckets, 0.99);
        }
    }
}

/* Failures whose kind is not told fall on all kinds alike. `uncounted` of them are in no kind's rate yet. */
static void share_out(struct requests *requests, enum failure failure, double per_second, double uncounted,
                      struct pool *strings)
{
    if (!(per_second > 0))
        return;
    if (!(requests->per_second > 0)) {
        const struct request_rate any = { .kind = "request",
                                          .plural = "requests",
                                          .per_second = per_second,
                                          .p50_ms = NAN,
                                          .p99_ms = NAN,
                                          .failing_shard = -1 };
        strings->exhausted |= !array_add(&requests->kinds, any);
        requests->per_second = per_second;
        uncounted = 0;
    }
    array_each (rate, &requests->kinds) {
        const double share = rate->per_second / requests->per_second;
        rate->failures[failure] += share * per_second;
        rate->per_second += share * uncounted;
        rate->failing_shard =
            share * per_second > all_failures(rate) * (1 - NEARLY_ALL_FRACTION) ? -1 : rate->failing_shard;
    }
    requests->per_second += uncounted;
}

static const char *describe_lack(const struct selection_scope *scope, struct pool *strings)
{
    return isnan(scope->index->seconds) ? selection_lack(scope->index)
           : *scope->lack               ? pool_string(strings, scope->lack)
                                        : "its count of requests is no number";
}

/* What is told of all kinds together. */
static void account_all(struct requests *requests, const struct selection_index *index, const struct section *all,
                        struct pool *strings)
{
    struct selection_scope scope = { .index = index, .shard = ALL_SHARDS };
    const double finished = selection_sum(&scope, all, "finished", NAN);
    requests->waiting = selection_sum(&scope, all, "waiting", NAN);
    requests->is_frozen = is_frozen(index, all, ALL_SHARDS);
    array_each (thread, &index->window->threads)
        if (thread->role == ROLE_SHARD && is_frozen(index, all, thread->shard) && !requests->frozen_shards++)
            requests->frozen_shard = thread->shard;
    if (requests->lack)
        return;
    const double shed = selection_sum(&scope, all, "shed", 0);
    const double failed = isnan(shed) ? shed : selection_sum(&scope, all, "failed", 0);
    if (isnan(failed) && !requests->gap)
        requests->gap = describe_lack(&scope, strings);
    share_out(requests, FAILURE_SHED, shed, shed, strings);
    share_out(requests, FAILURE_ERROR, failed,
              isnan(finished) ? failed : clamp(finished - requests->per_second, 0, or_zero(failed)), strings);
    if (!requests->gap && finished - requests->per_second > fmax(KINDLESS_PER_SECOND, finished * KINDLESS_FRACTION))
        requests->gap = "most requests are of no kind that the description knows";
}

void requests_account(struct requests *requests, const struct selection_index *index, const struct runtime *runtime,
                      struct pool *strings)
{
    struct selection_scope scope = { .index = index, .shard = ALL_SHARDS };
    const char *lack = NULL;
    runtime_each_section (section, runtime, SECTION_REQUESTS) {
        if (!*section->name)
            continue;
        const char *plural = section_value(section, "plural");
        struct request_rate rate = { .kind = section->name,
                                     .plural = plural ? plural : pool_format(strings, "%ss", section->name) };
        /* Counters of one reply are not of one instant, so a difference of two may be a little below zero. */
        rate.per_second = clamp(selection_sum(&scope, section, "served", NAN), 0, INFINITY);
        if (!isfinite(rate.per_second)) {
            lack = lack ? lack : describe_lack(&scope, strings);
            if (!requests->gap && (scope.is_unusable || !section_value(section, "optional")))
                requests->gap = describe_lack(&scope, strings);
            continue;
        }
        bool counts_failures = false;
        for (enum failure failure = 0; failure < FAILURE_COUNT; failure++) {
            rate.failures[failure] = clamp(selection_sum(&scope, section, failure_keys[failure], 0), 0, INFINITY);
            counts_failures |= section_value(section, failure_keys[failure]) != NULL;
            rate.per_second += or_zero(rate.failures[failure]);
        }
        rate.failures[FAILURE_ERROR] = counts_failures ? rate.failures[FAILURE_ERROR] : (double)NAN;
        rate.failing_shard = find_failing_shard(index, section, &rate);
        account_latency(index, section, &rate);
        requests->per_second += rate.per_second;
        strings->exhausted |= !array_add(&requests->kinds, rate);
    }
    requests->lack = requests->kinds.count ? NULL : lack ? lack : "the application does not count its requests";
    account_all(requests, index, runtime_find_section(runtime, SECTION_REQUESTS, ""), strings);
    array_each (rate, &requests->kinds) {
        const double percent =
            rate->per_second > 0 ? percent_of(all_failures(rate), rate->per_second) : all_failures(rate);
        rate->failed_percent = percent > 100 ? 100 : percent;
    }
}

const struct request_rate *requests_untimed(const struct requests *requests)
{
    return array_find(rate, &requests->kinds,
                      isnan(rate->p99_ms) && rate->per_second > requests->per_second * NOTABLE_FRACTION);
}

const struct request_rate *requests_slowest(const struct requests *requests)
{
    const struct request_rate *slowest = NULL;
    array_each (rate, &requests->kinds)
        slowest = rate->p99_ms > (slowest ? slowest->p99_ms : 0) ? rate : slowest;
    return slowest;
}

const struct request_rate *requests_most_failing(const struct requests *requests, double least_per_second)
{
    const struct request_rate *worst = NULL;
    array_each (rate, &requests->kinds)
        if (rate->failed_percent > 0 && all_failures(rate) >= least_per_second &&
            (!worst || (fabs(rate->failed_percent - worst->failed_percent) < 0.01
                            ? rate->per_second > worst->per_second
                            : rate->failed_percent > worst->failed_percent)))
            worst = rate;
    return worst;
}
