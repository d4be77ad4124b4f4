#include "symbol/demangle.h"

#include "base/name.h"
#include "base/number.h"
#include "base/scoped.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Without its own limit of about 1,024 bytes, which templates pass, libiberty takes stack in proportion to the name. */
#define SYMBOL_LIMIT_BYTES 16384

/* Back references let a short symbol stand for a vast name. */
#define NAME_LIMIT_BYTES 65536
#define METHOD_LIMIT_BYTES 100
#define OUTLINE_TRIES 32

static void collect(const char *piece, size_t length, void *context)
{
    struct text *text = context;
    if (text->length + length <= NAME_LIMIT_BYTES)
        text_add_bytes(text, piece, length);
}

static bool try_demangle(struct text *plain, const char *symbol)
{
    /* Rust's older scheme is also valid C++, so it goes first. Its names end in a hash of 17 letters. */
    if ((after_prefix(symbol, "_R") || strstr(symbol, "17h")) && rust_demangle_callback(symbol, 0, collect, plain))
        return true;
    text_cut(plain, 0);
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect, plain);
}

/* The method at the very end of a symbol, as in "...E15run_and_disposeEv". */
static void add_last_method(struct text *plain, const char *symbol, size_t length)
{
    if (length < 2 || strncmp(symbol + length - 2, "Ev", 2) != 0)
        return;
    const char *end = symbol + length - 2;
    for (const char *next = end - 1; next > symbol && end - next < METHOD_LIMIT_BYTES; next--) {
        const char *method = next + 1;
        uint64_t own;
        if (*next == 'E' && scan_decimal(&method, &own) && method + own == end && own) {
            text_add(plain, "::%.*s", (int)own, method);
            return;
        }
    }
}

/* libiberty does not know the constraints that clang mangles into template arguments. The name up to those
 * arguments is a symbol too, and enough for the rules. */
static bool demangle_outline(struct text *plain, const char *symbol)
{
    const size_t local = strspn(symbol + 2, "Z");
    const size_t length = strcspn(symbol, ".");
    const bool nested = symbol[2 + local] == 'N';
    scoped_text struct text head = { 0 };
    scoped_text struct text attempt = { 0 };
    unsigned tries = 0;
    text_cut(plain, 0);
    for (size_t end = 3 + local; end < length && tries < OUTLINE_TRIES && (nested || !plain->length); end++) {
        if (symbol[end] != 'I')
            continue;
        tries++;
        text_cut(&head, 0);
        text_cut(&attempt, 0);
        text_add(&head, "_Z%.*s%s", (int)(end - 2 - local), symbol + 2 + local, nested ? "E" : "");
        /* Past the name's end, the rest would be ignored and the same name given again. */
        if (try_demangle(&attempt, text_string(&head)) && attempt.length > plain->length &&
            !ends_with(attempt.data, ">")) {
            text_cut(plain, 0);
            text_add(plain, "%s", attempt.data);
        }
    }
    if (!plain->length)
        return false;
    text_add(plain, "<...>%s", local ? "::{lambda}" : "");
    if (!local)
        add_last_method(plain, symbol, length);
    return true;
}

void demangle(struct text *name, const char *symbol)
{
    const bool mangled = after_prefix(symbol, "_Z") || after_prefix(symbol, "_R");
    scoped_free char *unversioned =
        mangled && strlen(symbol) <= SYMBOL_LIMIT_BYTES ? strndup(symbol, strcspn(symbol, "@")) : NULL;
    scoped_text struct text plain = { 0 };
    if (!unversioned || (!try_demangle(&plain, unversioned) &&
                         !(after_prefix(symbol, "_Z") && demangle_outline(&plain, unversioned)))) {
        name_add_normalized(name, symbol);
        return;
    }
    text_add(name, "%s%s", text_string(&plain), name_is_coroutine(symbol) ? COROUTINE_MARK : "");
}
