#include "source/metrics/access.h"

#include "base/array.h"
#include "base/lines.h"
#include "base/scoped.h"

#include <strings.h>

static int keep_line(void *context, char *line, size_t length, sk_error *error)
{
    struct credentials *credentials = context;
    const bool is_text = strlen(line) == length;
    line = trim(line);
    if (is_text && (!*line || *line == '#'))
        return 0;
    if (!is_text || credentials->secret || strchr(line, '\r'))
        return fail(error, SK_BAD_INPUT, "credentials are one line of text, USER:PASSWORD or a token; keep only that");
    char *secret = memcpy(credentials->text, line, strlen(line) + 1);
    const bool bearer = strncasecmp(secret, "Bearer ", strlen("Bearer ")) == 0;
    if (!bearer && strchr(secret, ':'))
        credentials->user = strsep(&secret, ":");
    credentials->secret = bearer ? trim(secret + strlen("Bearer ")) : secret;
    return 0;
}

static int read_files(const sk_profile_options *given, struct credentials *credentials, sk_error *error)
{
    const char *const paths[] = { given->ca_file, given->certificate_file, given->key_file };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && access(paths[i], R_OK) < 0)
            return fail_errno(error, "give a PEM file that can be read, not %s", paths[i]);
    if (given->key_file && !given->certificate_file)
        return fail(error, SK_BAD_INPUT, "a key needs its certificate; add --cert FILE");
    if (!given->credentials_file)
        return 0;
    scoped_file FILE *file = fopen(given->credentials_file, "re");
    if (!file)
        return fail_errno(error, "cannot read the credentials in %s", given->credentials_file);
    struct lines lines = { .limit_bytes = CREDENTIALS_BYTES - 1,
                           .total_limit_bytes = 4 * (uint64_t)CREDENTIALS_BYTES,
                           .handle = keep_line,
                           .context = credentials };
    if (lines_read_file(&lines, file, given->credentials_file, error) < 0)
        return -1;
    return credentials->secret
               ? 0
               : fail(error, SK_BAD_INPUT, "%s has no credentials; write USER:PASSWORD or a token in it",
                      given->credentials_file);
}

int access_read(const sk_profile_options *access, struct credentials *credentials, sk_error *error)
{
    sk_error cause;
    credentials->user = credentials->secret = NULL;
    return read_files(access, credentials, &cause) < 0 ? fail(error, SK_BAD_INPUT, "%s", cause.message) : 0;
}
