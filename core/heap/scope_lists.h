/* Links the live blocks of each scope into a list, so that freeing a scope costs only its own
 * blocks. A block is its index + 1 in the live set. */
#ifndef CORE_HEAP_SCOPE_LISTS_H
#define CORE_HEAP_SCOPE_LISTS_H

#include <yprof/support/array.h>
#include <yprof/support/map.h>

typedef struct scope_link {
    uint64_t key;
    uint32_t scope;
    uint32_t previous, next; /* blocks, or 0 */
} scope_link;

/* A zeroed one is empty. */
typedef struct scope_lists {
    YPROF_ARRAY(scope_link) links; /* by block, up to the last that has been in a scope */
    yprof_map first;               /* by scope */
} scope_lists;

/* The block is in no scope yet. Scope 0 is none. */
void scope_lists_add(scope_lists *self, uint32_t block, uint64_t key, uint32_t scope);
/* Takes the block out of its scope, if it has one. */
void scope_lists_remove(scope_lists *self, uint32_t block);
/* The block's scope, or 0. */
uint32_t scope_lists_get(const scope_lists *self, uint32_t block);
/* Finds the key of one block of the scope. */
bool scope_lists_find(const scope_lists *self, uint32_t scope, uint64_t *key);
void scope_lists_release(scope_lists *self);

#endif
