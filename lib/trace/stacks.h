/* Interned call stacks: each distinct module, address and stack is stored once, and known by its index. */
#pragma once

#include "base/error.h"
#include "base/intern.h"

struct module_info {
    const char *path;
    const char *build_id; /* in hex, or "" */
    bool kernel;
};

/* One function at an address. Several lie at the same address when they were inlined. */
struct source_frame {
    const char *function; /* normalized, and pooled: equal names are equal pointers */
    const char *file;     /* or "" */
    uint32_t line;        /* or 0 */
};

/* How far a location has come. */
enum naming {
    NAMING_NONE,    /* it has no frame, or only a placeholder */
    NAMING_SYMBOL,  /* its function was looked up */
    NAMING_INLINES, /* and its inlined frames, but not the lines that were wanted */
    NAMING_FULL,
};

struct location {
    uint64_t offset; /* as the module's ELF file counts; for a caller, within its call instruction */
    uint32_t module;
    uint32_t first_frame; /* innermost first */
    uint32_t frame_count; /* 0 until it has been through naming */
    bool unnamed;         /* its one frame says only where it is */
    bool spins;           /* it is in a loop that only waits for another CPU */
    bool is_call;         /* a caller, which is not examined for that */
    bool is_unused;       /* only stacks that are gone had it */
    enum naming naming;
};

struct stack {
    uint32_t truncated; /* the walk did not reach the thread's first function */
    uint32_t depth;
    uint32_t locations[]; /* leaf first, so kernel frames come before user frames */
};

#define STACK_DEPTH_LIMIT 1024
#define INLINE_DEPTH_LIMIT 128

/* Room in which to build a stack. */
union stack_buffer {
    struct stack stack;
    uint32_t words[STACK_DEPTH_LIMIT + 2];
};

/* A zeroed one is empty. Every function that returns an index gives NO_INDEX when memory is exhausted. */
struct stacks {
    struct pool strings;
    ARRAY(struct module_info) modules;
    ARRAY(struct location) locations;
    ARRAY(struct source_frame) frames;
    struct map module_by_name, location_by_address;
    struct pool interned;
    uint64_t room_bytes; /* that the memory budget leaves a reader; 0 for no more than STACKS_LIMIT_BYTES asks */
};

uint32_t stacks_add_module(struct stacks *stacks, const char *path, const char *build_id, bool kernel);
uint32_t stacks_add_location(struct stacks *stacks, uint32_t module, uint64_t offset);
uint32_t stacks_add(struct stacks *stacks, const struct stack *stack);

/* These give NO_INDEX for one that is not there. */
uint32_t stacks_find_location(const struct stacks *stacks, uint32_t module, uint64_t offset);
uint32_t stacks_find(const struct stacks *stacks, const struct stack *stack);

/* A named location that is no address. */
uint32_t stacks_add_marker(struct stacks *stacks, const char *name);

/* The root of a stack that a child process ran for its shard. */
#define CHILD_FRAME "[child process]"

/* The stack with one more frame, of that name, beneath all its others. */
uint32_t stacks_add_root(struct stacks *stacks, uint32_t stack, const char *name);

/* Gives a location its frames, innermost first, in place of any that it had, and NAMING_FULL.
 * The strings are copied. */
bool stacks_name(struct stacks *stacks, uint32_t location, const struct source_frame *frames, size_t count,
                 bool unnamed);

void stacks_free(struct stacks *stacks);

/* A million different stacks of 40 frames fit. */
#define STACKS_LIMIT_BYTES ((size_t)256 << 20)

/* About how much memory they take. */
size_t stacks_bytes(const struct stacks *stacks);

/* For the readers of files: fails once the stacks, and `more_bytes` of their own, are past the limit. */
int stacks_check_size(const struct stacks *stacks, size_t more_bytes, sk_error *error);

static inline size_t stacks_count(const struct stacks *stacks)
{
    return stacks->interned.entries.count;
}

static inline const struct stack *stacks_get(const struct stacks *stacks, uint32_t index)
{
    return (const void *)stacks->interned.entries.items[index].bytes;
}

/* Visits a stack's frames from the leaf to the root, inlined ones included:
 *     for (struct walk walk = walk_begin(stacks, index); walk_next(&walk);) */
struct walk {
    const struct source_frame *frame;
    const struct location *location;
    bool kernel;

    const struct stacks *stacks;
    const struct stack *stack;
    uint32_t next_location, next_frame;
};

struct walk walk_begin(const struct stacks *stacks, uint32_t stack);
bool walk_next(struct walk *walk);

/* Whether the current frame was inlined into the next. */
static inline bool walk_inlined(const struct walk *walk)
{
    return walk->next_frame < walk->location->frame_count;
}
