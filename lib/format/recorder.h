/* Writes a recording part by part, each with only what is new, so that it opens wherever it is cut. */
#pragma once

#include "observation/observation.h"

struct recorder;

/* `made_by` tells shardprof watch which files are its own. */
struct recorder *recorder_open(const char *path, const char *made_by, const sk_profile_options *options,
                               sk_error *error);

/* A location may be named, or named again, in a later part. `runtime` may be NULL.
 * The file takes its name with the first part; an older one of that name is kept aside until the last. */
int recorder_write(struct recorder *recorder, const struct observation *observation, const struct runtime *runtime,
                   bool last, sk_error *error);

/* Tells it that the timeline has been emptied. */
void recorder_rewind(struct recorder *recorder);

void recorder_close(struct recorder *recorder);
DEFINE_SCOPED(struct recorder, recorder_close)
