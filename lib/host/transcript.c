#include "host/transcript.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void transcript_put(struct transcript *transcript, enum entry_kind kind, const char *prefix, const char *path,
                    const char *bytes, size_t length)
{
    if (!transcript)
        return;
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", prefix, path);
    const struct transcript_entry entry = { .kind = kind,
                                            .path = pool_string(&transcript->paths, whole),
                                            .bytes = pool_substring(&transcript->contents, bytes, length),
                                            .length = length };
    const uint32_t index = pool_add(&transcript->paths, whole, strlen(whole));
    if (index < transcript->entries.count)
        transcript->entries.items[index] = entry;
    else if (!array_add(&transcript->entries, entry))
        transcript->paths.exhausted = true;
}

void transcript_free(struct transcript *transcript)
{
    array_free(&transcript->entries);
    pool_free(&transcript->paths);
    pool_free(&transcript->contents);
}
