#include "log/unwrap.h"

#include "base/array.h"
#include "base/text.h"
#include "log/message.h"

#include <stdio.h>

#define HEX "0123456789abcdef"
#define WORD_BYTES 512

enum fit {
    FIT_NOT,
    FIT_SO_FAR,
    FIT_WHOLE,
};

/* In a form, # is a number and * a name. */
static enum fit fit_form(const char *text, const char *form)
{
    for (; *form && *text; form++) {
        const size_t length = *form == '#'   ? strspn(text, "0123456789")
                              : *form == '*' ? strcspn(text, ". ")
                              : *form == ' ' ? strspn(text, " ")
                                             : *form == *text;
        if (!length)
            return FIT_NOT;
        text += length;
    }
    return *form ? FIT_SO_FAR : FIT_WHOLE;
}

static enum fit fit_heading(const char *text)
{
    const enum fit with_group =
        fit_form(text, "Reactor stalled for # ms on shard #, in scheduling group *. Backtrace:");
    return with_group ? with_group : fit_form(text, "Reactor stalled for # ms on shard #. Backtrace:");
}

static const char *joint_in_heading(const char *heading, const char *next)
{
    static const char *const joints[] = { "", " " };
    for (size_t i = 0; i < COUNT_OF(joints); i++) {
        char joined[WORD_BYTES];
        snprintf(joined, sizeof joined, "%s%s%s", heading, joints[i], next);
        if (fit_heading(joined))
            return joints[i];
    }
    return NULL;
}

static bool is_frame(const char *start, size_t length, const char *rest, size_t rest_length)
{
    char word[WORD_BYTES];
    struct logged_frame frame;
    snprintf(word, sizeof word, "%.*s%.*s", (int)length, start, (int)rest_length, rest);
    return !strpbrk(word, "\"\\#:") && logged_frame_parse(word, &frame);
}

/* The word at the break is no frame on one side of it, and is one when joined; and frames go on after it. */
static bool is_broken_in_frame(const char *line, const char *next)
{
    const char *space = strrchr(line, ' ');
    if (!space || !space[1] || space == line || strchr(" \t", *next))
        return false;
    const char *before = memrchr(line, ' ', (size_t)(space - line));
    const char *previous = before ? before + 1 : line;
    const size_t length = strlen(space + 1);
    const size_t rest_length = strcspn(next, " ");
    const char *second = next + rest_length + strspn(next + rest_length, " ");
    const size_t second_length = strcspn(second, " ");
    return (is_frame(previous, (size_t)(space - previous), "", 0) || after_prefix(previous, "Backtrace: ")) &&
           (!is_frame(space + 1, length, "", 0) || !is_frame(next, rest_length, "", 0)) &&
           is_frame(space + 1, length, next, rest_length) &&
           (!second[second_length] || after_prefix(second, "(B") || is_frame(second, second_length, "", 0));
}

const char *unwrap_joint(const char *line, const char *next)
{
    const char *heading = strstr(line, "Reactor");
    const char *bracket = strrchr(line, '(');
    if (heading && !ends_with(heading, ".") && fit_heading(heading) == FIT_SO_FAR)
        return joint_in_heading(heading, next);
    if (bracket && fit_form(bracket, "(BuildId: ") && !strchr(bracket, ')'))
        return next[strspn(next, "BuildI: " HEX)] == ')' ? "" : NULL;
    const char *banner = strstr(line, "with build-id");
    const char *id = banner ? banner + strlen("with build-id") : NULL;
    if (id && !id[strspn(id, " " HEX)])
        return strspn(next, " " HEX) == 0 ? NULL : *id ? "" : " ";
    return is_broken_in_frame(line, next) ? "" : NULL;
}
