/* When a live run names its addresses, and how far: it depends on whose CPU we are on. */
#pragma once

#include "host/pacer.h"
#include "symbol/symbolizer.h"
#include "trace/trace.h"

/* During the window. It does nothing unless we have a CPU of our own. */
int name_during_window(struct symbolizer *symbolizer, const struct trace *trace, struct pacer *pacer, sk_error *error);

/* After it. Every location then has a frame. With `more_windows`, the next one has already begun. */
int name_after_window(struct symbolizer *symbolizer, struct trace *trace, struct pacer *pacer, bool more_windows,
                      sk_error *error);

/* For a window that goes to disk at once: every function now, and inlined frames only where they are cheap. */
int name_rolling_window(struct symbolizer *symbolizer, struct pacer *pacer, sk_error *error);
