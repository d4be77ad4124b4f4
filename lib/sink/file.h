/* Saving a report in the format that a file's name asks for. */
#pragma once

#include "rules/report.h"

enum output_kind {
    OUTPUT_RECORDING,
    OUTPUT_HTML,
    OUTPUT_FOLDED,
    OUTPUT_PPROF,
    OUTPUT_JSON,
    OUTPUT_FIREFOX,
};

int output_kind_of(const char *path, enum output_kind *kind, sk_error *error);

/* An export has only the samples in `states`. A recording, the page and the Firefox Profiler need a trace with its
 * timeline. */
int report_save(sk_report *report, const char *path, unsigned states, sk_error *error);
