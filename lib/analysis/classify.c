#include "analysis/classify.h"

#include "analysis/kernel_frames.h"
#include "base/name.h"
#include "base/text.h"

/* What one function's name says. Matching patterns is slow, so it is done once for each name. */
struct meaning {
    const struct frame_rule *rule;
    enum kernel_frame kind;
    enum overhead overhead;
    const char *call, *jumped_call;
    uint16_t activity, fallback_activity;
    uint64_t marks;
    bool is_library; /* the runtime's, or the language's */
    bool starts_thread;
};

/* A `frame` or a `fallback` of an activity or a finding. */
struct section_frame {
    const char *pattern;
    uint16_t activity; /* or NO_ACTIVITY */
    bool is_fallback;
    uint64_t mark;
};

struct classifier {
    const struct stacks *stacks;
    const struct runtime *runtime;
    enum purpose unmatched;
    ARRAY(struct section_frame) section_frames;
    ARRAY(struct meaning) meanings;
    struct map meaning_by_name;
    ARRAY(struct stack_class) classes;
    /* What those were worked out from. */
    index_array first_frames; /* by location; NO_INDEX without any */
    const struct module_info *modules;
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

static bool is_library(const struct runtime *runtime, const char *qualified)
{
    return pattern_list_matches("std::*, core::*, __*, operator *, operator, [*", qualified) ||
           (runtime && matches_any(&runtime->library_frames, qualified));
}

static bool starts_thread(const char *function)
{
    return pattern_list_matches("main, start_thread, _start, __libc_start_main, clone, clone3, __clone, __clone3",
                                function);
}

uint64_t mark_of(const struct runtime *runtime, const struct section *finding)
{
    uint64_t mark = 1;
    runtime_each_section (section, runtime, SECTION_FINDING)
        if (section_value(section, "frame")) {
            if (section == finding)
                return mark;
            mark <<= 1;
        }
    return 0;
}

static bool list_section_frames(struct classifier *classifier, const struct runtime *runtime)
{
    array_each (section, &runtime->sections)
        array_each (entry, &section->entries) {
            const bool is_activity = section->kind == SECTION_ACTIVITY;
            const bool is_fallback = equal(entry->key, "fallback");
            if (!is_fallback && !equal(entry->key, "frame"))
                continue;
            const struct section_frame frame = {
                .pattern = entry->value,
                .activity = is_activity ? (uint16_t)(section - runtime->sections.items) : NO_ACTIVITY,
                .is_fallback = is_fallback,
                .mark = is_activity ? 0 : mark_of(runtime, section),
            };
            if (!array_add(&classifier->section_frames, frame))
                return false;
        }
    return true;
}

static void match_sections(const struct classifier *classifier, const struct frame_name *name, struct meaning *meaning)
{
    meaning->activity = meaning->fallback_activity = NO_ACTIVITY;
    array_each (frame, &classifier->section_frames) {
        if (!frame_name_matches(name, frame->pattern))
            continue;
        uint16_t *activity = frame->is_fallback ? &meaning->fallback_activity : &meaning->activity;
        *activity = *activity == NO_ACTIVITY ? frame->activity : *activity;
        meaning->marks |= frame->mark;
    }
}

static struct meaning meaning_of(struct classifier *classifier, const struct walk *walk)
{
    const char *function = walk->frame->function;
    const uint64_t key = (uint64_t)(uintptr_t)function * 2 + walk->kernel;
    const uint32_t index = map_get(&classifier->meaning_by_name, key);
    if (index < classifier->meanings.count)
        return classifier->meanings.items[index];
    scoped(frame_name_free) struct frame_name name = frame_name_of(function);
    struct meaning meaning = { .rule = runtime_match_name(classifier->runtime, &name),
                               .is_library = !walk->kernel && is_library(classifier->runtime, name.qualified.string),
                               .starts_thread = starts_thread(function),
                               .overhead =
                                   walk->kernel ? OVERHEAD_NONE : runtime_match_overhead(classifier->runtime, &name),
                               .kind = walk->kernel ? kernel_frame_kind(function) : KERNEL_PLAIN,
                               .call = walk->kernel ? kernel_frame_call(function) : NULL,
                               .jumped_call = walk->kernel ? kernel_frame_jumped_call(function) : NULL };
    match_sections(classifier, &name, &meaning);
    if (array_add(&classifier->meanings, meaning))
        map_put(&classifier->meaning_by_name, key, classifier->meanings.count - 1);
    return meaning;
}

bool stack_has_function(const struct stacks *stacks, uint32_t stack, const char *function)
{
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);)
        if (walk.frame->function == function)
            return true;
    return false;
}

bool frame_is_plumbing(const struct walk *walk)
{
    const char *function = walk->frame->function;
    if (walk_inlined(walk))
        return after_prefix(function, "std::") || after_prefix(function, "core::") || after_prefix(function, "__");
    return walk->next_location > 1 &&
           (after_prefix(function, "std::__invoke") || after_prefix(function, "std::_Function_handler"));
}

bool frame_is_programs(const struct walk *walk)
{
    const char *function = walk->frame->function;
    return !walk->kernel && !walk_inlined(walk) &&
           !is_c_library(walk->stacks->modules.items[walk->location->module].path) && !equal(function, "[plt]") &&
           !after_prefix(function, "__") && !after_prefix(function, "std::") && !equal(function, "clock_gettime") &&
           !equal(function, "syscall");
}

/* Whether a user frame only passes a call on to the kernel. */
static bool is_wrapper(const struct walk *walk, const char *call)
{
    const char *function = walk->frame->function;
    if (is_c_library(walk->stacks->modules.items[walk->location->module].path))
        return true;
    /* A static C library, or an input without modules. */
    return after_prefix(function, "__mem") || after_prefix(function, "__str") ||
           (call && (equal(function, "syscall") || equal(function, call) || after_prefix(function, "__")));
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

/* What a stack's frames say together. */
struct clues {
    const struct frame_rule *fallback;
    uint32_t depth, fallback_depth;
    uint16_t fallback_activity;
    const char *jumped_call;
    const char *own_caller; /* the program's */
    bool in_kernel, in_call, of_child;
    bool in_loop, starts_thread;
    bool has_own_name, has_task;
    bool left_overhead; /* a function of the program's has been passed */
};

static void note_rule(struct stack_class *class, struct clues *clues, const struct frame_rule *rule)
{
    if (rule->is_fallback && !clues->fallback) {
        clues->fallback = rule;
        clues->fallback_depth = clues->depth;
    } else if (!rule->is_fallback && !class->rule) {
        class->rule = rule;
        class->rule_depth = clues->depth;
    }
    clues->in_loop |= !rule->is_fallback && rule->purpose == PURPOSE_POLLING;
}

/* Work is shown from beneath the loop that ran it. Polling is shown with the loop, if that is the runtime's. */
static void note_loop(struct stack_class *class, const struct clues *clues, const struct meaning *meaning)
{
    if (class->rule->purpose != PURPOSE_POLLING)
        class->loop_height = class->loop_height ? class->loop_height : clues->depth;
    else if (meaning->is_library)
        class->loop_height = clues->depth + 1;
}

/* The outermost overhead counts, such as a throw that allocates. The runtime's may call the program, and that is work
 * again; but reclaim and metrics do all their work in that way, and what a throw calls is the unwinder. */
static void note_overhead(struct stack_class *class, struct clues *clues, const struct walk *walk,
                          const struct meaning *meaning)
{
    if (!clues->depth && walk->location->spins) {
        class->overhead = OVERHEAD_LOCK;
        class->spins = true;
    }
    if (meaning->overhead) {
        if (!clues->left_overhead || meaning->overhead == OVERHEAD_RECLAIM || meaning->overhead == OVERHEAD_METRICS ||
            meaning->overhead == OVERHEAD_EXCEPTIONS) {
            /* Reclaim is what makes an allocation slow, and not the other way round. */
            class->overhead = class->overhead == OVERHEAD_RECLAIM ? OVERHEAD_RECLAIM : meaning->overhead;
            class->overhead_caller = NULL;
        }
    } else if (!walk->kernel && !meaning->is_library && !meaning->starts_thread && !clues->in_loop &&
               !is_wrapper(walk, class->call)) {
        clues->left_overhead = true;
        if (class->overhead && !class->overhead_caller)
            class->overhead_caller = walk->frame->function;
    }
}

static void note_frame(struct stack_class *class, struct clues *clues, const struct walk *walk,
                       const struct meaning *meaning)
{
    const char *function = walk->frame->function;
    clues->in_kernel |= walk->kernel;
    clues->of_child = equal(function, CHILD_FRAME);
    clues->starts_thread |= meaning->starts_thread;
    class->marks |= meaning->marks;
    /* Of several activities, the first in the description counts. */
    class->activity = meaning->activity < class->activity ? meaning->activity : class->activity;
    if (meaning->fallback_activity < clues->fallback_activity)
        clues->fallback_activity = meaning->fallback_activity;
    class->softirq |= meaning->kind == KERNEL_SOFTIRQ;
    class->receives |= meaning->kind == KERNEL_RECEIVE;
    if (!class->function && meaning->kind != KERNEL_UNLOCK && !frame_is_plumbing(walk)) {
        class->function = function;
        class->unnamed = walk->location->unnamed;
        class->module = &walk->stacks->modules.items[walk->location->module];
    }
    if (meaning->rule)
        note_rule(class, clues, meaning->rule);
    if (meaning->rule && !meaning->rule->is_fallback && meaning->rule->purpose == PURPOSE_POLLING)
        note_loop(class, clues, meaning);
    /* A lock contended within an interrupt is still the interrupt's doing. */
    if (class->cause == CAUSE_NONE || meaning->kind == KERNEL_INTERRUPT)
        class->cause = cause_of(meaning->kind);
    if (meaning->call || (meaning->kind == KERNEL_CALL_ENTRY && !class->call))
        class->call = meaning->call ? meaning->call : clues->jumped_call;
    clues->in_call |= class->call || meaning->kind == KERNEL_CALL_ENTRY;
    clues->jumped_call = meaning->jumped_call;
    note_overhead(class, clues, walk, meaning);
    /* These are their caller's doing, with all that they call. */
    if (meaning->overhead == OVERHEAD_EXCEPTIONS)
        class->caller = clues->own_caller = NULL;
    if (walk->kernel || is_wrapper(walk, class->call) || meaning->overhead == OVERHEAD_EXCEPTIONS ||
        meaning->overhead == OVERHEAD_ALLOCATOR)
        return;
    class->caller = class->caller ? class->caller : function;
    if (!clues->own_caller && !meaning->is_library && !clues->in_loop && !clues->starts_thread)
        clues->own_caller = function;
    if (meaning->rule && !meaning->rule->is_fallback && !clues->has_task) {
        class->task_depth = clues->depth;
        clues->has_task = clues->own_caller || clues->in_loop;
    }
    clues->has_own_name |= !meaning->is_library && !walk->location->unnamed;
}

/* Of a stack that matches no rule. The loop runs the runtime's code alone, so one that has lost its root in the
 * program's own code is in a task. */
static enum purpose purpose_without_rule(const struct classifier *classifier, const struct stack_class *class,
                                         const struct clues *clues)
{
    const struct runtime *runtime = classifier->runtime;
    if (clues->of_child ||
        (runtime && runtime->library_frames.count && class->rootless && clues->depth > 1 && clues->has_own_name))
        return PURPOSE_WORK;
    return !clues->depth && runtime ? PURPOSE_UNKNOWN : classifier->unmatched;
}

struct stack_class classify_stack(struct classifier *classifier, uint32_t stack)
{
    struct stack_class class = { .activity = NO_ACTIVITY };
    struct clues clues = { .fallback_activity = NO_ACTIVITY };
    const bool by_leaves = runtime_polls(classifier->runtime, POLLING_LEAVES);
    bool is_past_leaf = false;
    for (struct walk walk = walk_begin(classifier->stacks, stack); walk_next(&walk); clues.depth++) {
        struct meaning meaning = meaning_of(classifier, &walk);
        const bool is_leaf = by_leaves && !is_past_leaf && frame_is_programs(&walk);
        is_past_leaf |= is_leaf;
        if (by_leaves && !is_leaf && meaning.rule && meaning.rule->purpose == PURPOSE_POLLING)
            meaning.rule = NULL;
        note_frame(&class, &clues, &walk, &meaning);
    }
    class.rootless = !clues.in_loop && !clues.starts_thread;
    class.truncated = class.rootless && stacks_get(classifier->stacks, stack)->truncated;
    class.caller = clues.own_caller ? clues.own_caller : class.caller;
    if (!class.rule && clues.fallback && (!clues.own_caller || !class.rootless)) {
        class.rule = clues.fallback;
        class.rule_depth = class.task_depth = clues.fallback_depth;
    }
    /* A send runs its own softirq on the way out, which is the call's. Under an empty poll it is someone else's. */
    if (class.cause == CAUSE_NONE && class.softirq &&
        (!clues.in_call || (class.rule && class.rule->purpose == PURPOSE_POLLING)))
        class.cause = CAUSE_INTERRUPT;
    if (class.cause == CAUSE_NONE && clues.in_kernel)
        class.cause = class.call ? CAUSE_CALL : CAUSE_OTHER;
    if (!class.function) {
        class.function = "[unknown]";
        class.unnamed = true;
    }
    class.shares_code = class.activity == NO_ACTIVITY;
    class.activity = class.shares_code ? clues.fallback_activity : class.activity;
    if (clues.of_child)
        class.rule = NULL;
    class.state =
        state_for(class.rule ? class.rule->purpose : purpose_without_rule(classifier, &class, &clues), class.cause);
    return class;
}

bool runtime_tells_by_rules(const struct runtime *runtime)
{
    return runtime_knows_polling(runtime) && !runtime->unmatched_is_work && !runtime_polls(runtime, POLLING_NEVER) &&
           !runtime_polls(runtime, POLLING_LEAVES);
}

struct classifier *classifier_new(const struct stacks *stacks, const struct runtime *runtime)
{
    struct classifier *classifier = calloc(1, sizeof *classifier);
    if (classifier)
        *classifier =
            (struct classifier){ .stacks = stacks,
                                 .runtime = runtime,
                                 .unmatched = runtime_tells_by_rules(runtime) ? PURPOSE_UNKNOWN : PURPOSE_WORK };
    if (classifier && runtime && !list_section_frames(classifier, runtime))
        classifier_free(take(classifier));
    return classifier;
}

void classifier_move(struct classifier *classifier, const struct stacks *stacks)
{
    classifier->stacks = stacks;
}

void classifier_forget_stacks(struct classifier *classifier)
{
    if (classifier)
        classifier->classes.count = 0;
}

void classifier_free(struct classifier *classifier)
{
    if (!classifier)
        return;
    array_free(&classifier->section_frames);
    array_free(&classifier->meanings);
    map_free(&classifier->meaning_by_name);
    array_free(&classifier->classes);
    array_free(&classifier->first_frames);
    free(classifier);
}

/* An address may get better names later, and classes point into the table of modules. */
static bool forget_outdated(struct classifier *classifier)
{
    const struct stacks *stacks = classifier->stacks;
    bool is_outdated = classifier->modules != stacks->modules.items;
    classifier->modules = stacks->modules.items;
    for (size_t i = 0; i < stacks->locations.count; i++) {
        const struct location *location = &stacks->locations.items[i];
        const uint32_t first_frame = location->frame_count ? location->first_frame : NO_INDEX;
        if (i == classifier->first_frames.count && !array_add(&classifier->first_frames, first_frame))
            return false;
        is_outdated |= classifier->first_frames.items[i] != first_frame;
        classifier->first_frames.items[i] = first_frame;
    }
    if (is_outdated)
        classifier->classes.count = 0;
    return true;
}

struct stack_class *classify_stacks(struct classifier *classifier)
{
    const size_t count = stacks_count(classifier->stacks);
    if (!forget_outdated(classifier) || !array_reserve(&classifier->classes, count + 1 - classifier->classes.count))
        return NULL;
    for (size_t i = classifier->classes.count; i < count; i++)
        classifier->classes.items[i] = classify_stack(classifier, (uint32_t)i);
    classifier->classes.count = count;
    struct stack_class *copy = calloc(count + 1, sizeof *copy);
    return copy ? memcpy(copy, classifier->classes.items, count * sizeof *copy) : NULL;
}

struct stack_class *classify_stacks_once(const struct stacks *stacks, const struct runtime *runtime)
{
    scoped(classifier_free_scoped) struct classifier *classifier = classifier_new(stacks, runtime);
    struct stack_class *classes = classifier ? calloc(stacks_count(stacks) + 1, sizeof *classes) : NULL;
    for (uint32_t i = 0; classes && i < stacks_count(stacks); i++)
        classes[i] = classify_stack(classifier, i);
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
