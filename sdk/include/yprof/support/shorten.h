/* Shorter forms of the names of functions and types, which keep their ends. */
#ifndef YPROF_SUPPORT_SHORTEN_H
#define YPROF_SUPPORT_SHORTEN_H

#include <yprof/support/text.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Past this a name is hard to read even where it fits. */
enum { YPROF_READABLE_NAME = 72 };

/* How many columns a text takes. */
typedef int yprof_width_fn(const char *text);

/* Drops template arguments and then parameters while the name is wider than `readable` or `width`,
 * and then Rust's trait, a lambda's operator and outer scopes while it is wider than `width`. What
 * is left may still be wider. */
void yprof_shorten_function(yprof_buffer *name, int readable, int width, yprof_width_fn *measure);

#ifdef __cplusplus
}
#endif

#endif
