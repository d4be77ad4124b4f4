#include "log/shared_prefix.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>

#define BLANKS " \t"

/* A time, a date or a number differs from line to line; a name such as "pod-1" does not. */
static bool are_alike(const char *a, size_t a_length, const char *b, size_t b_length)
{
    const char *const ends[] = { a + a_length, b + b_length };
    const bool counts = memchr(a, ':', a_length) || memchr(a, '=', a_length) || !isalpha((unsigned char)*a);
    while (a < ends[0] && b < ends[1])
        if (counts && isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, DIGITS);
            b += strspn(b, DIGITS);
        } else if (*a++ != *b++) {
            return false;
        }
    return a == ends[0] && b == ends[1];
}

static bool may_be_of_trace(const char *text)
{
    const size_t length = strcspn(text, BLANKS);
    const char *mark = text + strspn(text, DIGITS);
    return after_prefix(text, "0x") || memmem(text, length, "+0x", 3) || after_prefix(text, "Backtrace") ||
           after_prefix(text, "(BuildId:") || (*text == '#' && isdigit((unsigned char)text[1])) ||
           (mark > text && text[length - 1] != ']' &&
            (*mark == '#' || (*mark == ':' && !isdigit((unsigned char)mark[1]))));
}

size_t shared_prefix_length(const char *heading, const char *line)
{
    const char *word = line + strspn(line, BLANKS);
    const char *first = word;
    while (*word && !may_be_of_trace(word)) {
        heading += strspn(heading, BLANKS);
        const size_t lengths[] = { strcspn(heading, BLANKS), strcspn(word, BLANKS) };
        if (!are_alike(heading, lengths[0], word, lengths[1]))
            break;
        heading += lengths[0];
        word += lengths[1] + strspn(word + lengths[1], BLANKS);
    }
    return word > first ? (size_t)(word - line) : 0;
}
