#include "analysis/callers.h"

#include "base/name.h"

/* Such as "read", "page faults" or "lock contention in membarrier". `call` may be NULL. */
static void describe_kernel_cause(struct text *text, enum kernel_cause cause, const char *call)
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

/* Goes on from `first`, or from the leaf when that is NULL, and leaves out a first frame that is `previous`. */
static const char *add_frames(struct ledger *ledger, uint32_t stack, struct text *line, const char *first,
                              const char *previous, unsigned limit)
{
    const struct stack_class *class = &ledger->classes[stack];
    unsigned shown = 0;
    uint32_t depth = 0;
    for (struct walk walk = walk_begin(&ledger->trace->stacks, stack); shown < limit && walk_next(&walk); depth++) {
        const char *function = walk.frame->function;
        if (function == first)
            first = NULL;
        if (shown && class->rule && depth > class->task_depth)
            break;
        if (walk.kernel || first || function == previous || frame_is_plumbing(&walk))
            continue;
        text_join(line, " <- ", "%s", "");
        name_add_short(line, function);
        previous = function;
        shown++;
    }
    return pool_string(&ledger->strings, text_string(line));
}

const char *describe_from(struct ledger *ledger, uint32_t stack, const char *function, unsigned limit)
{
    scoped_text struct text line = { 0 };
    return add_frames(ledger, stack, &line, function, NULL, limit);
}

const char *describe_from_caller(struct ledger *ledger, uint32_t stack, unsigned limit)
{
    return describe_from(ledger, stack, ledger->classes[stack].caller, limit);
}

const char *describe_callers(struct ledger *ledger, uint32_t stack, bool with_leaf, unsigned limit)
{
    const struct stack_class *class = &ledger->classes[stack];
    scoped_text struct text line = { 0 };
    if (class->cause != CAUSE_NONE && class->cause != CAUSE_OTHER) {
        text_add(&line, "[");
        describe_kernel_cause(&line, class->cause, class->call);
        text_add(&line, "]");
    }
    return add_frames(ledger, stack, &line, class->cause == CAUSE_NONE ? NULL : class->caller,
                      with_leaf ? NULL : class->function, limit);
}

void describe_kernel_share(struct text *text, const struct kernel_share *share)
{
    describe_kernel_cause(text, share->cause, share->call);
    if (share->file)
        text_add(text, " on %s", share->file);
    if (share->caller) {
        text_add(text, share->call ? ", called by " : ", under ");
        name_add_short(text, share->caller);
    }
}

void describe_block(struct text *text, const struct block *block)
{
    text_add(text, "%s", block->call);
    if (block->file)
        text_add(text, " on %s", block->file);
    if (block->stack)
        text_add(text, ", called by %s", block->stack);
}
