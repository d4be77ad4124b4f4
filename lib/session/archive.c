#include "session/archive.h"

#include "base/clock.h"
#include "base/number.h"
#include "recording/rotation.h"
#include "session/replay.h"
#include "trace/append.h"
#include "trace/compact.h"

#include <stdio.h>
#include <sys/stat.h>

/* Between two chunks. */
#define BREAK_MS 3000
/* Attaching afresh takes less than this, and a window that was given up takes more. */
#define GAP_MS 1500
#define UNREAD_FILES_NAMED 8
/* Around a time that was asked for. */
#define NEAR_MS 5000
#define LEAD_MS 10000
#define LONGEST_HALF_MS INT64_C(30000)
#define QUICK_BYTES (2 * MIB)

static bool add_file(struct archive *archive, const char *path, uint64_t bytes, struct digest digest)
{
    digest.incidents = (incident_array){ 0 };
    return array_add(&archive->files, (struct archived_file){ path, bytes, digest });
}

static bool add_remark(struct archive *archive, const char *remark)
{
    if (archive->remarks.count >= UNREAD_FILES_NAMED)
        return strings_add_once(&archive->remarks, pool_string(&archive->strings, "more files are damaged too"));
    return array_add(&archive->remarks, remark);
}

static bool add_unread(struct archive *archive, const char *name)
{
    const bool is_ours = rotation_number_of(name) || rotation_is_excerpt(name);
    archive->lacks_chunk |= is_ours;
    return add_remark(archive,
                      pool_format(&archive->strings,
                                  "%s/%s is damaged%s, so its time and its incidents are left out; try 'shardprof "
                                  "report' on that file alone",
                                  archive->path, name, is_ours ? "" : ", or is not from 'record' or 'watch'"));
}

static bool visit(void *context, const char *name, int fd, struct digest *digest)
{
    struct archive *archive = context;
    struct stat status;
    if (!digest)
        return add_unread(archive, name);
    if (fstat(fd, &status) < 0)
        return true;
    if ((uint64_t)status.st_size < digest->bytes &&
        !add_remark(archive,
                    pool_format(&archive->strings,
                                "%s/%s is damaged: it was cut short, so its incidents are listed, but may not open",
                                archive->path, name)))
        return false;
    array_each (incident, &digest->incidents) {
        incident->follows_break = incident->start_ms <= digest->start_ms;
        if (!incidents_add(&archive->incidents, incident))
            return false;
    }
    return add_file(archive, pool_format(&archive->strings, "%s/%s", archive->path, name), (uint64_t)status.st_size,
                    *digest);
}

static int open_single(struct archive *archive, const struct replay_options *options, sk_error *error)
{
    scoped(replay_close) struct replay replay = { 0 };
    if (equal(archive->path, "-"))
        return fail(error, SK_BAD_INPUT, "a clock time needs a file, not standard input; save it first");
    if (replay_load(&replay, archive->path, options, error) < 0)
        return -1;
    if (!replay.is_recording || !replay.trace->origin.started_unix_ms)
        return fail(error, SK_BAD_INPUT, "%s has no clock times; give --from and --to as seconds into it",
                    archive->path);
    return add_file(archive, archive->path, 0, digest_of(replay.trace, &archive->incidents)) ? 0 : fail_memory(error);
}

static int earliest_file_first(const void *left, const void *right)
{
    const struct archived_file *a = left;
    const struct archived_file *b = right;
    return COMPARE(a->digest.start_ms, b->digest.start_ms);
}

/* Small chunks are short, so one may be missing though the times nearly meet. */
static bool skips_chunk(const struct archived_file *before, const struct archived_file *file)
{
    const uint64_t number = rotation_number_of(base_name(before->path));
    return number && rotation_number_of(base_name(file->path)) > number + 1 &&
           file->digest.start_ms > before->digest.end_ms + GAP_MS / 3;
}

int archive_open(struct archive *archive, const char *path, const struct replay_options *options, sk_error *error)
{
    struct stat status;
    *archive = (struct archive){ .path = path };
    if ((stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? rotation_scan(path, visit, archive, error)
                                                             : open_single(archive, options, error)) < 0)
        return -1;
    if (!archive->files.count && archive->lacks_chunk)
        return fail(error, SK_BAD_INPUT, "%s", archive->remarks.items[0]);
    if (!archive->files.count)
        return fail(error, SK_NOT_FOUND, "%s has nothing from 'shardprof record'; give its --dir, or name one file",
                    path);
    archive->newest = array_last(&archive->files)->path;
    array_sort(&archive->files, earliest_file_first);
    array_sort(&archive->incidents, compare_leading_key);
    array_each (file, &archive->files) {
        const struct digest *digest = &file->digest;
        struct coverage *last = archive->covered.count ? array_last(&archive->covered) : NULL;
        if (archive->covered.count && last->digest->instance == digest->instance &&
            digest->start_ms <= last->end_ms + GAP_MS && !skips_chunk(file - 1, file))
            last->end_ms = digest->end_ms > last->end_ms ? digest->end_ms : last->end_ms;
        else if (!array_add(&archive->covered, (struct coverage){ digest->start_ms, digest->end_ms, digest }))
            return fail_memory(error);
        archive->end_ms = digest->end_ms > archive->end_ms ? digest->end_ms : archive->end_ms;
    }
    return archive->strings.exhausted ? fail_memory(error) : 0;
}

void archive_close(struct archive *archive)
{
    array_free(&archive->files);
    array_free(&archive->covered);
    array_free(&archive->remarks);
    incidents_free(&archive->incidents);
    pool_free(&archive->strings);
}

struct period {
    int64_t from_ms, to_ms;
};

static struct period common(struct period a, struct period b)
{
    return (struct period){ a.from_ms > b.from_ms ? a.from_ms : b.from_ms, a.to_ms < b.to_ms ? a.to_ms : b.to_ms };
}

static struct period widened(struct period period, int64_t before_ms, int64_t after_ms)
{
    return (struct period){ period.from_ms - before_ms, period.to_ms + after_ms };
}

/* Negative by how far they are apart. */
static int64_t overlap_ms(struct period period, int64_t start_ms, int64_t end_ms)
{
    const struct period both = common(period, (struct period){ start_ms, end_ms });
    return both.to_ms - both.from_ms;
}

static int64_t file_overlap_ms(const struct archived_file *file, struct period period)
{
    return overlap_ms(period, file->digest.start_ms, file->digest.end_ms);
}

static uint64_t moment_ns(const struct archived_file *file, int64_t unix_ms)
{
    const double ns = (double)file->digest.start_ns + (double)(unix_ms - file->digest.start_ms) * (double)NS_PER_MS;
    return (uint64_t)clamp(ns, 0, (double)INT64_MAX);
}

/* The same process, under the same setting of the clock. */
static bool is_of_run(const struct archived_file *file, const struct archived_file *anchor)
{
    return file->digest.instance == anchor->digest.instance &&
           fabs((double)moment_ns(anchor, file->digest.start_ms) - (double)file->digest.start_ns) < 500e6;
}

static const struct archived_file *complain_of_gap(const struct archive *archive, struct period period, sk_error *error)
{
    const struct coverage *nearest = archive->covered.items;
    array_each (coverage, &archive->covered)
        if (overlap_ms(period, coverage->start_ms, coverage->end_ms) >
            overlap_ms(period, nearest->start_ms, nearest->end_ms))
            nearest = coverage;
    scoped_text struct text asked = { 0 };
    scoped_text struct text had = { 0 };
    text_add_time(&asked, "%F %T %Z", period.from_ms);
    text_add_period(&had, nearest->start_ms, nearest->end_ms);
    return fail_null(error, SK_NOT_FOUND, "%s is not covered by %s, %s; the nearest that it has is %s",
                     text_string(&asked), archive->path,
                     archive->lacks_chunk                ? "or is in one of its files that are damaged"
                     : period.from_ms >= archive->end_ms ? "which ends earlier"
                     : period.to_ms <= archive->covered.items->start_ms
                         ? "which begins later"
                         : "as nothing was recorded then or it was dropped for room",
                     text_string(&had));
}

/* The file that has most of the period, or is just beside it. */
static const struct archived_file *find_anchor(const struct archive *archive, struct period period, sk_error *error)
{
    const struct archived_file *anchor = archive->files.items;
    array_each (file, &archive->files)
        anchor = file_overlap_ms(file, period) >= file_overlap_ms(anchor, period) ? file : anchor;
    if (file_overlap_ms(anchor, period) < -BREAK_MS)
        return complain_of_gap(archive, period, error);
    const struct period own = common(period, (struct period){ anchor->digest.start_ms, anchor->digest.end_ms });
    array_each (file, &archive->files)
        if (!is_of_run(file, anchor) && file_overlap_ms(file, own) * 2 > own.to_ms - own.from_ms)
            return fail_null(error, SK_BAD_INPUT,
                             "that time is ambiguous: it was recorded twice, %s; report on %s or on %s",
                             file->digest.pid == anchor->digest.pid ? "as the clock was set back" : "of two processes",
                             file->path, anchor->path);
    return anchor;
}

/* What a file says of its own end holds only for a window that reaches it. */
static void take_remarks(struct trace *trace, const struct trace *part, bool reaches_end)
{
    trace->remarks.count = 0;
    trace->incomplete = part->incomplete && reaches_end;
    array_each (remark, &part->remarks)
        if (reaches_end || !pattern_matches("* after *.* s*", *remark))
            trace_remark(trace, "%s", *remark);
}

static const char *describe_command(struct trace *trace, const struct archive *archive, struct period period)
{
    scoped_text struct text times = { 0 };
    text_add_time(&times, "--from %FT%T%z", period.from_ms);
    text_add_time(&times, " --to %FT%T%z", period.to_ms + 999);
    return pool_format(&trace->strings, "shardprof report %s %s", shell_word(&trace->strings, archive->path),
                       text_string(&times));
}

static void remark_on_gaps(struct trace *trace, const struct archive *archive, struct period shown)
{
    struct period longest = { 0 };
    size_t count = 0;
    int64_t seen_ms = shown.from_ms;
    /* A recorder that is running has yet to write the last seconds. */
    const int64_t last_ms = common(shown, (struct period){ 0, unix_now_ms() - BREAK_MS }).to_ms;
    for (size_t i = 0; i <= trace->segments.count; i++) {
        const struct segment *segment = i < trace->segments.count ? &trace->segments.items[i] : NULL;
        const struct period gap =
            common((struct period){ seen_ms, last_ms },
                   (struct period){ 0, segment ? trace_unix_ms(trace, segment->start_ns) : last_ms });
        count += gap.to_ms - gap.from_ms > GAP_MS;
        longest = gap.to_ms - gap.from_ms > longest.to_ms - longest.from_ms ? gap : longest;
        if (segment && trace_unix_ms(trace, segment->end_ns) > seen_ms)
            seen_ms = trace_unix_ms(trace, segment->end_ns);
    }
    scoped_text struct text period = { 0 };
    text_add_period(&period, longest.from_ms, longest.to_ms);
    if (count > 1)
        trace_remark(trace, "this has %zu gaps, of which nothing is known; the longest is %s", count,
                     text_string(&period));
    else if (count)
        trace_remark(trace, "this has a gap, of which nothing is known: %s", text_string(&period));
    array_each (remark, &archive->remarks)
        trace_remark(trace, "%s", *remark);
}

/* Joins the anchor's run within `period` into one trace, with `reach_ms` more on each side where those files have it.
 * The `shown` part is what will be reported on. */
static int load(struct replay *replay, const struct archive *archive, const struct archived_file *anchor,
                struct period period, int64_t reach_ms, struct period shown, const struct replay_options *options,
                sk_error *error)
{
    const uint64_t from_ns = moment_ns(anchor, period.from_ms - reach_ms);
    const uint64_t to_ns = moment_ns(anchor, period.to_ms + reach_ms);
    struct replay_options sharp = *options;
    sharp.from_seconds = sharp.to_seconds = 0;
    replay->is_recording = true;
    if (!(replay->catalog = catalog_load(options->runtime, error)) || !(replay->trace = trace_new(error)))
        return -1;
    struct trace *trace = replay->trace;
    replay_set_retention(trace, &sharp);
    trace->reopened_by = describe_command(trace, archive, shown);
    trace->frequency_hz = anchor->digest.frequency_hz;
    array_each (file, &archive->files)
        if (is_of_run(file, anchor) && file_overlap_ms(file, period) > 0 && file->digest.frequency_hz)
            trace->frequency_hz = (uint32_t)least_of(trace->frequency_hz, file->digest.frequency_hz);
    const struct archived_file *other = NULL;
    scoped_array string_array faults = { 0 };
    array_each (file, &archive->files) {
        scoped(replay_close) struct replay part = { .recorded.until_ns = to_ns };
        other = !is_of_run(file, anchor) && file_overlap_ms(file, shown) > 0 ? file : other;
        if (!is_of_run(file, anchor) || file_overlap_ms(file, period) <= 0 ||
            !file->digest.frequency_hz != !anchor->digest.frequency_hz)
            continue;
        sk_error cause;
        if (replay_load(&part, file->path, &sharp, &cause) < 0) {
            /* Its neighbours still tell of their own time. */
            if (cause.status != SK_BAD_INPUT || !array_add(&faults, pool_string(&trace->strings, cause.message)))
                return fail(error, cause.status, "%s", cause.message);
            continue;
        }
        if (!trace_append(trace, part.trace, from_ns, to_ns))
            return fail_memory(error);
        trace_compact(trace);
        if (stacks_check_size(&trace->stacks, trace->strings.bytes, NULL) < 0)
            return fail(error, SK_NO_MEMORY,
                        "that long a time has more stacks than fit our memory; choose a shorter one");
        if (file_overlap_ms(file, shown) > 0)
            take_remarks(trace, part.trace, shown.to_ms >= file->digest.end_ms);
        runtime_free(replay->recorded.runtime);
        replay->recorded = part.recorded;
        part.recorded.runtime = NULL;
    }
    if (faults.count && trace_offset_ns(trace, moment_ns(anchor, shown.from_ms)) ==
                            trace_offset_ns(trace, moment_ns(anchor, shown.to_ms)))
        return fail(error, SK_BAD_INPUT, "%s", faults.items[0]);
    array_each (fault, &faults)
        trace_remark(trace, "%s", *fault);
    if (!trace_length_ns(trace))
        return complain_of_gap(archive, shown, error) ? 0 : -1;
    if (other)
        trace_remark(trace,
                     "the process restarted or the clock was set within that time, and this is only one part; "
                     "another is in %s",
                     other->path);
    return replay_prepare(replay, options, error);
}

static struct time_range range_of(const struct trace *trace, const struct archived_file *anchor, struct period period)
{
    return (struct time_range){ trace_offset_ns(trace, moment_ns(anchor, period.from_ms)),
                                most_of(trace_offset_ns(trace, moment_ns(anchor, period.to_ms)), 1) };
}

static sk_report *report_on(const struct archive *archive, const struct archived_file *anchor, struct period period,
                            const struct replay_options *options, const sk_profile_options *profile, sk_error *error)
{
    scoped(replay_close) struct replay replay = { 0 };
    if (!anchor || load(&replay, archive, anchor, period, SCRAPE_REACH_MS, period, options, error) < 0)
        return NULL;
    remark_on_gaps(replay.trace, archive, period);
    return replay_report_part(&replay, archive->path, range_of(replay.trace, anchor, period), profile, error);
}

sk_report *archive_report_between(const struct archive *archive, int64_t from_ms, int64_t to_ms,
                                  const struct replay_options *options, const sk_profile_options *profile,
                                  sk_error *error)
{
    const struct period period = { from_ms, to_ms };
    return report_on(archive, find_anchor(archive, period, error), period, options, profile, error);
}

sk_report *archive_report_latest(const struct archive *archive, const struct replay_options *options,
                                 const sk_profile_options *profile, sk_error *error)
{
    const struct archived_file *last = array_last(&archive->files);
    while (last->path != archive->newest)
        last--;
    const struct archived_file *first = last;
    for (uint64_t bytes = last->bytes;
         first > archive->files.items && is_of_run(first - 1, last) && (bytes += first[-1].bytes) <= QUICK_BYTES;)
        first--;
    return report_on(archive, last, (struct period){ first->digest.start_ms, last->digest.end_ms + 1 }, options,
                     profile, error);
}

static const struct incident *worst_incident(const struct archive *archive, struct period period)
{
    const struct incident *worst = NULL;
    array_each (incident, &archive->incidents)
        if (overlap_ms(period, incident->start_ms, incident->end_ms) >= 0 &&
            (!worst || incident->severity > worst->severity ||
             (incident->severity == worst->severity && incident->longest_ms > worst->longest_ms)))
            worst = incident;
    return worst;
}

/* Of steady trouble, a chunk at a higher rate shows more. */
static struct period sharpest_part(const struct archive *archive, const struct archived_file *anchor,
                                   struct period period, struct period asked)
{
    uint32_t least_hz = UINT32_MAX;
    array_each (file, &archive->files)
        if (is_of_run(file, anchor) && file_overlap_ms(file, period) > 0)
            least_hz = (uint32_t)least_of(least_hz, file->digest.frequency_hz);
    array_each (file, &archive->files)
        if (is_of_run(file, anchor) && file->digest.frequency_hz > least_hz && file_overlap_ms(file, asked) >= 0 &&
            file_overlap_ms(file, period) >= NEAR_MS - 500)
            return common(period, (struct period){ file->digest.start_ms + 1, file->digest.end_ms });
    return period;
}

static void look_back(const struct archive *archive, const struct replay *replay, const sk_report *report,
                      struct time_range range, const sk_profile_options *profile, struct look_back *before)
{
    const struct shard_ledger *shard = ledger_hottest(report->ledger, false);
    if (report->findings.list.count && report->findings.list.items->row)
        shard = report->findings.list.items->row;
    scoped(sk_report_free_scoped) sk_report *earlier = shard && range.to_ns >= range.from_ns + NS_PER_SECOND
                                                           ? replay_report(replay, archive->path, range, profile, NULL)
                                                           : NULL;
    if (!earlier)
        return;
    scoped_text struct text ids = { 0 };
    *before =
        (struct look_back){ .seconds = window_seconds(earlier->window), .shard = shard->thread->shard, .load = NAN };
    array_each (own, &earlier->ledger->shards)
        before->load = own->thread->tid == shard->thread->tid ? own->load : before->load;
    array_each (finding, &earlier->findings.list)
        if (finding->severity >= SK_WARNING && !pattern_list_matches(text_string(&ids), finding->id))
            text_join(&ids, ", ", "%s", finding->id);
    snprintf(before->warnings, sizeof before->warnings, "%s", text_string(&ids));
}

sk_report *archive_report_at(const struct archive *archive, struct clock_time time,
                             const struct replay_options *options, const sk_profile_options *profile,
                             struct look_back *before, sk_error *error)
{
    const struct period asked = { time.unix_ms, time.unix_ms + time.precision_ms };
    const struct incident *incident = worst_incident(archive, asked);
    incident = incident ? incident : worst_incident(archive, widened(asked, NEAR_MS, NEAR_MS));
    struct period period = time.precision_ms > NEAR_MS ? asked : widened(asked, NEAR_MS, NEAR_MS);
    struct period core = asked;
    if (incident) {
        const struct period own = { incident->start_ms, incident->end_ms + 1 };
        core = overlap_ms(asked, own.from_ms, own.to_ms) > 0 ? common(asked, own) : common(period, own);
        core.to_ms = core.to_ms > core.from_ms + 2 * LONGEST_HALF_MS ? core.from_ms + 2 * LONGEST_HALF_MS : core.to_ms;
        /* Quiet time takes nothing from a stall, but it would water down a load. */
        period =
            incident->longest_ms > 0 ? widened(core, NEAR_MS, NEAR_MS) : common(own, widened(core, LEAD_MS, LEAD_MS));
    } else if (time.precision_ms > 2 * LONGEST_HALF_MS)
        return fail_null(error, SK_BAD_INPUT,
                         "no incident was recorded on that day; give a time of day too, such as 03:12");
    scoped(replay_close) struct replay replay = { 0 };
    const struct archived_file *anchor = find_anchor(archive, core.to_ms > core.from_ms ? core : asked, error);
    if (!anchor)
        return NULL;
    const bool is_steady = incident && incident->longest_ms == 0;
    const struct period whole = period;
    period = is_steady ? sharpest_part(archive, anchor, period, asked) : period;
    const bool is_sharp = period.from_ms != whole.from_ms || period.to_ms != whole.to_ms;
    /* Without an incident there is no time before it. */
    const bool looks_back = before && incident && !is_sharp;
    /* With many shards, one file takes long enough to read. */
    if (!incident && anchor->bytes > QUICK_BYTES / 8)
        period = common(period, (struct period){ anchor->digest.start_ms, anchor->digest.end_ms });
    if (load(&replay, archive, anchor, widened(period, looks_back ? LEAD_MS : 0, 0), is_sharp ? 0 : SCRAPE_REACH_MS,
             period, options, error) < 0)
        return NULL;
    remark_on_gaps(replay.trace, archive,
                   common(period, (struct period){ archive->covered.items->start_ms, archive->end_ms }));
    const uint64_t reach_ns = (is_steady && !incident->is_sudden ? 0 : SCRAPE_REACH_MS) * NS_PER_MS;
    const struct time_range range =
        trace_widen_to_scrapes(replay.trace, range_of(replay.trace, anchor, period), reach_ns);
    sk_report *report = replay_report(&replay, archive->path, range, profile, error);
    const struct time_range lead = { less_or_zero(range.from_ns, LEAD_MS * NS_PER_MS), range.from_ns };
    if (report && looks_back)
        look_back(archive, &replay, report,
                  (struct time_range){ trace_widen_to_scrapes(replay.trace, lead, SCRAPE_REACH_MS * NS_PER_MS).from_ns,
                                       lead.to_ns },
                  profile, before);
    return report;
}

int64_t window_start_ms(const struct window *window)
{
    return trace_unix_ms(window->trace, trace_moment_ns(window->trace, window->range.from_ns));
}

int64_t window_end_ms(const struct window *window)
{
    return trace_unix_ms(window->trace, trace_moment_ns(window->trace, window->range.to_ns));
}

void text_add_window(struct text *text, const struct window *window)
{
    text_add_period(text, window_start_ms(window), window_end_ms(window));
}
