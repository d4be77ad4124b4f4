#include "analysis/glue.h"

#include "base/name.h"
#include "base/source_name.h"

static const char *const general_glue[] = {
    /* What is left of a name that a profiler cut, or of one from DWARF. */
    "operator, operator(), decltype, auto, _FUN, {lambda*, $_*",
    "_start, __libc_start_*, start_thread, clone, clone3, __clone, __clone3, __GI___clone*, __start_context",
    "std::*invoke*, __invoke*, std::apply, *__apply_impl, std::function, std::function::*, std::_Function_*",
    "std::_Bind*, std::_Mem_fn*, std::reference_wrapper*, std::forward, std::move, std::visit, std::__do_visit",
    "std::*__variant::*, std::*coroutine_handle*, std::thread::*, std::_Tuple_impl::*, std::_Head_base::*",
    "std::enable_if, std::default_delete, std::unique_ptr::*, std::__uniq_ptr_*, std::destroy_at, std::_Destroy*",
    "std::allocator*, std::__new_allocator::*, std::make_unique, std::make_shared, std::__1::__function::*",
    "execute_native_thread_routine, std::execute_native_thread_routine, std::__1::__thread_proxy",
    "core::ops::*, core::future::*, core::pin::*, core::iter::*, core::ptr::drop_in_place, core::panic::*",
    "std::panic*, std::rt::*, std::sys*::backtrace::*, std::sys*::thread::*, alloc::boxed::*, __rust_try",
};

static const char *const general_libraries[] = {
    "std::*, core::*, alloc::*, hashbrown::*, boost::*, fmt::*, absl::*, __*, [*, operator *",
    "memcpy, memmove, memset, memcmp, memchr, strlen, strcmp, clock_gettime, gettimeofday, syscall, *@plt",
};

static const char *const general_allocator[] = {
    "operator new*, operator delete*, malloc, calloc, realloc, free, cfree, aligned_alloc, *memalign",
    "__libc_malloc, __libc_calloc, __libc_realloc, __libc_free, __GI___libc_*alloc, __GI___libc_free",
    "_int_malloc, _int_free, __rust_alloc*, __rust_dealloc, __rust_realloc",
};

static bool is_among(const char *const *lists, size_t count, const char *function)
{
    for (size_t i = 0; i < count; i++)
        if (pattern_list_matches(lists[i], function))
            return true;
    return false;
}

static enum name_kind kind_of(const struct runtime *runtime, const char *function)
{
    scoped(frame_name_free) struct frame_name name = frame_name_of(function);
    const enum overhead overhead = runtime_match_overhead(runtime, &name);
    if (overhead == OVERHEAD_ALLOCATOR || is_among(general_allocator, COUNT_OF(general_allocator), function))
        return NAME_ALLOCATOR;
    if (overhead == OVERHEAD_EXCEPTIONS || pattern_list_matches("__cxa_*throw, _Unwind_Resume*", function))
        return NAME_THROW;
    if (!*function || is_among(general_glue, COUNT_OF(general_glue), function) ||
        (runtime && matches_any(&runtime->glue_frames, function)))
        return NAME_GLUE;
    if (is_among(general_libraries, COUNT_OF(general_libraries), function) ||
        (runtime && matches_any(&runtime->library_frames, function)))
        return NAME_LIBRARY;
    if (pattern_list_matches("invoke, apply, _M_invoke, _M_run, call_once", function))
        return NAME_CXX_GLUE;
    return equal(function, "main") ? NAME_MAIN : NAME_OWN;
}

/* gcc gives no symbol to an inlined template that was given a lambda, so profilers show it without its scope. And
 * demanglers give up on the longest names, which are of the same sort. */
static bool has_lost_its_lambda(const char *name)
{
    const char *bracket = name + strcspn(name, ": <");
    return after_prefix(name, "_Z") ? strstr(name, "Ul") && strstr(name, "E_")
                                    : bracket > name && *bracket == '<' && !after_prefix(name, "operator") &&
                                          (equal(bracket, "<>") || ends_with(name, ",") || !strchr(bracket, '>'));
}

struct search {
    const struct runtime *runtime;
    struct pool *strings;
    struct name_reading *reading;
};

/* The first of the program's own, or else the first of a library. */
static bool note_writer(void *context, struct callback callback)
{
    const struct search *search = context;
    struct name_reading *reading = search->reading;
    scoped_text struct text name = { 0 };
    scoped_text struct text normalized = { 0 };
    scoped_text struct text writer = { 0 };
    text_add_bytes(&name, callback.writer, callback.length);
    name_add_normalized(&normalized, text_string(&name));
    name_add_source(&writer, text_string(&normalized));
    const enum name_kind kind = kind_of(search->runtime, text_string(&writer));
    if (kind <= NAME_MAIN || (kind == NAME_LIBRARY && !reading->writer)) {
        reading->writer = pool_string(search->strings, writer.data);
        reading->writer_is_own = kind <= NAME_MAIN;
        reading->writer_is_guess = callback.is_guess;
    }
    return !reading->writer_is_own;
}

struct name_reading glue_read_name(const struct runtime *runtime, const char *name, struct pool *strings)
{
    scoped_text struct text function = { 0 };
    name_add_source(&function, name);
    struct name_reading reading = { .function = pool_string(strings, function.length ? function.data : name),
                                    .kind = kind_of(runtime, text_string(&function)),
                                    .has_scope = strstr(name, "::") };
    const bool is_given_lambda =
        name_visit_callbacks(name, note_writer, &(struct search){ runtime, strings, &reading });
    /* The time of such a function is mostly the lambda's, which is inlined into it. */
    if (reading.kind == NAME_OWN &&
        (is_given_lambda || has_lost_its_lambda(name) ||
         (reading.writer &&
          (ends_with(name, "::operator()") || pattern_list_matches("*::call, *::run, *::invoke", reading.function)))))
        reading.kind = NAME_GLUE;
    return reading;
}
