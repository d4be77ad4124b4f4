#include "shardstall/frames.h"

#include "base/name.h"
#include "output/json.h"

#include <inttypes.h>

void show_location(const struct style *style, const struct stacks *stacks, uint32_t index, json_t *frames)
{
    const struct location *location = &stacks->locations.items[index];
    const struct module_info *module = &stacks->modules.items[location->module];
    /* The log gave a name in place of an address. */
    const bool is_marker = !*module->build_id && !module->kernel;
    char address[24] = "";
    if (!is_marker)
        snprintf(address, sizeof address, "0x%" PRIx64, location->offset);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct source_frame *frame = &stacks->frames.items[location->first_frame + i];
        const bool inlined = i + 1 < location->frame_count;
        const char *owner = is_marker       ? NULL
                            : *module->path ? module->path
                            : after_prefix(frame->function, LIBRARY_MARK)
                                ? LIBRARY_MARK
                                : backtrace_decoder_path(style->decoder, module);
        scoped_text struct text name = { 0 };
        if (frames) {
            json_array_append_new(frames,
                                  json_pack("{so so so so so sb}", "address", json_text(is_marker ? NULL : address),
                                            "module", json_text(owner), "function",
                                            json_text(location->unnamed && !inlined ? NULL : frame->function), "file",
                                            json_text(*frame->file ? frame->file : NULL), "line",
                                            json_from(frame->line, 1), "inlined", inlined));
            continue;
        }
        if (!style->full_names)
            name_add_short(&name, frame->function);
        const char *function = style->full_names ? frame->function : text_string(&name);
        const char *mark = inlined ? " (inlined)" : "";
        if (frame->line)
            print_line("    %-11s %s at %s:%u%s", i ? "" : address, function, frame->file, frame->line, mark);
        else if (is_marker || (location->unnamed && !inlined))
            print_line("    %s", is_marker ? function : frame->function);
        else
            print_line("    %-11s %s%s", i ? "" : address, function, mark);
    }
}
