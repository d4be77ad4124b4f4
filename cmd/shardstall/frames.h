/* Decoded addresses as text or JSON. */
#pragma once

#include "common/command.h"
#include "log/decode.h"

struct style {
    const struct backtrace_decoder *decoder;
    bool full_names;
};

/* A line for each function at the location, or an object for each added to `frames` if that is not NULL. */
void show_location(const struct style *style, const struct stacks *stacks, uint32_t index, json_t *frames);
