/* Which endpoint the user means, and what it takes to be let in. Any member may be NULL. */
#pragma once

#include "base/error.h"

struct access {
    const char *choice;   /* a URL, a socket's path or "none" */
    const char *tls_name; /* that its certificate has */
    const char *ca_file, *certificate_file, *key_file, *credentials_file;
};

#define CREDENTIALS_BYTES 16384

struct credentials {
    const char *user; /* NULL when the secret is a bearer token */
    const char *secret;
    char text[CREDENTIALS_BYTES];
};

struct access access_of(const sk_profile_options *options);
void access_apply(const struct access *access, sk_profile_options *options);

/* Checks that the files can be read, and reads the credentials; without a file, their secret is NULL.
 * Fails with SK_BAD_INPUT, in words that hold nothing of the file's content. */
int access_read(const struct access *access, struct credentials *credentials, sk_error *error);
