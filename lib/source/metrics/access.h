/* What it takes to be let in to an endpoint. */
#pragma once

#include "base/error.h"

#define CREDENTIALS_BYTES 16384

struct credentials {
    const char *user; /* NULL when the secret is a bearer token */
    const char *secret;
    char text[CREDENTIALS_BYTES];
};

/* Checks that the files can be read, and reads the credentials; without a file, their secret is NULL.
 * Fails with SK_BAD_INPUT, in words that hold nothing of the file's content. */
int access_read(const sk_profile_options *access, struct credentials *credentials, sk_error *error);
