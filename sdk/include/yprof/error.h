/* The one error convention: a function that can fail takes a yprof_error last, and returns false
 * or NULL after writing the cause into it. Each caller may put what it knows in front:
 *
 *     session.lua:7: sink "lmdb": open out/game.yprof: Permission denied
 */
#ifndef YPROF_ERROR_H
#define YPROF_ERROR_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define YPROF_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef struct yprof_error {
    char text[2048];
} yprof_error;

/* Sets the cause. Returns false, for `return yprof_fail(...)`. */
YPROF_PRINTF(2) static inline bool yprof_fail(yprof_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

/* Puts "CONTEXT: " in front of the cause. Returns false. */
YPROF_PRINTF(2) static inline bool yprof_blame(yprof_error *error, const char *format, ...)
{
    yprof_error context;
    const yprof_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.text, sizeof context.text, format, arguments);
    va_end(arguments);
    return yprof_fail(error, "%s: %s", context.text, cause.text);
}

/* The static analyser does not look inside variadic functions. */
#ifdef __clang_analyzer__
static inline bool yprof_false(bool ignored)
{
    (void)ignored;
    return false;
}
#define yprof_fail(...) yprof_false(yprof_fail(__VA_ARGS__))
#define yprof_blame(...) yprof_false(yprof_blame(__VA_ARGS__))
#endif

#endif
