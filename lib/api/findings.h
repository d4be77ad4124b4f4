/* Findings as shardkit.h gives them. These return -1 past the end. */
#pragma once

#include "rules/finding.h"

int copy_out_finding(const struct findings *findings, size_t index, sk_finding *finding);
int copy_out_skipped(const struct findings *findings, size_t index, sk_skipped *skipped);
