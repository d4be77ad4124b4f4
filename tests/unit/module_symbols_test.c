#include "support.h"

#include "symbol/module_symbols.h"

static int no_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base, const char *file_name,
                         const char *link_name, GElf_Word link_checksum, char **debug_file_name)
{
    return -1;
}

static void an_address_has_the_function_that_libdwfl_finds(void **state)
{
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = no_debug_file };
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_elf(session, "self", "/proc/self/exe", -1, 0, true);
    struct module_symbols symbols = { 0 };
    Dwarf_Addr high;
    unsigned found = 0;
    dwfl_report_end(session, NULL, NULL);
    dwfl_module_info(module, NULL, NULL, &high, NULL, NULL, NULL, NULL);
    assert_null(module_symbols_find(&symbols, 1));
    assert_true(module_symbols_read(&symbols, module));
    for (int round = 0; round < 3000; round++) {
        const uint64_t address = random_below(high + high / 8);
        const struct symbol *ours = module_symbols_find(&symbols, address);
        GElf_Off offset;
        GElf_Sym entry;
        if (dwfl_module_addrinfo(module, address, &offset, &entry, NULL, NULL, NULL) &&
            GELF_ST_TYPE(entry.st_info) == STT_FUNC && offset < entry.st_size) {
            assert_non_null(ours);
            assert_int_equal(ours->start, address - offset);
            found++;
        } else {
            assert_true(!ours || !ours->size);
        }
    }
    assert_true(found > 100);
    module_symbols_free(&symbols);
    dwfl_end(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(an_address_has_the_function_that_libdwfl_finds) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
