/* The arithmetic and the patterns of descriptions. */
#include "support.h"

#include "runtime/expression.h"

#include <fnmatch.h>

/* Only "two" is there. */
static double read_series(void *context, const struct selector *selector, enum series_use use)
{
    return !equal(selector->name, "two") ? NAN : use == USE_RISE ? 20 : 2;
}

static const char *evaluate(const char *text, double *value)
{
    return expression_evaluate(text, &(struct expression_input){ .series = read_series }, value);
}

static void expressions_mean_what_the_manual_says(void **state)
{
    const struct {
        const char *text;
        double value;
    } cases[] = {
        { "1 + two * 3", 7 },
        { "(1 + two) * 3", 9 },
        { "10 - two - 3", 5 },
        { "rise(two) / rate(two)", 10 },
        { "0 / 0", 0 },
        { "two >= 2", 1 },
        { "two > 2", 0 },
        { "gone or two", 2 },
        { "two or 5", 2 },
        { "gone + 1", NAN },
        { "gone or 0 * two", 0 },
        { "gone or 0 * gone", NAN },
        { "(1 > 2) or (2 > 1)", 1 },
        { "gone > 1", NAN },
        { "two{a=b|c*,d!=e}", 2 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double value;
        assert_null(evaluate(cases[i].text, &value));
        if (isnan(cases[i].value))
            assert_true(isnan(value));
        else
            assert_near(value, cases[i].value, 0);
    }
    static const char *const invalid[] = { "", "1 +", "(1", "1)", "two two", "mean(two)", "two{a", "two{a}", "1 or" };
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_non_null(evaluate(invalid[i], &(double){ 0 }));
}

/* Writes a sum of products, with no more parentheses than it needs, and returns its value. */
static double write_sum(struct text *text, int depth)
{
    double sum = 0;
    for (uint64_t term = 0, terms = 1 + random_below(3); term < terms; term++) {
        const bool subtracts = term && random_below(2);
        double product = 1;
        text_add(text, "%s", !term ? "" : subtracts ? " - " : "+");
        for (uint64_t factor = 0, factors = 1 + random_below(2); factor < factors; factor++) {
            const uint64_t digit = random_below(10);
            text_add(text, "%s", factor ? " * " : "");
            if (depth && digit < 3) {
                text_add(text, "(");
                product *= write_sum(text, depth - 1);
                text_add(text, ")");
            } else {
                text_add(text, "%d", (int)digit);
                product *= (double)digit;
            }
        }
        sum += subtracts ? -product : product;
    }
    return sum;
}

static void any_arithmetic_has_the_value_that_c_gives_it(void **state)
{
    for (int round = 0; round < 2000; round++) {
        scoped_text struct text text = { 0 };
        const double expected = write_sum(&text, 3);
        double value;
        assert_null(evaluate(text_string(&text), &value));
        assert_near(value, expected, 0);
    }
}

static void any_pattern_matches_as_fnmatch_does(void **state)
{
    for (int round = 0; round < 50000; round++) {
        char pattern[9] = "";
        char name[9] = "";
        for (uint64_t i = random_below(sizeof pattern); i-- > 0;)
            pattern[i] = "ab*"[random_below(3)];
        for (uint64_t i = random_below(sizeof name); i-- > 0;)
            name[i] = "ab"[random_below(2)];
        assert_int_equal(pattern_matches(pattern, name), fnmatch(pattern, name, 0) == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_mean_what_the_manual_says),
        cmocka_unit_test(any_arithmetic_has_the_value_that_c_gives_it),
        cmocka_unit_test(any_pattern_matches_as_fnmatch_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
