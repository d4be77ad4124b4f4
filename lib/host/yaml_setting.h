/* One key of a YAML file that the target reads. */
#pragma once

#include "host/target.h"

enum yaml_outcome {
    YAML_NO_FILE,
    YAML_UNREADABLE, /* denied, too large, not YAML, or no map of keys */
    YAML_READ,
};

/* `setting` is the file's path, a blank, and the key, with a dot for each level; lists on the way are all looked into.
 * `path`, unless NULL, replaces the file. Adds the key's values; a file that cannot be read has none. */
enum yaml_outcome yaml_setting_read(const sk_target *target, const char *setting, const char *path,
                                    struct pool *strings, string_array *values);
/* A descriptor of a file in the target's root, or -1. */
int target_open_file(const sk_target *target, const char *path);
