/* Records what a call to the allocator did. A free is published before the allocator sees it, and
 * an allocation before the program does, so events on one address keep their order. */
#include "blocks.h"

#include <sys/single_threaded.h>
#include <wchar.h>

#include "marks.h"
#include "sampler.h"

/* The block that this thread got last, recorded or not. It is inverted, or a snapshot would take it
 * for a pointer. */
static THREAD_LOCAL word last_block;

/* A size that overflows is one that no allocator can meet. */
INLINE size_t product(size_t count, size_t size)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* ---- Allocating ---- */

__attribute__((noinline, cold)) static void report_own(word block, size_t size)
{
    hooks.has_own_blocks = true;
    hooks.runtime.own_allocated(block, size);
}

INLINE void report_allocated(word block, size_t size)
{
    last_block = ~block;
    if (LIKELY(!hooks.sample)) {
        if (block && !yprof_own_depth)
            hooks.runtime.allocated(hooks.heap, block, size, YPROF_CALLER);
        else if (block)
            report_own(block, size);
        return;
    }
    /* Even a call that is not recorded uses up its sample, or the next would be picked for it. */
    const uint32_t weight = sampler_skips(size) ? 0 : sampler_weigh(size);
    if (weight && block && !yprof_own_depth) {
        mark(block);
        hooks.runtime.sampled(hooks.heap, block, size, weight, YPROF_CALLER);
    }
}

INLINE word allocate(PARAMETERS, size_t size)
{
    if (is_nested())
        return call_original(ARGUMENTS);
    const void *interrupted = yprof_outer_call;
    yprof_outer_call = YPROF_CALLER;
    const word block = call_original(ARGUMENTS);
    /* After hook_new_failed, the next try may have passed a hook of its own. */
    const bool reported = !LIKELY(yprof_outer_call) && ~block == last_block;
    yprof_outer_call = interrupted;
    if (!reported)
        report_allocated(block, size);
    return block;
}

__attribute__((noinline)) static word record_allocate_1(PARAMETERS)
{
    return allocate(ARGUMENTS, a);
}

/* As call_outermost, where no call is under way. Most calls come here when sampling. */
INLINE word call_unrecorded(PARAMETERS)
{
    yprof_outer_call = YPROF_CALLER;
    const word result = call_original(ARGUMENTS);
    yprof_outer_call = NULL;
    return result;
}

word hook_allocate_1(PARAMETERS)
{
    return LIKELY(!yprof_outer_call && sampler_skips(a)) ? call_unrecorded(ARGUMENTS)
                                                         : record_allocate_1(ARGUMENTS);
}

/* The malloc that it calls will pass over the block in its place. */
word hook_library_new(PARAMETERS)
{
    return LIKELY(sampler_would_skip(a)) ? call_original(ARGUMENTS) : record_allocate_1(ARGUMENTS);
}

word hook_allocate_2(PARAMETERS)
{
    return allocate(ARGUMENTS, b);
}

__attribute__((noinline)) word hook_allocate_array_1(PARAMETERS)
{
    return allocate(ARGUMENTS, product(a, b));
}

word hook_allocate_array_2(PARAMETERS)
{
    return allocate(ARGUMENTS, product(b, c));
}

/* The stack pointer of a function without a frame, for which YPROF_CALLER would make one. */
INLINE bool is_close_inside_outer_call(void)
{
    const char here = 0;
    return (uintptr_t)yprof_outer_call - (uintptr_t)&here < MIN_SIGNAL_FRAME;
}

INLINE bool needs_no_record(size_t size)
{
    return LIKELY(!yprof_outer_call) ? sampler_skips(size) : is_close_inside_outer_call();
}

word hook_libc_malloc(yprof_hooked hooked, word a)
{
    const __auto_type original = (word(*)(word))yprof_definition_of(hooked)->original;
    return LIKELY(needs_no_record(a)) ? original(a) : record_allocate_1(hooked, a, 0, 0, 0, 0, 0);
}

word hook_libc_calloc(PARAMETERS)
{
    return needs_no_record(product(a, b)) ? call_original(ARGUMENTS)
                                          : hook_allocate_array_1(ARGUMENTS);
}

word hook_posix_memalign(PARAMETERS)
{
    if (is_nested())
        return call_original(ARGUMENTS);
    const word error = call_outermost(ARGUMENTS);
    report_allocated((int)error ? 0 : *(const word *)a, c);
    return error;
}

INLINE word allocate_text(PARAMETERS, word callers_buffer, bool wide)
{
    if (is_nested())
        return call_original(ARGUMENTS);
    const word text = call_outermost(ARGUMENTS);
    if (text && text != callers_buffer)
        report_allocated(text, wide ? (wcslen((const wchar_t *)text) + 1) * sizeof(wchar_t)
                                    : strlen((const char *)text) + 1);
    return text;
}

word hook_copy_text(PARAMETERS)
{
    return allocate_text(ARGUMENTS, 0, false);
}

word hook_copy_wide_text(PARAMETERS)
{
    return allocate_text(ARGUMENTS, 0, true);
}

word hook_realpath_2(PARAMETERS)
{
    return allocate_text(ARGUMENTS, b, false);
}

word hook_realpath_3(PARAMETERS)
{
    return allocate_text(ARGUMENTS, c, false);
}

/* ---- Freeing ---- */

/* For a block that is about to be freed: unmarks it, and returns whether the host may know it. */
INLINE bool untrack(word block)
{
    if (!LIKELY(!hooks.has_own_blocks) && block)
        hooks.runtime.own_freed(block);
    return block && (!hooks.sample || (!surely_unmarked(block) && unmark(block)));
}

INLINE void report_freed(word block)
{
    if (untrack(block))
        hooks.runtime.freed(hooks.heap, block);
}

__attribute__((noinline)) static word record_free(PARAMETERS)
{
    if (is_nested())
        return call_original(ARGUMENTS);
    report_freed(a);
    return call_outermost(ARGUMENTS);
}

word hook_free(PARAMETERS)
{
    return LIKELY(hooks.sample && surely_unmarked(a) && !yprof_outer_call)
               ? call_unrecorded(ARGUMENTS)
               : record_free(ARGUMENTS);
}

__attribute__((noinline)) static word record_libc_free(yprof_hooked hooked, word block)
{
    if (!is_nested())
        report_freed(block);
    return ((word(*)(word))yprof_definition_of(hooked)->original)(block);
}

word hook_libc_free(PARAMETERS)
{
    return LIKELY(hooks.sample && surely_unmarked(a)) ? call_original(ARGUMENTS)
                                                      : record_libc_free(hooked, a);
}

typedef bool block_visit_fn(const void *heap, const void *area, word block, size_t size,
                            void *context);
typedef bool heap_visit_fn(word heap, bool each_block, block_visit_fn *visit, void *context);

/* The program may know the block by any aligned address in it. The host ignores the others. */
static bool report_destroyed(const void *heap, const void *area, word block, size_t size,
                             void *context)
{
    (void)heap, (void)area, (void)context;
    for (word at = block; block && at - block < size; at += at & -at)
        report_freed(at);
    return true;
}

word hook_heap_destroy(PARAMETERS)
{
    heap_visit_fn *visit = (heap_visit_fn *)yprof_definition_of(hooked)->companion;
    if (!visit)
        hooks.runtime.heap_incomplete(
            "destroys a heap of mimalloc's, whose blocks read as leaks since "
            "mi_heap_visit_blocks is not linked in");
    else if (a)
        visit(a, true, report_destroyed, NULL);
    return call_outermost(ARGUMENTS);
}

/* ---- Resizing ---- */

/* A realloc in progress. */
typedef struct resize {
    word old; /* 0 if the host does not know it */
    bool announced;
} resize;

INLINE resize resize_begin(word block)
{
    if (!untrack(block))
        return (resize){0};
    if (__libc_single_threaded && !hooks.sample && !yprof_own_depth)
        return (resize){block, false};
    hooks.runtime.move(hooks.heap, block, YPROF_MOVING);
    return (resize){block, true};
}

/* Without a block the call failed, unless it was asked to free, with a size of 0. */
INLINE void resize_end(resize call, word block, size_t size)
{
    if (call.old && block && !hooks.sample && !yprof_own_depth) {
        hooks.runtime.reallocated(hooks.heap, call.old, call.announced, block, size, YPROF_CALLER);
        return;
    }
    const bool gone = block || !size;
    if (call.announced)
        hooks.runtime.move(hooks.heap, call.old, gone ? YPROF_MOVED : YPROF_NOT_MOVED);
    else if (call.old && gone)
        hooks.runtime.freed(hooks.heap, call.old);
    if (call.old && !gone && hooks.sample)
        mark(call.old);
    report_allocated(block, size);
}

INLINE word reallocate(PARAMETERS, word old, size_t size, bool failure_frees)
{
    if (is_nested())
        return call_original(ARGUMENTS);
    const word interrupted = yprof_moving_block;
    yprof_moving_block = old;
    const resize call = resize_begin(old);
    const word block = call_outermost(ARGUMENTS);
    resize_end(call, block, block || !failure_frees ? size : 0);
    yprof_moving_block = interrupted;
    return block;
}

word hook_resize_2(PARAMETERS)
{
    return reallocate(ARGUMENTS, a, b, false);
}

word hook_resize_3(PARAMETERS)
{
    return reallocate(ARGUMENTS, b, c, false);
}

word hook_resize_array_2(PARAMETERS)
{
    return reallocate(ARGUMENTS, a, product(b, c), false);
}

word hook_resize_array_3(PARAMETERS)
{
    return reallocate(ARGUMENTS, b, product(c, d), false);
}

word hook_resize_or_free_2(PARAMETERS)
{
    return reallocate(ARGUMENTS, a, b, true);
}

word hook_resize_or_free_3(PARAMETERS)
{
    return reallocate(ARGUMENTS, b, c, true);
}

/* int reallocarr(void **block, size_t count, size_t size) */
word hook_reallocarr(PARAMETERS)
{
    if (is_nested() || !a)
        return call_original(ARGUMENTS);
    const word interrupted = yprof_moving_block;
    yprof_moving_block = *(const word *)a;
    const resize call = resize_begin(*(const word *)a);
    const word error = call_outermost(ARGUMENTS);
    resize_end(call, (int)error ? 0 : *(const word *)a, (int)error ? SIZE_MAX : product(b, c));
    yprof_moving_block = interrupted;
    return error;
}

/* Resizes in place, to at least b and at most b + c bytes, and returns the size that it has. */
word hook_xallocx(PARAMETERS)
{
    if (is_nested())
        return call_original(ARGUMENTS);
    const size_t reached = call_outermost(ARGUMENTS);
    if (reached >= b)
        resize_end(resize_begin(a), a, reached - b < c ? reached : b + c);
    return reached;
}

/* ---- The allocator's other functions ---- */

word hook_internal(PARAMETERS)
{
    return is_nested() ? call_original(ARGUMENTS) : call_outermost(ARGUMENTS);
}

word hook_slow_path(PARAMETERS)
{
    static THREAD_LOCAL unsigned direct_calls;
    if (is_nested())
        return call_original(ARGUMENTS);
    /* A thread may have been inside the allocator when the hooks came. */
    if (direct_calls++ == hooks.started_late)
        hooks.runtime.heap_incomplete(
            "calls its allocator past the hooks, as when that is inlined; "
            "build the allocator without link-time optimisation");
    return call_outermost(ARGUMENTS);
}

/* What follows is the program's code, and the operator may never return. */
word hook_new_failed(PARAMETERS)
{
    if (is_nested()) {
        yprof_outer_call = NULL;
        last_block = ~(word)0;
    }
    return call_original(ARGUMENTS);
}
