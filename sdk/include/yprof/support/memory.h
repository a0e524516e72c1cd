/* Allocation that does not fail: without memory the process ends, with a message and status 125.
 * Not for allocation hooks, whose callers expect NULL. Release with free(). */
#ifndef YPROF_SUPPORT_MEMORY_H
#define YPROF_SUPPORT_MEMORY_H

#include <stdlib.h>
#include <yprof/error.h>

#ifdef __cplusplus
extern "C" {
#endif

#define YPROF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define YPROF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define YPROF_MAX(a, b) ((a) > (b) ? (a) : (b))

/* `count` zeroed objects. */
#define YPROF_NEW(type, count) ((type *)yprof_zeroed(count, sizeof(type)))
/* The same for a table that is read before it is written, and is used all over. A fresh page that
 * is read first faults twice, and the second fault interrupts the process's other threads. */
#define YPROF_NEW_TABLE(type, count) ((type *)yprof_written_zeros(count, sizeof(type)))

/* For what another library has allocated: returns it, unless it is NULL. */
__attribute__((returns_nonnull)) void *yprof_allocated(void *memory);
__attribute__((returns_nonnull, malloc)) void *yprof_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) void *yprof_written_zeros(size_t count, size_t size);
__attribute__((returns_nonnull)) void *yprof_reallocate(void *old, size_t count, size_t size);
__attribute__((returns_nonnull, malloc)) char *yprof_copy(const char *text);
__attribute__((returns_nonnull, malloc))
YPROF_PRINTF(1) char *yprof_format(const char *format, ...);

#ifdef __cplusplus
}
#endif

#endif
