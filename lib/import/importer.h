/* Puts the samples of another tool's profile into a trace. Such a profile has counts, and no times. */
#pragma once

#include "import/formats.h"
#include "log/program.h"
#include "trace/trace.h"

/* The lowest address that is the kernel's. */
#define KERNEL_START (UINT64_C(1) << 63)

#define IMPORT_LINE_LIMIT_BYTES ((size_t)16 << 20)
#define IMPORT_TEXT_LIMIT_BYTES ((uint64_t)4 << 30)

struct import_options {
    struct debug_search debug; /* its file names the bare addresses */
    struct budget *budget;     /* or NULL */
};

/* Of a format from FORMAT_FOLDED to FORMAT_CPU_PROFILE. `options` may be NULL. */
int profile_import(enum file_format format, struct input *input, struct trace *trace,
                   const struct import_options *options, sk_error *error);

/* The rest is for the readers. */
struct importer {
    struct trace *trace;
    uint64_t room_bytes; /* for a file that is held whole */
    struct pool thread_names;
    struct text name;
    const char *module_path; /* of the last name, as are the next two */
    uint32_t module;
    bool module_is_kernel;
    uint64_t samples;
    bool has_ids;            /* a thread's name ended in its PID and TID */
    struct program *program; /* or NULL */
    bool knows_build;        /* the input has that program's build ID */
    uint64_t callers, calls; /* of the addresses that it named: those of callers, and those that end a call */
};

/* These two give a location, or NO_INDEX. `module` is "" where the input has none. The first may change the name. */
uint32_t import_name(struct importer *importer, char *name, const char *module, bool in_kernel, bool is_caller);
uint32_t import_address(struct importer *importer, uint64_t address, const char *module, bool is_caller);

/* Whether a module is the program that names addresses. */
bool import_has_program(const struct importer *importer, const char *module);

/* The thread's name may end in "-PID/TID". */
int import_samples(struct importer *importer, const char *thread, const struct stack *stack, uint64_t count,
                   sk_error *error);

/* The same for "thread;caller;callee", which is cut up. */
int import_folded(struct importer *importer, char *frames, uint64_t count, sk_error *error);

/* Notes what was sampled on, unless that is time or cycles. */
void import_event(struct importer *importer, const char *event);
