/* Rules for how far the figures can be trusted. */
#include "diagnose/profile_rules.h"

#include "base/number.h"

#define DOUBTFUL_SAMPLES_PERCENT 10.0
#define DISAGREEMENT_POINTS 10.0
#define FEW_SAMPLES 20
#define BUSY_WITHOUT_WORK_POINTS 30.0

static double slowest_scrape_percent(const struct observation *observation)
{
    const uint64_t slowest = observation->before.took_ns > observation->after.took_ns ? observation->before.took_ns
                                                                                      : observation->after.took_ns;
    return percent_of((double)slowest, observation_window_ns(observation));
}

void check_busy_without_work(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    /* Whatever we could not classify may have been the missing work. */
    if (!(shard->counter_load - shard->sampled_load - shard->time[STATE_UNKNOWN] >= BUSY_WITHOUT_WORK_POINTS))
        return;
    struct finding *finding = report(
        exam, "busy-without-work", SK_WARNING,
        say(exam,
            "%s counts itself %.0f%% busy, but only %.0f%% is work: a poller keeps reporting progress and makes none.",
            exam->label, shard->counter_load, shard->sampled_load),
        closer_look(exam, "--polling"));
    finding_add_number(finding, "sampled_load", shard->sampled_load);
    finding_add_number(finding, "polling", shard->time[STATE_POLLING]);
}

void check_confidence(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    const struct observation *observation = exam->ledger->observation;
    const double unknown = shard->time[STATE_UNKNOWN];
    scoped_text struct text doubts = { 0 };
    const char *advice = "repeat the run with a longer -d";
    if (shard->load_source == LOAD_COUNTER && slowest_scrape_percent(observation) > SLOW_SCRAPE_PERCENT)
        text_join(&doubts, "; ", "a scrape took %.0f%% of the window, so the load may be off by as much",
                  slowest_scrape_percent(observation));
    if (fabs(shard->counter_load - shard->sampled_load) >= DISAGREEMENT_POINTS)
        text_join(&doubts, "; ", "the application counts a load of %.0f%% and the samples %.0f%%", shard->counter_load,
                  shard->sampled_load);
    if (observation->after.outcome == SCRAPE_HUNG && !findings_reach(exam->findings, SK_CRITICAL))
        text_join(&doubts, "; ", "the metrics hang, as they do when any one shard is stuck");
    if (shard->thread->sampled && shard->samples < FEW_SAMPLES &&
        shard->running - shard->hidden_system >= DISAGREEMENT_POINTS)
        text_join(&doubts, "; ", "it has only %u sample%s", (unsigned)shard->samples, plural(shard->samples));
    /* That is a fault of the whole run, and is told once. */
    const struct shard_ledger *hottest =
        exam->ledger->lost > DOUBTFUL_SAMPLES_PERCENT ? ledger_hottest(exam->ledger, true) : NULL;
    if (exam->ledger->lost > DOUBTFUL_SAMPLES_PERCENT && (!hottest || shard == hottest)) {
        text_join(&doubts, "; ", "%.0f%% of samples were lost", exam->ledger->lost);
        advice = "repeat the run with a lower -F";
    }
    if (shard->method == METHOD_BLIND && unknown >= NEGLIGIBLE_PERCENT) {
        text_join(&doubts, "; ",
                  "its load cannot be told, because its empty and full polls run the same functions and there is no "
                  "busy counter");
        advice = "have the application count its busy time, or name its functions in a description for --runtime";
    } else if (!runtime_polls(exam->ledger->runtime, POLLING_COUNTERS) &&
               shard->unknown_samples > DOUBTFUL_SAMPLES_PERCENT &&
               shard->unknown_samples / 100 * (shard->running - shard->hidden_system) >= NEGLIGIBLE_PERCENT) {
        text_join(&doubts, "; ", "%.0f%% of its samples match no rule", shard->unknown_samples);
        advice = exam->ledger->truncated > DOUBTFUL_SAMPLES_PERCENT
                     ? "repeat the run with a larger --stack-size"
                     : "install the program's debug symbols, or add rules: --explain shows the stacks that need one";
    }
    if (shard->hidden_system >= NEGLIGIBLE_PERCENT &&
        percent_of(shard->hidden_system, shard->running) > DOUBTFUL_SAMPLES_PERCENT) {
        text_join(&doubts, "; ", "%.0f%% of its time is system time that this user may not sample",
                  shard->hidden_system);
        advice = "repeat the run as root";
    }
    if (!doubts.length)
        return;
    struct finding *finding =
        report(exam, "low-confidence", SK_NOTE,
               say(exam, "the figures for %s are uncertain: %s.", exam->label, text_string(&doubts)), advice);
    finding_add_number(finding, "unknown", unknown);
    finding_add_number(finding, "unseen_system", observation->kernel_hidden ? shard->hidden_system : (double)NAN);
    finding_add_number(finding, "lost", exam->ledger->lost);
    finding_add_number(finding, "counter_load", shard->counter_load);
    finding_add_number(finding, "sampled_load", shard->sampled_load);
}
