#include "symbol/demangle.h"

#include "base/name.h"
#include "base/scoped.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Without its own limit of about 1,024 bytes, which templates pass, libiberty takes stack in proportion to the name. */
#define SYMBOL_LIMIT_BYTES 16384

/* Back references let a short symbol stand for a vast name. */
#define NAME_LIMIT_BYTES 65536

static void collect(const char *piece, size_t length, void *context)
{
    struct text *text = context;
    if (text->length + length <= NAME_LIMIT_BYTES)
        text_add_bytes(text, piece, length);
}

static bool try_demangle(struct text *plain, const char *symbol)
{
    /* Rust's older scheme is also valid C++, so it goes first. */
    if (rust_demangle_callback(symbol, 0, collect, plain))
        return true;
    text_cut(plain, 0);
    return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, collect, plain);
}

void demangle(struct text *name, const char *symbol)
{
    const bool mangled = after_prefix(symbol, "_Z") || after_prefix(symbol, "_R");
    scoped_free char *unversioned =
        mangled && strlen(symbol) <= SYMBOL_LIMIT_BYTES ? strndup(symbol, strcspn(symbol, "@")) : NULL;
    scoped_text struct text plain = { 0 };
    if (!unversioned || !try_demangle(&plain, unversioned)) {
        name_add_normalized(name, symbol);
        return;
    }
    text_add(name, "%s%s", text_string(&plain), name_is_coroutine(symbol) ? COROUTINE_MARK : "");
}
