#include "runtime/frame_name.h"

#include "base/name.h"

#define ANY_ARGUMENTS "<*>"

static size_t trigram_at(const char *next)
{
    const uint8_t *bytes = (const uint8_t *)next;
    return (bytes[0] * 961U + bytes[1] * 31U + bytes[2]) % (TRIGRAM_WORDS * 64);
}

static void set_form(struct name_form *form, const char *string)
{
    form->string = string;
    for (size_t i = 0, length = strlen(string); i + 3 <= length; i++) {
        const size_t trigram = trigram_at(string + i);
        form->trigrams[trigram / 64] |= UINT64_C(1) << trigram % 64;
    }
}

/* A quick test that nearly all patterns fail. It looks no further than the first template arguments. */
static bool may_match(const struct name_form *form, const char *pattern)
{
    if (*pattern != '*' && *pattern != '<' && *pattern != *form->string)
        return false;
    size_t letters = 0;
    for (const char *next = pattern; *next && *next != '<'; next++) {
        letters = *next == '*' ? 0 : letters + 1;
        if (letters < 3)
            continue;
        const size_t trigram = trigram_at(next - 2);
        if (!(form->trigrams[trigram / 64] >> trigram % 64 & 1))
            return false;
    }
    return true;
}

struct frame_name frame_name_of(const char *function)
{
    struct frame_name name = { 0 };
    name_add_qualified(&name.storage, function);
    set_form(&name.qualified, text_string(&name.storage));
    name.has_two_forms = !equal(function, name.qualified.string);
    if (name.has_two_forms)
        set_form(&name.whole, function);
    return name;
}

void frame_name_free(struct frame_name *name)
{
    text_free(&name->storage);
}

bool frame_name_matches(const struct frame_name *name, const char *pattern)
{
    return (name->has_two_forms && may_match(&name->whole, pattern) && pattern_matches(pattern, name->whole.string)) ||
           frame_name_matches_qualified(name, pattern);
}

bool frame_name_matches_qualified(const struct frame_name *name, const char *pattern)
{
    const char *qualified = name->qualified.string;
    if (!may_match(&name->qualified, pattern))
        return false;
    char *bare = strdupa(pattern);
    for (char *next = bare; (next = strstr(next, ANY_ARGUMENTS));)
        memmove(next, next + strlen(ANY_ARGUMENTS), strlen(next) - strlen(ANY_ARGUMENTS) + 1);
    return pattern_matches(bare, qualified) || (!name->has_two_forms && pattern_matches(pattern, qualified));
}
