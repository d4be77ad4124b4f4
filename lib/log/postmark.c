#include "log/postmark.h"

#include "base/number.h"

#include <string.h>

void postmark_add_name(struct postmark *postmark, const char *name, size_t length, enum host_rank rank)
{
    const size_t used = strlen(postmark->origin);
    length = least_of(length, HOST_BYTES - 1);
    if (length && rank > postmark->host_rank) {
        *(char *)mempcpy(postmark->host, name, length) = '\0';
        postmark->host_rank = rank;
    }
    if (length && rank != HOST_FILE && used + length + 2 <= ORIGIN_BYTES)
        memcpy(mempcpy(postmark->origin + used, name, length), " ", 2);
}
