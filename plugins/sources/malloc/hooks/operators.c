/* C++'s operator new and delete, by their mangled names.
 *
 * Those of the C++ library and of the allocator do what malloc and free do, so the hooks call these
 * directly: the size is then the one requested, and no new_handler runs inside a hook. Operators
 * that the program has replaced are called, and what they take from malloc is recorded there. */
#include "operators.h"

#include <stdlib.h>

#include "block_events.h"

/* Every form takes up to two more words after its first argument, in registers. */
typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

#define OPERATORS(NEW, DELETE)                                                                     \
    NEW(_Znwm, false)                                                                              \
    NEW(_Znam, false)                                                                              \
    NEW(_ZnwmRKSt9nothrow_t, false)                                                                \
    NEW(_ZnamRKSt9nothrow_t, false)                                                                \
    NEW(_ZnwmSt11align_val_t, true)                                                                \
    NEW(_ZnamSt11align_val_t, true)                                                                \
    NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, true)                                                  \
    NEW(_ZnamSt11align_val_tRKSt9nothrow_t, true)                                                  \
    DELETE(_ZdlPv)                                                                                 \
    DELETE(_ZdaPv)                                                                                 \
    DELETE(_ZdlPvm)                                                                                \
    DELETE(_ZdaPvm)                                                                                \
    DELETE(_ZdlPvRKSt9nothrow_t)                                                                   \
    DELETE(_ZdaPvRKSt9nothrow_t)                                                                   \
    DELETE(_ZdlPvSt11align_val_t)                                                                  \
    DELETE(_ZdaPvSt11align_val_t)                                                                  \
    DELETE(_ZdlPvmSt11align_val_t)                                                                 \
    DELETE(_ZdaPvmSt11align_val_t)                                                                 \
    DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                    \
    DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define AS_INDEX(name, ...) INDEX##name,
#define AS_NAME(name, ...) #name,

enum { OPERATORS(AS_INDEX, AS_INDEX) OPERATOR_COUNT };

static const char *const names[] = {OPERATORS(AS_NAME, AS_NAME)};

/* The operator to call; NULL if malloc and free will do. */
static void *replacements[OPERATOR_COUNT];

void operators_start(void)
{
    if (!find_shared(RTLD_NEXT, names[0]))
        return;
    const void *library = module_of(find_shared(RTLD_NEXT, "_ZSt15get_new_handlerv"));
    void *next[OPERATOR_COUNT];
    bool replaced = false;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        next[i] = find_shared(RTLD_NEXT, names[i]);
        const void *owner = module_of(next[i]);
        replaced |= module_of(find_shared(RTLD_DEFAULT, names[i])) != module_of(&hooks) ||
                    (owner && owner != library && owner != hooks.allocator);
    }
    /* The library's other forms lead to the replaced ones. */
    for (size_t i = 0; replaced && i < OPERATOR_COUNT; i++)
        if (module_of(next[i]) != hooks.allocator)
            replacements[i] = next[i];
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block = NULL;
    const size_t min_alignment = sizeof(void *);
    return NEXT(posix_memalign)(&block, alignment < min_alignment ? min_alignment : alignment, size)
               ? NULL
               : block;
}

/* Out of memory: the real operator runs the new_handler, and throws or tries again. */
INLINE void *new_after_failure(size_t index, size_t size, size_t second, size_t third)
{
    new_fn *real = (new_fn *)find_next(names[index]);
    if (!real)
        abort();
    sampler_restart();
    last_block = NULL;
    return report_unless_reported(real(size, second, third), size);
}

SLOW_PATH void *record_new(size_t size, size_t second, size_t third, size_t index, bool aligned)
{
    void *block =
        aligned ? UNRECORDED(allocate_aligned(size, second)) : FROM_ALLOCATOR(hooks.malloc(size));
    return block ? report_allocated(block, size) : new_after_failure(index, size, second, third);
}

INLINE void *operator_new(size_t size, size_t second, size_t third, size_t index, bool aligned)
{
    if (!LIKELY(hooks.started))
        hooks_start();
    if (replacements[index])
        return ((new_fn *)replacements[index])(size, second, third);
    void *block = !aligned && sampler_skips(size) ? hooks.malloc(size) : NULL;
    return block ?: record_new(size, second, third, index, aligned);
}

#define DEFINE_NEW(name, aligned)                                                                  \
    EXPORT void *name(size_t size, size_t second, size_t third)                                    \
    {                                                                                              \
        return operator_new(size, second, third, INDEX##name, aligned);                            \
    }

#define DEFINE_DELETE(name)                                                                        \
    EXPORT void name(void *block, size_t second, size_t third)                                     \
    {                                                                                              \
        if (replacements[INDEX##name])                                                             \
            ((delete_fn *)replacements[INDEX##name])(block, second, third);                        \
        else                                                                                       \
            free_block(block);                                                                     \
    }

OPERATORS(DEFINE_NEW, DEFINE_DELETE)
