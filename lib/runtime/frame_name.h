/* A function's name, made ready to meet the hundreds of patterns in a description. */
#pragma once

#include "base/text.h"

#define TRIGRAM_WORDS 64

/* Names of templates have thousands of bytes. Most patterns have three letters in a row that the name lacks, and this
 * set tells that without a search. */
struct name_form {
    const char *string;
    uint64_t trigrams[TRIGRAM_WORDS];
};

struct frame_name {
    struct name_form whole, qualified; /* see name_add_qualified */
    bool has_two_forms;
    struct text storage;
};

/* `function` must outlive the result. */
struct frame_name frame_name_of(const char *function);
void frame_name_free(struct frame_name *name);

/* In either form. */
bool frame_name_matches(const struct frame_name *name, const char *pattern);
/* A qualified name has no template arguments, so a pattern's "<*>" is left out too. */
bool frame_name_matches_qualified(const struct frame_name *name, const char *pattern);
