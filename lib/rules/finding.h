/* A verdict, its evidence and the next step. */
#pragma once

#include "base/intern.h"

#define EVIDENCE_LIMIT 20

struct rule;
struct shard_ledger;

struct evidence {
    const char *key;
    const char *text; /* or NULL for a number */
    double number;
};

struct finding {
    const char *id; /* stable */
    sk_severity severity;
    int32_t pid, shard; /* 0 and -1 when it is about none */
    int32_t tid;        /* or 0 */
    const char *message, *advice;
    struct evidence evidence[EVIDENCE_LIMIT];
    size_t evidence_count;
    uint64_t order;      /* among those of its severity; findings_add adds its place in the list */
    double explained;    /* of a cause: the share of its shard's time that it accounts for */
    const char *told_by; /* of a symptom whose cause is known: the id of the finding that would say the same */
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

/* Puts the gravest first, and otherwise keeps the order. */
int findings_finish(struct findings *findings, sk_error *error);

bool findings_reach(const struct findings *findings, sk_severity severity);
void findings_free(struct findings *findings);

const char *severity_name(sk_severity severity);

/* Quotes a word that may come from the target, so that advice is safe to paste into a shell. */
const char *shell_word(struct pool *strings, const char *word);
