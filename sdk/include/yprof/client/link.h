/* The client API's way to the host. Names that start with yprof__ are not for programs. */
#ifndef YPROF_CLIENT_LINK_H
#define YPROF_CLIENT_LINK_H

#include <errno.h>
#include <stdlib.h>
#include <yprof/client/messages.h>
#include <yprof/runtime.h>

#define YPROF__INLINE static inline __attribute__((always_inline))
#define YPROF__OUTLINE static __attribute__((noinline, unused))

/* Each translation unit looks the host up for itself and gets the same answer. All other state is
 * in the program's own objects or in the host, so libraries have nothing to share. */
typedef struct yprof__link {
    const yprof_runtime *runtime;
    uint32_t channel;
    bool known;
} yprof__link;

static yprof__link yprof__host;

YPROF__OUTLINE void yprof__connect(void)
{
    const int error = errno;
    const yprof_runtime *runtime = yprof_runtime_find();
    if (runtime) {
        __atomic_store_n(&yprof__host.runtime, runtime, __ATOMIC_RELAXED);
        __atomic_store_n(&yprof__host.channel, runtime->channel(YPROF_CLIENT_CHANNEL),
                         __ATOMIC_RELAXED);
    } else {
        dlerror(); /* the program must not find our failure there */
    }
    __atomic_store_n(&yprof__host.known, true, __ATOMIC_RELEASE);
    errno = error;
}

/* Whether a host takes what the client API records. */
YPROF__INLINE bool yprof_attached(void)
{
    if (__builtin_expect(!__atomic_load_n(&yprof__host.known, __ATOMIC_ACQUIRE), false))
        yprof__connect();
    return __atomic_load_n(&yprof__host.channel, __ATOMIC_RELAXED) != 0;
}

/* After yprof_attached. */
YPROF__INLINE const yprof_runtime *yprof__runtime(void)
{
    return __atomic_load_n(&yprof__host.runtime, __ATOMIC_RELAXED);
}

/* What is allocated between these stays out of the program's figures. */
static inline void yprof__begin_own(void)
{
    (void)yprof_attached();
    if (yprof__runtime())
        yprof__runtime()->begin_own();
}

static inline void yprof__end_own(void)
{
    if (yprof__runtime())
        yprof__runtime()->end_own();
}

static inline void *yprof__reallocate(void *old, size_t size)
{
    yprof__begin_own();
    void *memory = realloc(old, size);
    yprof__end_own();
    return memory;
}

/* Copies a text, NULL as "", and returns the place after its NUL. NULL if the text is too long, or
 * `at` is NULL already. */
YPROF__INLINE char *yprof__put(char *at, const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    if (!at || length > YPROF_MAX_TEXT)
        return NULL;
    memcpy(at, text ? text : "", length + 1);
    return at + length + 1;
}

/* Finishes the message whose texts lie from `start` to `end`, and sends it if a host is there. */
YPROF__INLINE void yprof__send(char *start, char *end, yprof_message_kind kind,
                               const int64_t *values, uint32_t count, const void *caller)
{
    if (!yprof_attached())
        return;
    const yprof_message_tail tail = {(uint32_t)kind, count};
    if (count)
        memcpy(end, values, count * sizeof *values);
    end += count * sizeof *values;
    memcpy(end, &tail, sizeof tail);
    yprof__runtime()->send(__atomic_load_n(&yprof__host.channel, __ATOMIC_RELAXED), start,
                           (size_t)(end - start) + sizeof tail, caller);
}

YPROF__INLINE void yprof__send_values(yprof_message_kind kind, const int64_t *values,
                                      uint32_t count)
{
    char message[YPROF_MESSAGE_END];
    yprof__send(message, message, kind, values, count, NULL);
}

YPROF__INLINE int64_t yprof__address(const void *object)
{
    return (int64_t)(uintptr_t)object;
}

#endif
