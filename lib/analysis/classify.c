#include "analysis/classify.h"

#include "base/name.h"

#include "analysis/kernel_frames.h"
#include "base/text.h"

/* What one function's name says. Matching patterns is slow, so it is done once for each name. */
struct meaning {
    const struct frame_rule *rule;
    enum kernel_frame kind;
    const char *call, *jumped_call;
};

struct classifier {
    const struct stacks *stacks;
    const struct runtime *runtime;
    enum purpose unmatched;
    ARRAY(struct meaning) meanings;
    struct map meaning_by_name;
};

const char *state_name(enum state state)
{
    static const char *const names[STATE_COUNT] = {
        [STATE_WORK] = "work",       [STATE_KERNEL] = "kernel",     [STATE_POLLING] = "polling",
        [STATE_UNKNOWN] = "unknown", [STATE_WAITING] = "waiting",   [STATE_THROTTLED] = "throttled",
        [STATE_BLOCKED] = "blocked", [STATE_SLEEPING] = "sleeping",
    };
    return names[state];
}

const char *kernel_cause_name(enum kernel_cause cause)
{
    static const char *const names[] = {
        [CAUSE_NONE] = "none",   [CAUSE_OTHER] = "other",         [CAUSE_CALL] = "call",
        [CAUSE_FAULT] = "fault", [CAUSE_INTERRUPT] = "interrupt", [CAUSE_LOCK] = "lock"
    };
    return names[cause];
}

static struct meaning meaning_of(struct classifier *classifier, const struct walk *walk)
{
    const char *function = walk->frame->function;
    const uint64_t key = (uint64_t)(uintptr_t)function * 2 + walk->kernel;
    const uint32_t index = map_get(&classifier->meaning_by_name, key);
    if (index < classifier->meanings.count)
        return classifier->meanings.items[index];
    const struct meaning meaning = { .rule = runtime_match_frame(classifier->runtime, function),
                                     .kind = walk->kernel ? kernel_frame_kind(function) : KERNEL_PLAIN,
                                     .call = walk->kernel ? kernel_frame_call(function) : NULL,
                                     .jumped_call = walk->kernel ? kernel_frame_jumped_call(function) : NULL };
    if (array_add(&classifier->meanings, meaning))
        map_put(&classifier->meaning_by_name, key, classifier->meanings.count - 1);
    return meaning;
}

bool frame_is_plumbing(const struct walk *walk)
{
    const char *function = walk->frame->function;
    if (walk_inlined(walk))
        return after_prefix(function, "std::") || after_prefix(function, "core::") || after_prefix(function, "__");
    return walk->next_location > 1 &&
           (after_prefix(function, "std::__invoke") || after_prefix(function, "std::_Function_handler"));
}

/* Whether a user frame only passes a call on to the kernel. */
static bool is_wrapper(const struct walk *walk, const char *call)
{
    const char *function = walk->frame->function;
    if (is_c_library(walk->stacks->modules.items[walk->location->module].path))
        return true;
    /* A static C library, or an input without modules. */
    return call && (equal(function, "syscall") || equal(function, call) || after_prefix(function, "__"));
}

static enum kernel_cause cause_of(enum kernel_frame kind)
{
    return kind == KERNEL_FAULT            ? CAUSE_FAULT
           : kind == KERNEL_INTERRUPT      ? CAUSE_INTERRUPT
           : kind == KERNEL_CONTENDED_LOCK ? CAUSE_LOCK
                                           : CAUSE_NONE;
}

enum state state_for(enum purpose purpose, enum kernel_cause cause)
{
    if (cause >= CAUSE_FAULT)
        return STATE_KERNEL;
    switch (purpose) {
    case PURPOSE_WORK:
        return cause == CAUSE_NONE ? STATE_WORK : STATE_KERNEL;
    case PURPOSE_POLLING:
        return STATE_POLLING;
    default:
        return STATE_UNKNOWN;
    }
}

static struct stack_class classify(struct classifier *classifier, uint32_t stack)
{
    struct stack_class class = { .truncated = stacks_get(classifier->stacks, stack)->truncated };
    bool in_kernel = false;
    bool in_call = false;
    bool of_child = false;
    const char *jumped_call = NULL;
    uint32_t depth = 0;
    for (struct walk walk = walk_begin(classifier->stacks, stack); walk_next(&walk); depth++) {
        const struct meaning meaning = meaning_of(classifier, &walk);
        in_kernel |= walk.kernel;
        of_child = equal(walk.frame->function, CHILD_FRAME);
        class.softirq |= meaning.kind == KERNEL_SOFTIRQ;
        if (!class.function && meaning.kind != KERNEL_UNLOCK && !frame_is_plumbing(&walk)) {
            class.function = walk.frame->function;
            class.unnamed = walk.location->unnamed;
            class.module = &classifier->stacks->modules.items[walk.location->module];
        }
        if (!class.rule && meaning.rule) {
            class.rule = meaning.rule;
            class.rule_depth = depth;
        }
        /* A lock contended within an interrupt is still the interrupt's doing. */
        if (class.cause == CAUSE_NONE || meaning.kind == KERNEL_INTERRUPT)
            class.cause = cause_of(meaning.kind);
        if (meaning.call || (meaning.kind == KERNEL_CALL_ENTRY && !class.call))
            class.call = meaning.call ? meaning.call : jumped_call;
        in_call |= class.call || meaning.kind == KERNEL_CALL_ENTRY;
        jumped_call = meaning.jumped_call;
        if (!class.caller && !walk.kernel && !is_wrapper(&walk, class.call))
            class.caller = walk.frame->function;
    }
    /* A send runs its own softirq on the way out, which is the call's. Under an empty poll it is someone else's. */
    if (class.cause == CAUSE_NONE && class.softirq &&
        (!in_call || (class.rule && class.rule->purpose == PURPOSE_POLLING)))
        class.cause = CAUSE_INTERRUPT;
    if (class.cause == CAUSE_NONE && in_kernel)
        class.cause = class.call ? CAUSE_CALL : CAUSE_OTHER;
    if (!class.function) {
        class.function = "[unknown]";
        class.unnamed = true;
    }
    if (of_child)
        class.rule = NULL;
    const enum purpose fallback = of_child                        ? PURPOSE_WORK
                                  : !depth && classifier->runtime ? PURPOSE_UNKNOWN
                                                                  : classifier->unmatched;
    class.state = state_for(class.rule ? class.rule->purpose : fallback, class.cause);
    return class;
}

struct stack_class *classify_stacks(const struct stacks *stacks, const struct runtime *runtime)
{
    const bool polls =
        runtime_knows_polling(runtime) && !runtime->unmatched_is_work && !runtime_polls(runtime, POLLING_NEVER);
    struct classifier classifier = { .stacks = stacks,
                                     .runtime = runtime,
                                     .unmatched = polls ? PURPOSE_UNKNOWN : PURPOSE_WORK };
    struct stack_class *classes = calloc(stacks_count(stacks) + 1, sizeof *classes);
    for (uint32_t i = 0; classes && i < stacks_count(stacks); i++)
        classes[i] = classify(&classifier, i);
    array_free(&classifier.meanings);
    map_free(&classifier.meaning_by_name);
    return classes;
}

struct stack_class *classes_without_polling(const struct stack_class *classes, size_t count)
{
    struct stack_class *copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = classes[i];
        copy[i].state = state_for(PURPOSE_WORK, copy[i].cause);
    }
    return copy;
}
