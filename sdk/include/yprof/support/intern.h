/* Numbers distinct byte strings 0, 1, 2, ... in the order first seen. It serves for text and for
 * keys wider than 64 bits. A zeroed one is empty. */
#ifndef YPROF_SUPPORT_INTERN_H
#define YPROF_SUPPORT_INTERN_H

#include <yprof/support/array.h>
#include <yprof/support/map.h>

#ifdef __cplusplus
extern "C" {
#endif

#define YPROF_NOT_INTERNED UINT32_MAX

typedef struct yprof_interned {
    const char *bytes; /* never moves; aligned to 8 bytes and followed by a NUL */
    size_t size;
} yprof_interned;

typedef struct yprof_interner {
    YPROF_ARRAY(yprof_interned) entries; /* by id */
    yprof_map ids;
    YPROF_ARRAY(char *) blocks;
    char *spare;
    size_t spare_size;
} yprof_interner;

uint32_t yprof_intern(yprof_interner *interner, const void *bytes, size_t size);
/* The id, or YPROF_NOT_INTERNED. */
uint32_t yprof_intern_find(const yprof_interner *interner, const void *bytes, size_t size);
void yprof_interner_release(yprof_interner *interner);

#ifdef __cplusplus
}
#endif

#endif
