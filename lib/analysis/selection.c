#include "analysis/selection.h"

#include "base/clock.h"
#include "base/number.h"

#include <stdio.h>

static int compare_names(const void *left, const void *right)
{
    const struct series *a = *(const struct series *const *)left;
    const struct series *b = *(const struct series *const *)right;
    return a->metric.name != b->metric.name ? strcmp(a->metric.name, b->metric.name) : COMPARE(a, b);
}

bool selection_index_build(struct selection_index *index, const struct window *window)
{
    const struct summary *scrapes = window_summary(window, SCRAPE_WHOLE, 0, NULL);
    index->window = window;
    index->seconds = scrapes->rise > 0 ? seconds_of(scrapes->covered_ns) : (double)NAN;
    array_each (series, &window->trace->series.list)
        if (series->metric.subject == SUBJECT_SHARD && strchr(series->metric.name, ':') &&
            !array_add(&index->series, series))
            return false;
    array_sort(&index->series, compare_names);
    return true;
}

const char *selection_lack(const struct selection_index *index)
{
    const struct window *window = index->window;
    if (!window_is_timed(window))
        return "the input has no times";
    if (window_first_scrape(window) == SCRAPE_HUNG || window_last_scrape(window) == SCRAPE_HUNG)
        return "the application's metrics did not answer";
    return window->trace->endpoint ? "those series were not read for this time" : "the application gave no counters";
}

/* Visits the series that a selector takes. */
struct matches {
    const struct selection_index *index;
    const struct selector *selector;
    char name[SELECTED_NAME_BYTES];
    size_t next;
    const struct series *series;
    const struct summary *summary;
};

static struct matches matches_begin(const struct selection_index *index, const struct selector *selector,
                                    enum series_use use)
{
    struct matches matches = { .index = index, .selector = selector };
    selected_name(selector, use, matches.name);
    for (size_t end = index->series.count; matches.next < end;) {
        const size_t middle = (matches.next + end) / 2;
        if (strcmp(index->series.items[middle]->metric.name, matches.name) < 0)
            matches.next = middle + 1;
        else
            end = middle;
    }
    return matches;
}

static bool has_labels(const struct series *series, const char *matchers)
{
    for (struct matcher matcher; matcher_next(&matchers, &matcher);)
        if (!matcher_accepts(&matcher, series_label(series, matcher.label)))
            return false;
    return true;
}

static bool matches_next(struct matches *matches)
{
    const struct selection_index *index = matches->index;
    while (matches->next < index->series.count) {
        const struct series *series = matches->series = index->series.items[matches->next++];
        matches->summary = &index->window->summaries[series - index->window->trace->series.list.items];
        if (!equal(series->metric.name, matches->name))
            return false;
        if (has_labels(series, matches->selector->matchers))
            return true;
    }
    return false;
}

static double read_series(void *context, const struct selector *selector, enum series_use use)
{
    struct selection_scope *scope = context;
    /* Without scrapes nothing is known to be absent, so "or 0" must not make a zero of it. */
    if (isnan(scope->index->seconds)) {
        scope->is_unusable = true;
        return NAN;
    }
    struct matches matches = matches_begin(scope->index, selector, use);
    double rise = 0;
    double first = 0;
    double last = 0;
    bool is_there = false;
    bool lacks_shard = false;
    while (matches_next(&matches)) {
        lacks_shard |= matches.series->id < 0;
        if (scope->shard != ALL_SHARDS && matches.series->id != scope->shard)
            continue;
        is_there = true;
        rise += matches.summary->seen_rise;
        first += or_zero(matches.summary->first);
        last += or_zero(matches.summary->last);
    }
    const char *fault = is_there      ? (isnan(rise) && use < USE_LEAST ? "was reset" : NULL)
                        : lacks_shard ? "is not told by shard"
                                      : NULL;
    if (!scope->is_unusable && (fault || (!is_there && !*scope->lack)))
        snprintf(scope->lack, sizeof scope->lack, "the series %s %s", selector->name, fault ? fault : "is missing");
    scope->is_unusable |= fault != NULL;
    const double values[] = { [USE_RATE] = rise / scope->index->seconds,
                              [USE_RISE] = rise,
                              [USE_LEAST] = fmin(first, last),
                              [USE_MOST] = fmax(first, last),
                              [USE_SLOPE] = (last - first) / scope->index->seconds };
    return is_there ? values[use] : (double)NAN;
}

static bool read_figure(void *context, const char *name, double *value)
{
    const struct selection_scope *scope = context;
    return scope->figure && scope->figure(scope->context, name, value);
}

double selection_evaluate(struct selection_scope *scope, const char *expression)
{
    double value = NAN;
    *scope->lack = '\0';
    scope->is_unusable = false;
    expression_evaluate(expression, &(struct expression_input){ read_series, read_figure, scope }, &value);
    return scope->is_unusable ? (double)NAN : value;
}

double selection_sum(struct selection_scope *scope, const struct section *section, const char *key, double absent)
{
    double sum = section && section_value(section, key) ? 0 : absent;
    if (section)
        section_each (entry, section, key)
            if (!isnan(sum))
                sum += selection_evaluate(scope, entry->value);
    return sum;
}

struct bucket {
    double bound, count;
};

double selection_quantile(const struct selection_index *index, const struct selector *buckets, double quantile)
{
    struct matches matches = matches_begin(index, buckets, USE_RISE);
    scoped_array ARRAY(struct bucket) all = { 0 };
    while (matches_next(&matches)) {
        struct bucket bucket = { .count = matches.summary->seen_rise };
        if (!parse_real(series_label(matches.series, "le"), &bucket.bound) || isnan(bucket.bound + bucket.count) ||
            !array_add(&all, bucket))
            return NAN;
    }
    array_sort(&all, compare_doubles);
    size_t kept = 0;
    array_each (bucket, &all)
        if (kept && all.items[kept - 1].bound == bucket->bound)
            all.items[kept - 1].count += bucket->count;
        else
            all.items[kept++] = *bucket;
    if (kept < 2 || isnan(index->seconds) || !(all.items[kept - 1].count > 0))
        return NAN;
    const double rank = quantile * all.items[kept - 1].count;
    struct bucket below = { 0 };
    for (const struct bucket *bucket = all.items; bucket < all.items + kept && isfinite(bucket->bound);
         below = *bucket++)
        if (bucket->count >= rank)
            return below.bound + (bucket->bound - below.bound) * (rank - below.count) / (bucket->count - below.count);
    return below.bound;
}
