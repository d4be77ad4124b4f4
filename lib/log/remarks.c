#include "log/remarks.h"

#include <inttypes.h>

#define BUILD_IDS_SHOWN 3

static const char *is_or_are(uint64_t count)
{
    return count == 1 ? " is" : "s are";
}

void list_remarks(struct stall_log *log, const struct trace_groups *groups, string_array *remarks)
{
    struct pool *strings = &log->stacks.strings;
    const struct log_reader *reader = &log->reader;
    scoped_text struct text ids = { 0 };
    for (size_t i = 0; i < groups->lacking_build_ids.count && i <= BUILD_IDS_SHOWN; i++)
        text_join(&ids, ", ", "%s", i < BUILD_IDS_SHOWN ? groups->lacking_build_ids.items[i] : "...");
    const char *const lines[] = {
        !reader->unread ? NULL
                        : pool_format(strings, "%" PRIu64 " line%s like a report, but not understood; the first is: %s",
                                      reader->unread, is_or_are(reader->unread), reader->first_unread),
        log->binary_files
            ? "binary data among the text was passed over; unpack archives, and give each compressed file by itself"
            : NULL,
        log->assembler.guessed_order
            ? "a log whose times do not show its order looks newest first, and was read in the reverse order"
            : NULL,
        log->assembler.doubted_order
            ? "a log whose times do not show its order may be newest first, which would count a stall twice; if "
              "so, reverse its order with tac"
            : NULL,
        !log->undated ? NULL
                      : pool_format(strings,
                                    "%" PRIu64 " report%s without a date, and counted in spite of --from and --to; "
                                    "get the log with time stamps",
                                    log->undated, is_or_are(log->undated)),
        !groups->lacking_build
            ? NULL
            : pool_format(strings, "%" PRIu64 " trace%s from build ID %s, and left unnamed; add -e for that build",
                          groups->lacking_build, is_or_are(groups->lacking_build), text_string(&ids)),
        !groups->misfits
            ? NULL
            : pool_format(strings,
                          "%" PRIu64
                          " trace%s left unnamed, with no build ID and with callers that do not fit the binary, or "
                          "cannot be checked in a debug file; give -e the executable that wrote the log",
                          groups->misfits, is_or_are(groups->misfits)),
        groups->of_other_boot ? OTHER_BOOT_REMARK : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (lines[i])
            (void)array_add(remarks, lines[i]);
}
