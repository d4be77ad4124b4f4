/* Records a window of a trace, so that the recording gives that window's report. */
#pragma once

#include "recording/recorder.h"
#include "trace/window.h"

int record_excerpt(const char *path, const struct recording_head *head, const struct window *window,
                   const struct runtime *runtime, sk_error *error);
