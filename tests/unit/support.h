/* What the unit tests share: cmocka, test data, seeded random numbers, and traces written by hand. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "base/clock.h"
#include "base/number.h"
#include "rules/chain.h"
#include "session/report.h"
#include "sink/file.h"

#define assert_near(value, expected, tolerance)                                                                      \
    do {                                                                                                             \
        const double value_ = (value);                                                                               \
        if (!(fabs(value_ - (expected)) <= (tolerance))) {                                                           \
            print_error("%s is %g, not within %g of %g\n", #value, value_, (double)(tolerance), (double)(expected)); \
            _fail(__FILE__, __LINE__);                                                                               \
        }                                                                                                            \
    } while (0)

#define assert_contains(text, part)                                               \
    do {                                                                          \
        const char *text_ = (text);                                               \
        if (!text_ || !strstr(text_, part)) {                                     \
            print_error("\"%s\" lacks \"%s\"\n", text_ ? text_ : "(null)", part); \
            _fail(__FILE__, __LINE__);                                            \
        }                                                                         \
    } while (0)

/* A number below `bound`. The sequence is the same on every run. */
uint64_t random_below(uint64_t bound);

/* The whole file, to be freed. Tests run from the top of the tree. */
PRINTF_LIKE(2) char *read_file(size_t *length, const char *format, ...);

/* The folder of public data; skips the test when there is none. */
const char *corpus(void);

/* Takes over the trace. */
static inline sk_report *report_adopt(struct trace *trace, const struct report_options *options, sk_error *error)
{
    sk_report *report = report_build(trace, options, error);
    trace_free(trace);
    return report;
}

/* A compiled-in description. */
const struct runtime *runtime_named(const char *name);

/* Parses a scrape, fed in pieces of `piece` bytes. */
int read_scrape(const struct runtime *runtime, const char *text, size_t length, size_t piece, struct pool *strings,
                struct readings *readings, sk_error *error);

/* Frames for stacks written as folded lines. */
#define LOOP "seastar::reactor::do_run"
#define TASK LOOP ";seastar::reactor::run_some_tasks;seastar::reactor::run_tasks;query::run_and_dispose"
#define SYSCALL(name) ";entry_SYSCALL_64_[k];do_syscall_64_[k];__x64_sys_" name "_[k]"

#define SCENE_SECONDS 10
#define SCENE_PID 100

/* Ten seconds of Scylla, pid 100. `folded` has its samples, under the thread names "scylla" and "reactor-N".
 * Shard N is tid 100 + N on CPU N, and runs all the time until told otherwise. */
struct trace *scene(int32_t shards, const char *folded);
struct trace_thread *scene_shard(struct trace *scene, int32_t shard);
void scene_time(struct trace *scene, int32_t shard, double running_percent, double waiting_percent);
/* A counter that goes from `before` to `after`. */
void scene_metric(struct trace *scene, int32_t shard, const struct metric *metric, const char *group, double before,
                  double after);
void scene_thread(struct trace *scene, int32_t shard, const struct metric *metric, double before, double after);
/* In place of any points that it had. */
void scene_series(struct trace *scene, const struct metric *metric, int32_t id, const struct labels *labels,
                  double before, double after);
/* Over the whole scene. */
void scene_event(struct trace *scene, struct event event);
void scene_busy(struct trace *scene, int32_t shard, double percent);
void scene_cpu_task(struct trace *scene, int32_t cpu, int32_t pid, const char *name, double percent);

/* Two scrapes, at the scene's start and end. */
void scene_scrapes(struct trace *scene, const char *runtime, const char *before, const char *after);

/* Under another description than Scylla's. */
const sk_report *scene_report_as(struct trace *scene, const char *runtime);

/* Takes over the scene. The result is freed by the next call, or at exit. */
const sk_report *scene_report(struct trace *scene);

/* Such as "pegged:1:warning imbalance:1:note". Good until the next call. */
const char *verdict(const struct findings *findings);
/* The same with each cause's depth, as in "slow-requests:warning >admission:warning". */
const char *chain(const struct findings *findings);
/* Fails the test when there is none of that kind. */
sk_request request_named(const sk_report *report, const char *kind);
const struct finding *finding_named(const struct findings *findings, const char *id);
/* NaN or NULL when the finding has no such evidence. */
double evidence_number(const struct finding *finding, const char *key);
const char *evidence_text(const struct finding *finding, const char *key);
/* NULL unless it was skipped. */
const char *skipped_because(const struct findings *findings, const char *id);

/* The text of two scrapes. A zeroed one is empty. */
struct exposition {
    struct text before, after;
};

/* A series that NaN leaves out of the first. */
PRINTF_LIKE(4) void exposition_add(struct exposition *pair, double before, double after, const char *format, ...);
/* A scene without samples. Frees the texts. */
struct trace *exposition_scene(struct exposition *pair, const char *runtime, int32_t shards);
