/* Finds a node of the stack tree by its parent and its location. Each parent has a table of its
 * own, so the part of the tree that a program is in stays in the cache. Most have only one child,
 * and need none. */
#ifndef CORE_TRACE_CHILD_INDEX_H
#define CORE_TRACE_CHILD_INDEX_H

#include <yprof/model.h>
#include <yprof/support/array.h>

typedef union child_slot {
    struct {
        uint32_t location, stack; /* the stack is 0 in a vacant one */
    };
    struct {
        uint32_t capacity, count; /* of the table that follows */
    };
} child_slot;

/* Zeroed, it is empty. */
typedef struct child_index {
    /* By stack: 0, its only child, or CHILD_TABLE plus where its table lies in `slots`. */
    YPROF_ARRAY(uint32_t) by_parent;
    YPROF_ARRAY(child_slot) slots;
} child_index;

#define CHILD_TABLE (1U << 31)

/* The location's slot, or else a vacant one; NULL if the table is full. */
static inline child_slot *child_table_probe(child_slot *table, uint32_t location_id)
{
    const uint32_t start = (uint32_t)(location_id * 0x9e3779b97f4a7c15U >> 32);
    for (uint32_t step = 0; step < table->capacity; step++) {
        child_slot *slot = &table[1 + ((start + step) & (table->capacity - 1))];
        if (slot->location == location_id || !slot->stack)
            return slot;
    }
    return NULL;
}

/* 0 if there is none. */
static inline uint32_t child_index_find(const child_index *self, const yprof_node *nodes,
                                        yprof_node wanted)
{
    const uint32_t child =
        wanted.parent < self->by_parent.count ? self->by_parent.items[wanted.parent] : 0;
    if (child < CHILD_TABLE)
        return nodes[child].location == wanted.location ? child : 0;
    const child_slot *slot =
        child_table_probe(&self->slots.items[child - CHILD_TABLE], wanted.location);
    return slot ? slot->stack : 0;
}

/* Takes in those of the nodes that it lacks. */
void child_index_update(child_index *self, const yprof_node *nodes, size_t count);

void child_index_release(child_index *self);

#endif
