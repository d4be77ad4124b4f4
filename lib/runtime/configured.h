/* Where an application was told to run: on its command line, and in the file that its service reads. */
#pragma once

#include "runtime/target.h"

struct configured {
    const char *source;      /* "its command line", or the file's path */
    hwloc_bitmap_t cpus;     /* NULL when it does not say */
    int32_t count;           /* of shards; 0 when it does not say */
    const char *unpinned_by; /* the flag that asks for no pinning, or NULL */
    sk_error fault;          /* why a value could not be read */
};

/* Both leave only the flags that the runtime names in the host's transcript. */
void configured_read_flags(const sk_target *target, struct configured *configured);
void configured_read_file(const sk_target *target, struct configured *configured);
void configured_free(struct configured *configured);

/* From shell text: the words of the last assignment to `variable`, in the form of process_read_arguments. */
void shell_variable_words(char *text, const char *variable, struct text *words);
