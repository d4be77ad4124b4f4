/* Writes a transcript as a tar archive. */
#pragma once

#include "host/transcript.h"

#include <stdio.h>

/* The caller checks the stream for errors. */
void tar_write(FILE *stream, const struct transcript *transcript);
