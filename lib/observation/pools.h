/* Threads that mean more together than apart. */
#pragma once

#include "observation/observation.h"

/* In a tree of processes, those too brief for a row each become one thread for each name, with their samples and
 * their time. False when memory is exhausted. */
bool pool_brief_threads(struct observation *observation);
