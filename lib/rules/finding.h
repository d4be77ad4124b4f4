/* A verdict, its evidence and the next step. */
#pragma once

#include "base/intern.h"

#define EVIDENCE_LIMIT 24

struct request_rate;
struct rule;
struct section;
struct shard_ledger;
struct stall;

struct evidence {
    const char *key;
    const char *text; /* or NULL for a number */
    double number;
};

/* How a finding bears on requests. */
enum harm {
    HARM_NONE,
    HARM_SYMPTOM,        /* it is what clients get */
    HARM_IN_LATENCY,     /* it shows in the application's own latency, if it matters */
    HARM_BEFORE_READING, /* it takes the shard's time, so requests may wait before the application's clock starts */
    HARM_BY_STALLS,      /* the same, and by no more than the loop's delay */
    HARM_OUTSIDE,        /* it lies between the program and its peers, and is as often an effect as a cause */
    HARM_ALWAYS,         /* it may hurt requests in ways that neither shows */
};

/* How a finding's trouble runs in time. */
enum course {
    COURSE_STEADY,
    COURSE_EPISODES,  /* it comes and goes */
    COURSE_BURSTS,    /* it is its shard's bursts */
    COURSE_STALLS,    /* it sums up stalls, each of which has a time of its own */
    COURSE_ONE_STALL, /* it is a stall that has not ended */
    COURSE_NONE,      /* it is about our measurement, and no trouble of the program's */
};

/* What holds for all findings of one id, and for their incidents. Other code asks these, and never the id. */
struct traits {
    enum course course;
    const char *place_key; /* the evidence that says where in the code it is; or NULL */
    unsigned patience;     /* it must last this many times as long as others to trigger a recording; 0 means 1 */
    bool names_state;      /* its id fits in "shard 3 has been pegged" */
};

struct finding {
    const char *id; /* stable */
    struct traits traits;
    sk_severity severity;
    int32_t pid, shard; /* 0 and -1 when it is about none */
    int32_t tid;        /* or 0 */
    const char *message, *advice;
    struct evidence evidence[EVIDENCE_LIMIT];
    size_t evidence_count;
    uint64_t order;      /* among those of its severity; findings_add adds its place in the list */
    double explained;    /* of a cause: the share of its shard's time that it accounts for */
    const char *told_by; /* of a symptom whose cause is known: the id of the finding that would say the same */
    enum harm harm;
    const char *explains;                /* the id of the finding that it is a cause of, or NULL */
    uint32_t depth;                      /* in its chain, whose head has 0 */
    double delay_ms;                     /* of a symptom: how long requests wait; NaN when they fail at once */
    bool yields_advice;                  /* its own would not mend what it explains */
    bool is_shed;                        /* of a symptom: a limit refuses them, and that is nearer than any queue */
    bool is_of_requests;                 /* it is about foreground work, which a described finding may tell better */
    bool is_of_any_shard;                /* that finding may be on another shard, which passes its requests on */
    const struct request_rate *requests; /* that a symptom is about, or NULL */
    const struct stall *stall;           /* the longest of those that it tells, or NULL */
    const struct section *section;       /* that describes it, or NULL */
    const struct rule *rule;
    const struct shard_ledger *row; /* that it is about, or NULL */
};

struct skipped_check {
    const char *id, *reason;
};

/* A zeroed one is empty. Rules do not check for exhausted memory; findings_finish does. */
struct findings {
    ARRAY(struct finding) list;
    string_array passed;
    ARRAY(struct skipped_check) skipped;
    struct finding overflow; /* takes what is written once the list cannot grow */
    struct pool strings;
};

/* The result is good until the next is added. Its strings must be literals, or from `findings->strings`. */
struct finding *findings_add(struct findings *findings, struct finding finding);

/* These leave out NaN and NULL. `key` is a literal; `text` must last as long as the findings. */
void finding_add_number(struct finding *finding, const char *key, double number);
void finding_add_text(struct finding *finding, const char *key, const char *text);

/* NULL when it has none; the second gives "". */
const struct evidence *finding_evidence(const struct finding *finding, const char *key);
const char *finding_text(const struct finding *finding, const char *key);

/* Puts the gravest first, and otherwise keeps the order. */
int findings_finish(struct findings *findings, sk_error *error);

bool findings_reach(const struct findings *findings, sk_severity severity);
bool findings_warn_of(const struct findings *findings, const char *id);
void findings_free(struct findings *findings);

const char *severity_name(sk_severity severity);

/* Quotes a word that may come from the target, so that advice is safe to paste into a shell. */
const char *shell_word(struct pool *strings, const char *word);
