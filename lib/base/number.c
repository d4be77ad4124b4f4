#include "base/number.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    const int lower = character | 0x20;
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : 16;
}

static bool scan(const char **cursor, unsigned base, uint64_t *value)
{
    const char *next = *cursor;
    while (*next == ' ' || *next == '\t')
        next++;
    if (digit_value(*next) >= base)
        return false;
    uint64_t sum = 0;
    for (unsigned digit; (digit = digit_value(*next)) < base; next++)
        if (__builtin_mul_overflow(sum, base, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return false;
    *cursor = next;
    *value = sum;
    return true;
}

bool scan_decimal(const char **cursor, uint64_t *value)
{
    return scan(cursor, 10, value);
}

bool scan_hex(const char **cursor, uint64_t *value)
{
    return scan(cursor, 16, value);
}

void skip_words(const char **cursor, unsigned count)
{
    while (count--) {
        *cursor += strspn(*cursor, " \t");
        *cursor += strcspn(*cursor, " \t\n");
    }
}

bool parse_decimal(const char *string, uint64_t *value)
{
    return scan_decimal(&string, value) && !*string;
}

bool parse_id(const char *string, int32_t *id)
{
    uint64_t value;
    if (!parse_decimal(string, &value) || value > INT32_MAX)
        return false;
    *id = (int32_t)value;
    return true;
}

bool parse_real(const char *string, double *value)
{
    /* glibc hands out its built-in C locale without allocating. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    *value = strtod_l(string, &end, plain);
    freelocale(plain);
    return end != string && !*end;
}

bool parse_size(const char *string, uint64_t *bytes)
{
    static const char units[] = "kmgt";
    char digits[32];
    double size;
    string += strspn(string, " ");
    const size_t length = strspn(string, "0123456789.");
    snprintf(digits, sizeof digits, "%.*s", (int)least_of(length, sizeof digits), string);
    if (length >= sizeof digits || !parse_real(digits, &size))
        return false;
    string += length + strspn(string + length, " ");
    const char *unit = *string ? strchr(units, *string | 0x20) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        string += 1 + ((string[1] | 0x20) == 'i');
    }
    string += (*string | 0x20) == 'b';
    *bytes = size < 0x1p62 ? (uint64_t)size : 0;
    return *bytes && !*string;
}
