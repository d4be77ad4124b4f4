/* The folder in which shardprof watch keeps its recordings. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Makes it if need be, and checks that it can be written. */
int make_recording_directory(const char *directory, sk_error *error);

/* A name in `directory` for the next recording. Makes the directory if need be. */
int watch_name_file(const char *directory, int32_t pid, struct text *path, sk_error *error);

/* Deletes the oldest of the watch's own recordings there, but never the newest, until they fit. Returns their size. */
uint64_t watch_trim_directory(const char *directory, uint64_t limit_bytes);

bool watch_gave_name(const char *name);
