/* Variables that release what they hold when they go out of scope. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define scoped(release) __attribute__((cleanup(release)))

static inline void release_memory(void *variable)
{
    free(*(void **)variable);
}

static inline void release_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void release_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

#define scoped_free scoped(release_memory)
#define scoped_fd scoped(release_fd)
#define scoped_file scoped(release_file)

/* Defines `destructor`_scoped, for use as scoped(destructor_scoped) on a pointer to `type`. */
#define DEFINE_SCOPED(type, destructor)                     \
    static inline void destructor##_scoped(type **variable) \
    {                                                       \
        if (*variable)                                      \
            destructor(*variable);                          \
    }

/* Moves a pointer out of a scoped variable. */
#define take(variable)                            \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = NULL;                        \
        taken_;                                   \
    })
