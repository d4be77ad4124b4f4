#include "source/metrics/prometheus.h"

#include "base/number.h"
#include "base/text.h"

static char *skip_blanks(char *cursor)
{
    while (*cursor == ' ' || *cursor == '\t')
        cursor++;
    return cursor;
}

static bool starts_name(char character)
{
    return ((character | 0x20) >= 'a' && (character | 0x20) <= 'z') || character == '_' || character == ':';
}

size_t exposition_name_length(const char *line)
{
    size_t length = 0;
    while (starts_name(line[length]) || (length && line[length] >= '0' && line[length] <= '9'))
        length++;
    return length;
}

/* From just after the opening quote. Returns what follows the closing one, or NULL. */
static char *unescape(char *cursor, const char *end)
{
    char *written = cursor;
    for (; cursor < end && *cursor != '"'; cursor++) {
        if (*cursor == '\\' && (cursor[1] == '\\' || cursor[1] == '"' || cursor[1] == 'n'))
            *written++ = (char)(*++cursor == 'n' ? '\n' : *cursor);
        else
            *written++ = *cursor;
    }
    if (cursor == end)
        return NULL;
    *written = '\0';
    return cursor + 1;
}

static const char *parse_labels(char **position, const char *end, struct exposed_series *series)
{
    char *cursor = skip_blanks(*position);
    while (*cursor != '}') {
        char *name = cursor;
        const size_t length = exposition_name_length(name);
        cursor = skip_blanks(name + length);
        if (!length || *cursor != '=')
            return "a label lacks its name or '='";
        name[length] = '\0';
        cursor = skip_blanks(cursor + 1);
        if (series->label_count == LABEL_LIMIT)
            return "a series has more than 64 labels";
        series->labels[series->label_count++] = (struct label){ .name = name, .value = cursor + 1 };
        cursor = *cursor == '"' ? unescape(cursor + 1, end) : NULL;
        if (!cursor)
            return "a label's value is not in double quotes";
        cursor = skip_blanks(cursor);
        if (*cursor == ',')
            cursor = skip_blanks(cursor + 1);
        else if (*cursor != '}')
            return "labels are not separated by commas";
    }
    *position = cursor + 1;
    return NULL;
}

static char *cut_word(char **position)
{
    char *word = skip_blanks(*position);
    *position = word + strcspn(word, " \t");
    if (**position)
        *(*position)++ = '\0';
    return word;
}

const char *exposition_parse(char *line, size_t length, struct exposed_series *series)
{
    series->name = NULL;
    series->label_count = 0;
    char *name = skip_blanks(line);
    if (name == line + length || *name == '#')
        return NULL;
    char *name_end = name + exposition_name_length(name);
    char *cursor = skip_blanks(name_end);
    if (name_end == name || (cursor == name_end && *cursor != '{'))
        return "it does not start with a metric's name and a value";
    if (*cursor == '{') {
        cursor++;
        const char *fault = parse_labels(&cursor, line + length, series);
        if (fault)
            return fault;
    }
    *name_end = '\0';
    if (!parse_real(cut_word(&cursor), &series->value))
        return "the value is not a number";
    /* A timestamp may follow, and an exemplar after a '#'. */
    const char *word = cut_word(&cursor);
    double timestamp;
    if (*word && *word != '#' && (!parse_real(word, &timestamp) || !isfinite(timestamp)))
        return "the timestamp is not a number";
    series->name = name;
    return NULL;
}

const char *exposition_label(const struct exposed_series *series, const char *name)
{
    for (size_t i = 0; i < series->label_count; i++)
        if (equal(series->labels[i].name, name))
            return series->labels[i].value;
    return NULL;
}
