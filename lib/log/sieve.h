/* Finds the few lines of a log that can matter, at about the speed of grep. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SIEVE_SLOTS 16384

struct sieve {
    uint8_t has_gram[SIEVE_SLOTS];
};

/* A search through one block. Set `end`, and zero the rest. */
struct sieve_cursor {
    const char *end;
    const char *phrase, *address, *numbered_frame; /* the next of each */
};

void sieve_init(struct sieve *sieve);

/* A place within the first such line from `next` on, or the block's end. */
const char *sieve_find(const struct sieve *sieve, struct sieve_cursor *cursor, const char *next);
