#include "api/sized.h"

#include <string.h>

int copy_in(void *own, size_t own_size, const void *given, sk_error *error)
{
    memset(own, 0, own_size);
    if (!given)
        return 0;
    const size_t size = *(const size_t *)given;
    if (size < sizeof size)
        return fail(error, SK_BAD_INPUT, "the options have no size; set it to their sizeof");
    for (size_t i = own_size; i < size; i++)
        if (((const char *)given)[i])
            return fail(error, SK_BAD_INPUT,
                        "an option is set that shardkit " SHARDKIT_VERSION " does not have; upgrade the library");
    memcpy(own, given, size < own_size ? size : own_size);
    return 0;
}

int copy_out(void *given, const void *own, size_t own_size)
{
    const size_t size = *(const size_t *)given;
    if (size < sizeof size)
        return -1;
    memset((char *)given + sizeof size, 0, size - sizeof size);
    memcpy((char *)given + sizeof size, (const char *)own + sizeof size,
           (size < own_size ? size : own_size) - sizeof size);
    return 0;
}
