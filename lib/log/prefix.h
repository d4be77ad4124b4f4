/* What tools put before a line of text: syslog, journalctl, CRI, kubectl, stern, Compose, grep and quotes. */
#pragma once

#include "log/metadata.h"

struct prefix_reader {
    int64_t latest_ms;          /* for stamps without a year */
    char grep_file[HOST_BYTES]; /* the last that had a match, to know its lines of context */
};

/* Adds all that it knows to the metadata, and returns the rest of the line. It stops after a CRI header, whose payload
 * may be a part of a line. */
char *prefix_strip(struct prefix_reader *reader, char *line, struct log_metadata *metadata);

/* The line without the marks of a mail or a chat that quotes it. */
char *prefix_skip_quotes(char *line);
