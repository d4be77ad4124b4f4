/* Findings as text. */
#pragma once

#include "rules/finding.h"

/* In colour on a terminal, unless NO_COLOR is set. */
/* On a terminal, breaks the text between words. The cursor is at `column`. */
void print_wrapped(size_t column, int indent, const char *text);
/* Those of one cause are one entry, unless `each` is wanted. */
void print_findings(const struct findings *findings, bool each);

/* The exit status for `--fail-on level`. */
int findings_status(const struct findings *findings, int level);
