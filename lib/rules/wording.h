/* Sentences that come from a description, with what we know filled in. */
#pragma once

#include "rules/rule.h"

/* Fills in %shard, %pid, %client, the labels and the finding's figures; either may be NULL. What is not known is left
 * for the user, in capitals. */
const char *fill_sentence(struct rule_context *context, const char *sentence, const struct labels *labels,
                          const struct finding *finding);

/* The same for all values of a section's key, less those with a %client that is not known. NULL without the section or
 * the key. */
const char *section_sentence(struct rule_context *context, const struct section *section, const char *key,
                             const struct finding *finding);

/* For what only the program's makers can mend. `option` shows the evidence. */
const char *advise_ticket(struct rule_context *context, const char *option);

/* Such as "9,600" or "0.4"; and such as "2.1 ms" or "5.2 s". */
const char *figure_text(struct rule_context *context, double figure);
const char *duration_text(struct rule_context *context, double ms);
