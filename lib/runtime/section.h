/* The sections of a description that have names of their own: a kind of request, an activity, a finding.
 * Their entries stay text, so that one piece of code inherits and records them all. */
#pragma once

#include "base/intern.h"
#include "runtime/expression.h"

enum section_kind {
    SECTION_REQUESTS,
    SECTION_ACTIVITY,
    SECTION_FINDING,
    SECTION_KIND_COUNT,
};

/* Of all kinds, with those inherited. */
#define SECTION_LIMIT 256

struct section_entry {
    const char *key, *value;
};

struct section {
    enum section_kind kind;
    const char *name;   /* "" for the requests of all kinds together */
    const char *cause;  /* the word after a finding's id, or "" */
    const char *origin; /* "FILE:LINE" */
    bool may_inherit;   /* so it may lack keys and figures, until section_inherit */
    ARRAY(struct section_entry) entries;
};

/* What a finding's expressions and sentences may use besides its own figures. */
enum built_in_figure {
    FIGURE_OF_LOAD,
    FIGURE_OF_FOREGROUND,
    FIGURE_OF_BACKGROUND,
    FIGURE_OF_FRAMES,
    FIGURE_OF_STALLS,
    FIGURE_OF_LONGEST_STALL,
    BUILT_IN_FIGURE_COUNT,
};

extern const char *const built_in_figure_names[BUILT_IN_FIGURE_COUNT];
/* Ends with NULL. */
extern const char *const section_kind_names[];

/* Reads a heading such as "finding admission reads". False when it is of no such kind; else `fault` says what is wrong
 * with it, or is NULL. */
bool section_read_heading(const char *heading, struct pool *strings, struct section *section, const char **fault);

/* Checks an entry, and adds it. Returns what is wrong with it, or NULL. */
const char *section_add(struct section *section, const char *key, const char *value, struct pool *strings);
/* The key that a whole section must have and this one lacks, or NULL. */
const char *section_lacks(const struct section *section);

/* Adds the keys of `parent`, which may be NULL, that it does not have. Returns what is then wrong with it, or NULL. */
const char *section_inherit(struct section *section, const struct section *parent, struct pool *strings);

/* The first value of a key, or NULL. */
const char *section_value(const struct section *section, const char *key);
/* Whether one of a key's values is a pattern for `name`. */
bool section_matches(const struct section *section, const char *key, const char *name);

#define section_each(entry, section, wanted) \
    array_each (entry, &(section)->entries)  \
        if (equal(entry->key, wanted))

/* Splits "NAME EXPRESSION", and returns the second. */
const char *figure_split(const char *value, char name[SELECTOR_BYTES]);
/* Reads "SELECTOR UNIT". Returns the seconds in that unit, or NaN. */
double histogram_split(const char *value, struct selector *selector);
/* The seconds in "s", "ms", "us" or "ns"; else NaN. */
double unit_seconds(const char *unit);

/* Calls `input` for each series that the section reads. */
void section_visit_series(const struct section *section, const struct expression_input *input);
