#include "runtime/expression.h"

#include "base/array.h"
#include "base/number.h"

#include <ctype.h>
#include <stdio.h>

#define DEPTH_LIMIT 32
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

struct evaluation {
    const char *cursor;
    const struct expression_input *input;
    const char *fault;
    unsigned depth, comparisons;
};

size_t figure_name_length(const char *text)
{
    return islower((unsigned char)*text) ? strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_") : 0;
}

const char *selector_scan(const char **cursor, struct selector *selector)
{
    const size_t length = strspn(*cursor, NAME_CHARACTERS);
    if (!length || length >= SELECTOR_BYTES || isdigit((unsigned char)**cursor))
        return "needs a metric's name, a number or a %figure at each place for one";
    snprintf(selector->name, sizeof selector->name, "%.*s", (int)length, *cursor);
    *selector->matchers = '\0';
    *cursor += length;
    if (**cursor != '{')
        return NULL;
    size_t kept = 0;
    for (++*cursor; **cursor != '}'; ++*cursor) {
        if (!**cursor || kept + 1 == SELECTOR_BYTES)
            return "has a { without its }";
        if (!strchr(" \t\"'", **cursor))
            selector->matchers[kept++] = **cursor;
    }
    ++*cursor;
    selector->matchers[kept] = '\0';
    const char *rest = selector->matchers;
    for (struct matcher matcher; matcher_next(&rest, &matcher);)
        if (*matcher.patterns == '~')
            return "has a regular expression; write LABEL=PATTERN|PATTERN, where only * is special";
    return *rest ? "needs LABEL=PATTERN or LABEL!=PATTERN between { and }" : NULL;
}

bool matcher_next(const char **cursor, struct matcher *matcher)
{
    const size_t label_length = strspn(*cursor, NAME_CHARACTERS);
    const char *sign = *cursor + label_length;
    matcher->is_negated = *sign == '!';
    if (!label_length || sign[matcher->is_negated] != '=')
        return false;
    const char *patterns = sign + matcher->is_negated + 1;
    const size_t length = strcspn(patterns, ",");
    snprintf(matcher->label, sizeof matcher->label, "%.*s", (int)label_length, *cursor);
    snprintf(matcher->patterns, sizeof matcher->patterns, "%.*s", (int)length, patterns);
    *cursor = patterns + length + (patterns[length] == ',');
    return true;
}

bool matcher_accepts(const struct matcher *matcher, const char *value)
{
    char patterns[SELECTOR_BYTES];
    memcpy(patterns, matcher->patterns, sizeof patterns);
    for (char *rest = patterns; rest;)
        if (pattern_matches(strsep(&rest, "|"), value))
            return !matcher->is_negated;
    return matcher->is_negated;
}

static bool skip(struct evaluation *evaluation, const char *token)
{
    evaluation->cursor += strspn(evaluation->cursor, " \t");
    const char *rest = after_prefix(evaluation->cursor, token);
    if (!rest || evaluation->fault ||
        (isalpha((unsigned char)token[strlen(token) - 1]) && strspn(rest, NAME_CHARACTERS)))
        return false;
    evaluation->cursor = rest;
    return true;
}

static double refuse(struct evaluation *evaluation, const char *fault)
{
    evaluation->fault = evaluation->fault ? evaluation->fault : fault;
    return NAN;
}

static double read_series(struct evaluation *evaluation, enum series_use use)
{
    struct selector selector;
    evaluation->cursor += strspn(evaluation->cursor, " \t");
    const char *fault = selector_scan(&evaluation->cursor, &selector);
    if (fault)
        return refuse(evaluation, fault);
    return evaluation->input->series ? evaluation->input->series(evaluation->input->context, &selector, use)
                                     : (double)NAN;
}

static double read_figure(struct evaluation *evaluation)
{
    char name[SELECTOR_BYTES];
    double value = NAN;
    const size_t length = figure_name_length(evaluation->cursor);
    snprintf(name, sizeof name, "%.*s", (int)length, evaluation->cursor);
    evaluation->cursor += length;
    return !evaluation->input->figure || evaluation->input->figure(evaluation->input->context, name, &value)
               ? value
               : refuse(evaluation, "has a %figure that is not known; define it above, with 'figure = NAME VALUE'");
}

static double read_number(struct evaluation *evaluation)
{
    char digits[32];
    double value;
    const size_t length = strspn(evaluation->cursor, "0123456789.e");
    snprintf(digits, sizeof digits, "%.*s", (int)length, evaluation->cursor);
    evaluation->cursor += length;
    return parse_real(digits, &value) ? value
                                      : refuse(evaluation, "has a number that cannot be read; write 1500 or 0.5");
}

static double read_comparison(struct evaluation *evaluation);

static double read_operand(struct evaluation *evaluation)
{
    static const char *const functions[] = {
        [USE_RATE] = "rate(", [USE_RISE] = "rise(", [USE_LEAST] = "least(", [USE_MOST] = "most(", [USE_SLOPE] = "slope("
    };
    double value = NAN;
    bool is_open = false;
    for (enum series_use use = 0; use < COUNT_OF(functions) && !is_open; use++) {
        is_open = skip(evaluation, functions[use]);
        value = is_open ? read_series(evaluation, use) : value;
    }
    if (!is_open && skip(evaluation, "(")) {
        is_open = true;
        value = ++evaluation->depth < DEPTH_LIMIT ? read_comparison(evaluation) : refuse(evaluation, "has too many (");
        evaluation->depth--;
    }
    if (is_open)
        return skip(evaluation, ")") ? value : refuse(evaluation, "has a ( without its )");
    if (skip(evaluation, "%"))
        return read_figure(evaluation);
    return isdigit((unsigned char)*evaluation->cursor) ? read_number(evaluation) : read_series(evaluation, USE_RATE);
}

static double read_product(struct evaluation *evaluation)
{
    for (double value = read_operand(evaluation);;) {
        const bool divides = skip(evaluation, "/");
        if (!divides && !skip(evaluation, "*"))
            return value;
        const double next = read_operand(evaluation);
        /* No failures among no requests are none, and not a missing figure. */
        value = !divides ? value * next : value == 0 && next == 0 ? 0 : value / next;
    }
}

static double read_sum(struct evaluation *evaluation)
{
    for (double value = read_product(evaluation);;)
        if (skip(evaluation, "+"))
            value += read_product(evaluation);
        else if (skip(evaluation, "-"))
            value -= read_product(evaluation);
        else
            return value;
}

static double read_choice(struct evaluation *evaluation)
{
    const unsigned before = evaluation->comparisons;
    double value = read_sum(evaluation);
    while (skip(evaluation, "or")) {
        const unsigned between = evaluation->comparisons;
        const double other = read_sum(evaluation);
        const bool is_logical = between > before && evaluation->comparisons > between;
        value = isnan(value) || (is_logical && value == 0) ? other : value;
    }
    return value;
}

static double read_comparison(struct evaluation *evaluation)
{
    const double left = read_choice(evaluation);
    const bool is_above = skip(evaluation, ">");
    if (!is_above && !skip(evaluation, "<"))
        return left;
    const bool or_equal = skip(evaluation, "=");
    const double right = read_choice(evaluation);
    evaluation->comparisons++;
    if (skip(evaluation, "<") || skip(evaluation, ">"))
        return refuse(evaluation, "has two comparisons; put each between ( and )");
    if (isnan(left) || isnan(right))
        return NAN;
    return (is_above ? left > right : left < right) || (or_equal && left == right);
}

const char *expression_evaluate(const char *text, const struct expression_input *input, double *value)
{
    struct evaluation evaluation = { .cursor = text, .input = input };
    *value = read_comparison(&evaluation);
    if (*evaluation.cursor)
        refuse(&evaluation, "has two values without one of + - * / < <= > >= or 'or' between them");
    *value = evaluation.fault ? (double)NAN : *value;
    return evaluation.fault;
}
