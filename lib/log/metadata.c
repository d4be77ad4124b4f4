#include "log/metadata.h"

#include "base/number.h"

#include <string.h>

void log_metadata_add_name(struct log_metadata *metadata, const char *name, size_t length, enum host_rank rank)
{
    const size_t used = strlen(metadata->origin);
    length = least_of(length, HOST_BYTES - 1);
    if (length && rank > metadata->host_rank) {
        *(char *)mempcpy(metadata->host, name, length) = '\0';
        metadata->host_rank = rank;
    }
    if (length && rank != HOST_FILE && used + length + 2 <= ORIGIN_BYTES)
        memcpy(mempcpy(metadata->origin + used, name, length), " ", 2);
}
