/* Relates a profile's findings to what clients get: a symptom and its causes are one chain, with one next step. */
#pragma once

#include "rules/rule.h"

/* Whether failures and latency were both checked, and are in order. */
bool requests_are_served(const struct findings *findings);
/* The same, though the latency of some kinds may be unknown. */
bool requests_seem_served(const struct findings *findings);

/* Makes notes of the warnings that no request feels, and links the others. The outcomes must have been listed, and the
 * findings sorted; each cause then follows what it explains. */
void chain_findings(struct rule_context *context);
