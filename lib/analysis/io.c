#include "analysis/io.h"

#include "analysis/ranking.h"
#include "base/number.h"

/* A device has the application's requests, and a limit is reached, from this much of them. Requests may be merged. */
#define DEVICE_FRACTION 0.4
#define REACHED_FRACTION 0.8
/* A device that is this near a limit is hardly there by chance. */
#define HELD_FRACTION 0.05

static const struct summary *summary_of(const struct window *window, const struct series *series)
{
    return &window->summaries[series - window->trace->series.list.items];
}

/* Of another metric with the same subject and labels. */
static const struct summary *twin(const struct window *window, const struct series *series, const struct metric *metric)
{
    return window_summary(window, metric, series->id, series->labels);
}

static double at_both_ends(const struct summary *gauge)
{
    return gauge->points > 1 ? fmin(gauge->first, gauge->last) : (double)NAN;
}

static int compare_rates(const void *left, const void *right)
{
    const struct io_rate *a = left;
    const struct io_rate *b = right;
    if (a->shard != b->shard)
        return COMPARE(a->shard, b->shard);
    return equal(a->mountpoint, b->mountpoint) ? strcmp(a->class, b->class) : strcmp(a->mountpoint, b->mountpoint);
}

bool io_list(const struct window *window, const struct runtime *runtime, int32_t shard, io_array *rates)
{
    if (!window->counts_io)
        return true;
    array_each (series, &window->trace->series.list) {
        if ((shard >= 0 && series->id != shard) || !series_is(series, IO_OPERATIONS))
            continue;
        const double operations = summary_rate(summary_of(window, series));
        const double waited = summary_rate(twin(window, series, IO_QUEUE_TIME));
        const double queued = at_both_ends(twin(window, series, IO_QUEUED));
        const struct io_rate rate = {
            .shard = series->id,
            .class = series_label(series, "class"),
            .mountpoint = series_label(series, "mountpoint"),
            .background = runtime && (matches_any(&runtime->background_groups, series_label(series, "class")) ||
                                      matches_any(&runtime->background_classes, series_label(series, "class"))),
            .operations_per_second = operations,
            .bytes_per_second = summary_rate(twin(window, series, IO_BYTES)),
            .queue_ms = 10 * percent_of(waited, operations),
            .disk_ms = 10 * percent_of(summary_rate(twin(window, series, IO_DISK_TIME)), operations),
            /* A wait is counted when it ends. */
            .queue_length = operations > 0 && !isnan(waited) ? waited : queued,
            .queued = queued,
            .in_disk = at_both_ends(twin(window, series, IO_IN_DISK)),
        };
        if (summary_of(window, series)->points && (operations != 0 || queued > 0 || rate.in_disk > 0) &&
            !array_add(rates, rate))
            return false;
    }
    array_sort(rates, compare_rates);
    return true;
}

static bool same_label(const struct series *a, const struct series *b, const char *name)
{
    return equal(series_label(a, name), series_label(b, name));
}

static struct io_capacity capacity_of_pool(const struct window *window, const struct series *member)
{
    scoped_ranking struct ranking classes = { 0 };
    double used = 0;
    array_each (series, &window->trace->series.list)
        if (series_is(series, IO_CAPACITY) && same_label(series, member, "mountpoint") &&
            same_label(series, member, "pool")) {
            used += 100 * summary_rate(summary_of(window, series));
            ranking_add(&classes, series_label(series, "class"), 0, NULL,
                        100 * or_zero(summary_rate(summary_of(window, series))));
        }
    if (!ranking_finish(&classes) || !(used > 0))
        return (struct io_capacity){ .used_percent = used, .taker_percent = NAN };
    return (struct io_capacity){ used, classes.entries.items[0].name,
                                 percent_of(classes.entries.items[0].weight, used) };
}

struct io_capacity io_capacity_of(const struct window *window, const struct io_rate *rate)
{
    struct io_capacity fullest = { .used_percent = NAN, .taker_percent = NAN };
    array_each (series, &window->trace->series.list) {
        if (series->id != rate->shard || !series_is(series, IO_CAPACITY) ||
            !equal(series_label(series, "class"), rate->class) ||
            !equal(series_label(series, "mountpoint"), rate->mountpoint))
            continue;
        const struct io_capacity capacity = capacity_of_pool(window, series);
        fullest = isnan(fullest.used_percent) || capacity.used_percent > fullest.used_percent ? capacity : fullest;
    }
    return fullest;
}

/* Of one direction, or with NULL of both. */
static double device_rate(const struct window *window, const struct metric *metric, const char *device,
                          const char *direction)
{
    double sum = 0;
    array_each (series, &window->trace->series.list)
        if (series_is(series, metric) && equal(series_label(series, "device"), device) &&
            (!direction || equal(series_label(series, "direction"), direction)))
            sum += summary_rate(summary_of(window, series));
    return sum;
}

static const char *mounted_device(const struct window *window, const char *path)
{
    const char *device = NULL;
    size_t longest = 0;
    array_each (series, &window->trace->series.list) {
        const char *mount = series_label(series, "mountpoint");
        const char *rest = series_is(series, DISK_MOUNT) ? after_prefix(path, mount) : NULL;
        /* The label may list several paths, with colons between them. */
        if (rest && (strchr("/:", *rest) || equal(mount, "/")) && strlen(mount) > longest) {
            device = series_label(series, "device");
            longest = strlen(mount);
        }
    }
    return device;
}

static bool carries(const struct window *window, const char *device, const struct io_rate *own)
{
    return device_rate(window, DISK_OPERATIONS, device, NULL) >= own->operations_per_second * DEVICE_FRACTION ||
           device_rate(window, DISK_BYTES, device, NULL) >= own->bytes_per_second * REACHED_FRACTION;
}

/* Where the application names no path: the device whose rate is nearest its own. */
static const char *likeliest_device(const struct window *window, const struct io_rate *own)
{
    const char *likeliest = NULL;
    double least_gap = INFINITY;
    array_each (series, &window->trace->series.list) {
        const char *device = series_label(series, "device");
        if (!series_is(series, DISK_OPERATIONS) || !(summary_of(window, series)->rise > 0) ||
            !carries(window, device, own))
            continue;
        const double gap = fabs(device_rate(window, DISK_OPERATIONS, device, NULL) - own->operations_per_second);
        likeliest = gap < least_gap ? device : likeliest;
        least_gap = fmin(gap, least_gap);
    }
    return likeliest;
}

/* A limit is on a whole disk, which need not be the device that is mounted. */
static void find_limit(const struct window *window, const struct io_rate *own, struct io_device *found)
{
    array_each (series, &window->trace->series.list) {
        const bool of_bytes = series_is(series, CGROUP_BYTES_LIMIT);
        if (!of_bytes && !series_is(series, CGROUP_IOPS_LIMIT))
            continue;
        const double limit = summary_of(window, series)->last;
        const char *device = series_label(series, "device");
        const double rate =
            device_rate(window, of_bytes ? DISK_BYTES : DISK_OPERATIONS, device, series_label(series, "direction"));
        const double own_rate = of_bytes ? own->bytes_per_second : own->operations_per_second;
        /* The limit counts requests before the device merges them, and after it splits the application's. */
        const bool is_reached = rate >= limit * REACHED_FRACTION ||
                                (own_rate >= limit * REACHED_FRACTION && own_rate * REACHED_FRACTION <= limit);
        /* The application counts a request when it sends it. So it counts few while the device works off a backlog. */
        const bool is_held = found->name && equal(found->name, device) && fabs(rate - limit) <= limit * HELD_FRACTION;
        if (is_held ||
            (is_reached && fmin(rate, own_rate) >= limit * DEVICE_FRACTION && carries(window, device, own))) {
            found->name = device;
            found->cgroup = series_label(series, "cgroup");
            found->direction = series_label(series, "direction");
            found->limit = limit;
            found->limits_bytes = of_bytes;
        }
    }
}

struct io_device io_device_of(const struct window *window, const struct io_rate *own)
{
    const char *mounted = mounted_device(window, own->mountpoint);
    struct io_device device = { .name = !mounted                        ? likeliest_device(window, own)
                                        : carries(window, mounted, own) ? mounted
                                                                        : NULL,
                                .limit = NAN };
    find_limit(window, own, &device);
    device.operations_per_second = device.name ? device_rate(window, DISK_OPERATIONS, device.name, NULL) : (double)NAN;
    /* Some stacked devices count requests and do not time them. */
    const double busy_ms = device.name ? device_rate(window, DISK_TIME, device.name, NULL) : 0;
    device.request_ms = busy_ms > 0 ? percent_of(busy_ms, device.operations_per_second) / 100 : (double)NAN;
    return device;
}
