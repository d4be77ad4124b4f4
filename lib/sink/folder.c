#include "sink/folder.h"

#include "base/clock.h"

#define STEP_SECONDS 5.0
/* Trouble that goes on gets this long at the full rate, at most so often. */
#define FAST_NS (10 * NS_PER_SECOND)
#define FAST_INTERVAL_NS (600 * NS_PER_SECOND)
/* Each new chunk costs more than its seconds do. */
#define RETRY_NS (5 * NS_PER_SECOND)

struct flight {
    uint64_t retry_ns; /* after a fault; else 0 */
    uint64_t next_fast_ns;
    uint64_t end_ns; /* or 0 */
};

static void write_part(struct agent *agent, bool last)
{
    struct flight *flight = agent->sink.context;
    const struct run *run = &agent->session.run;
    scoped_text struct text line = { 0 };
    sk_error error;
    /* Those of the last chunk are in its file. */
    incidents_forget(&agent->incidents, (int64_t)run->trace->origin.started_unix_ms);
    const int result =
        rotation_write(&agent->rotation, run->trace, run->rules, &agent->plan.options, &agent->incidents, last, &error);
    if (result < 0 && !flight->retry_ns) {
        text_add(&line, "%s; recording goes on as soon as it can", error.message);
        agent->options->announce(text_string(&line));
    } else if (result >= 0 && flight->retry_ns) {
        agent->options->announce("recording again");
    }
    flight->retry_ns = result < 0 ? now_ns() + RETRY_NS : 0;
    /* Or a small limit would leave no chunk long enough for a verdict. */
    agent->ends_chunk |= result > 0 && !agent->is_between_steps;
}

/* A stall needs no faster chunk: its shard is sampled fast while it lasts. */
static bool has_lasting_trouble(const struct agent *agent)
{
    const struct trace *trace = agent->session.run.trace;
    return array_find(incident, &agent->incidents,
                      incident->longest_ms == 0 && incident->severity == SK_WARNING &&
                          incident->end_ms + (int64_t)(STEP_SECONDS * 500) >=
                              trace_unix_ms(trace, trace_end_ns(trace)));
}

static void on_window(struct agent *agent)
{
    struct flight *flight = agent->sink.context;
    const struct trace *trace = agent->session.run.trace;
    /* A file must have its chunk from the start. */
    if (agent->rotation.recorder || trace->segments.count == 1)
        write_part(agent, false);
    else
        agent->ends_chunk |= now_ns() >= flight->retry_ns;
    agent->is_done = flight->end_ns && now_ns() >= flight->end_ns;
    if (agent->is_between_steps && !agent->ends_chunk)
        return;
    if (agent->is_fast && (agent->ends_chunk || trace_length_ns(trace) + NS_PER_SECOND / 2 >= FAST_NS)) {
        agent->is_fast = false;
        agent->ends_chunk = true;
    } else if (now_ns() >= flight->next_fast_ns && trace->frequency_hz && !agent->options->profile.frequency_hz &&
               has_lasting_trouble(agent)) {
        agent->is_fast = agent->ends_chunk = true;
        flight->next_fast_ns = now_ns() + FAST_INTERVAL_NS;
    }
}

static void on_chunk_end(struct agent *agent)
{
    struct trace *trace = agent->session.run.trace;
    trace_begin_segment(trace, trace_end_ns(trace));
    if (agent->rotation.recorder)
        write_part(agent, true);
    incidents_free(&agent->incidents);
}

int flight_record(const struct agent_options *options, sk_error *error)
{
    struct flight flight = { .end_ns = options->profile.seconds > 0 ? now_ns() + ns_of(options->profile.seconds) : 0 };
    struct agent agent = { .options = options,
                           .kind = FOR_RECORD,
                           .step_seconds = STEP_SECONDS,
                           .sink = { on_window, on_chunk_end, &flight } };
    return agent_run(&agent, error);
}
