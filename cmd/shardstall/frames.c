#include "shardstall/frames.h"

#include "common/wrap.h"
#include "output/json.h"

#include <inttypes.h>

#define ADDRESS_BYTES 24
#define CONTINUED_INDENT 18

/* Leaves it empty where the log gave a name in place of an address. */
static void format_address(char address[ADDRESS_BYTES], const struct stacks *stacks, const struct location *location)
{
    const struct module_info *module = &stacks->modules.items[location->module];
    if (*module->build_id || module->kernel)
        snprintf(address, ADDRESS_BYTES, "0x%" PRIx64, location->offset);
}

static void print_frame(const struct style *style, const struct stacks *stacks, const struct simple_frame *frame,
                        bool with_address)
{
    const struct location *location = frame->location;
    const bool inlined = frame->source + 1 < stacks->frames.items + location->first_frame + location->frame_count;
    char address[ADDRESS_BYTES] = "";
    scoped_text struct text line = { 0 };
    format_address(address, stacks, location);
    text_add(&line, "    ");
    if (frame->source->line || (*address && (inlined || !location->unnamed)))
        text_add(&line, "%-11s ", with_address ? address : "");
    if (style->full_names)
        text_add(&line, "%s", frame->function);
    else
        add_fitted_chain(&line, frame->function, "", output_columns());
    if (frame->source->line)
        text_add(&line, " at %s:%u", frame->source->file, frame->source->line);
    text_add(&line, "%s", inlined && (*address || frame->source->line) ? " (inlined)" : "");
    if (style->full_names)
        print_line("%s", text_string(&line));
    else
        print_wrapped(0, CONTINUED_INDENT, text_string(&line));
}

void show_location(const struct style *style, const struct stacks *stacks, uint32_t index, json_t *frames)
{
    const struct location *location = &stacks->locations.items[index];
    const struct module_info *module = &stacks->modules.items[location->module];
    char address[ADDRESS_BYTES] = "";
    format_address(address, stacks, location);
    const bool is_marker = !*address;
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct source_frame *frame = &stacks->frames.items[location->first_frame + i];
        const bool inlined = i + 1 < location->frame_count;
        const char *owner = is_marker       ? NULL
                            : *module->path ? module->path
                            : after_prefix(frame->function, LIBRARY_MARK)
                                ? LIBRARY_MARK
                                : backtrace_decoder_path(style->decoder, module);
        if (frames) {
            json_array_append_new(frames,
                                  json_pack("{so so so so so sb}", "address", json_text(is_marker ? NULL : address),
                                            "module", json_text(owner), "function",
                                            json_text(location->unnamed && !inlined ? NULL : frame->function), "file",
                                            json_text(*frame->file ? frame->file : NULL), "line",
                                            json_from(frame->line, 1), "inlined", inlined));
            continue;
        }
        print_frame(style, stacks,
                    &(struct simple_frame){ .function = frame->function, .source = frame, .location = location }, !i);
    }
}

static void print_simple_frames(const struct style *style, const struct stacks *stacks, uint32_t stack)
{
    const struct simple_stack *simple = logged_stacks_simplify(style->logged, stack);
    const struct location *previous = NULL;
    for (size_t i = simple->frames.count; i-- > 0;) {
        const struct simple_frame *frame = &simple->frames.items[i];
        /* A heading has no location. */
        if (!frame->location || frame->role == FRAME_KERNEL)
            continue;
        print_frame(style, stacks, frame, frame->location != previous);
        previous = frame->location;
    }
}

void print_stack(const struct style *style, const struct stacks *stacks, uint32_t stack, bool simplifies)
{
    const struct stack *frames = stacks_get(stacks, stack);
    uint32_t kernel_depth = 0;
    bool has_kernel_names = false;
    bool has_names = false;
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);) {
        kernel_depth += walk.kernel && !walk_inlined(&walk);
        *(walk.kernel ? &has_kernel_names : &has_names) |= !walk.location->unnamed;
    }
    const bool is_raw = style->raw || style->full_names;
    const bool folds = kernel_depth && !has_kernel_names && !is_raw;
    simplifies = simplifies && has_names && !is_raw;
    if (folds)
        print_line("    [%u kernel frame%s; for their names, give that node's /proc/kallsyms to --kallsyms]",
                   kernel_depth, plural(kernel_depth));
    for (uint32_t i = folds ? kernel_depth : 0; i < (simplifies ? kernel_depth : frames->depth); i++)
        show_location(style, stacks, frames->locations[i], NULL);
    if (simplifies)
        print_simple_frames(style, stacks, stack);
}
