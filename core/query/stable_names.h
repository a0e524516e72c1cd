/* Copies names from one trace to another, without the parts that change with every build. */
#ifndef CORE_QUERY_STABLE_NAMES_H
#define CORE_QUERY_STABLE_NAMES_H

#include <yprof/support/map.h>

#include "trace/names.h"

/* `from` and `to` may be the same. The rest starts zeroed. */
typedef struct stable_names {
    yprof_names *from, *to;
    yprof_names *other;              /* of the trace that `from` is compared with */
    yprof_map modules;               /* by a module's name in `to`: what its addresses are called */
    YPROF_ARRAY(uint32_t) strings;   /* by string of `from`: that of `to`, + 1 */
    YPROF_ARRAY(uint32_t) functions; /* by string of `from`: a location of `to`, + 1 */
    YPROF_ARRAY(uint32_t) stacks;
    YPROF_ARRAY(uint32_t) path;
} stable_names;

/* Without Rust's hashes, the suffixes of a compiler's clones, or an anonymous function's line.
 * Release it with free(). */
char *stable_name(const char *text);
/* Also without an offset into a module whose builds differ. */
uint32_t stable_string(stable_names *self, uint32_t string);
/* Only its functions' stable names, inlined or not. */
uint32_t stable_stack(stable_names *self, uint32_t stack);
void stable_names_release(stable_names *self);

#endif
