#include "ledger/callers.h"

#include "base/name.h"

void describe_kernel_cause(struct text *text, enum kernel_cause cause, const char *call)
{
    if (cause == CAUSE_CALL && call)
        text_add(text, "%s", call);
    else if (cause == CAUSE_LOCK)
        text_add(text, "lock contention%s%s", call ? " in " : "", call ? call : "");
    else
        text_add(text, "%s",
                 cause == CAUSE_FAULT       ? "page faults"
                 : cause == CAUSE_INTERRUPT ? "interrupts"
                                            : "other kernel code");
}

const char *describe_callers(struct ledger *ledger, uint32_t stack, bool with_leaf, unsigned limit)
{
    const struct stack_class *class = &ledger->classes[stack];
    scoped_text struct text line = { 0 };
    unsigned shown = 0;
    if (class->cause != CAUSE_NONE && class->cause != CAUSE_OTHER) {
        text_add(&line, "[");
        describe_kernel_cause(&line, class->cause, class->call);
        text_add(&line, "]");
    }
    bool reached_caller = class->cause == CAUSE_NONE || !class->caller;
    const char *previous = with_leaf ? NULL : class->function;
    uint32_t depth = 0;
    for (struct walk walk = walk_begin(&ledger->observation->stacks, stack); shown < limit && walk_next(&walk);
         depth++) {
        const char *function = walk.frame->function;
        reached_caller |= function == class->caller;
        if (shown && class->rule && depth > class->rule_depth)
            break;
        if (walk.kernel || !reached_caller || function == previous || frame_is_plumbing(&walk))
            continue;
        text_join(&line, " <- ", "%s", "");
        name_add_short(&line, function);
        previous = function;
        shown++;
    }
    return pool_string(&ledger->strings, text_string(&line));
}
