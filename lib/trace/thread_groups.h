/* Threads that mean more together than apart. */
#pragma once

#include "trace/window.h"

/* In a tree of processes, those too brief for a row each become one thread for each name, with their samples and
 * their time. False when memory is exhausted. */
bool pool_brief_threads(struct window *window);

/* Threads whose names match one pattern become one thread, with their samples and the mean of their times. One that is
 * far busier than its pool stays by itself, so that the mean does not hide it. */
bool pool_named_threads(struct window *window, const string_array *patterns);
