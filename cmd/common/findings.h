/* Findings as text. */
#pragma once

#include "rules/finding.h"

/* In colour on a terminal, unless NO_COLOR is set. */
void print_findings(const struct findings *findings);

/* The exit status for `--fail-on level`. */
int findings_status(const struct findings *findings, int level);
