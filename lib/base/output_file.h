/* Writing a file as root in a folder that others may write to, without losing what was there if we fail. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

struct output_file {
    FILE *stream;
    char *path;
    bool published;
    bool nameless;   /* so that nothing is left of it, however we end */
    char *temporary; /* NULL when writing straight to a device or standard output */
    char *older;     /* where the file that had the name is kept, once published */
};

/* "-" is standard output. A symbolic link is refused, and so is a folder reached through another user's.
 * The file is private, and takes its name when committed. */
int output_file_open(struct output_file *file, const char *path, sk_error *error);

/* Gives the file its name while it is still being written. An older one is kept aside, and comes back if this one
 * is never committed; then this one stays, under its first name. */
int output_file_publish(struct output_file *file, sk_error *error);

/* Checks that all was written, and gives the file its name. It stays open. */
int output_file_commit(struct output_file *file, sk_error *error);

/* Removes a file that was not committed. Takes a zeroed one too. */
void output_file_close(struct output_file *file);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Fails when `output` is the input under any name, or is a recording in it if it is a folder. The input is standard
 * input for "-", and either may be NULL. */
int output_check_input(const char *output, const char *input, sk_error *error);
