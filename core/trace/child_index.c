#include "trace/child_index.h"

enum { FIRST_CAPACITY = 2, MAX_FULL_CAPACITY = 4 };

static void table_add(child_slot *table, child_slot added)
{
    *child_table_probe(table, added.location) = added;
    table->count++;
}

/* Returns where it lies. */
static uint32_t new_table(child_index *self, uint32_t capacity)
{
    const size_t at = self->slots.count;
    YPROF_RESIZE(&self->slots, at + 1 + capacity);
    self->slots.items[at].capacity = capacity;
    return (uint32_t)at;
}

static uint32_t table_with_space(child_index *self, const yprof_node *nodes, uint32_t children)
{
    if (children < CHILD_TABLE) {
        const uint32_t at = new_table(self, FIRST_CAPACITY);
        table_add(&self->slots.items[at], (child_slot){{nodes[children].location, children}});
        return at;
    }
    const uint32_t old_at = children - CHILD_TABLE;
    const child_slot old = self->slots.items[old_at];
    if (old.count < (old.capacity <= MAX_FULL_CAPACITY ? old.capacity : old.capacity / 4 * 3))
        return old_at;
    const uint32_t at = new_table(self, old.capacity * 2);
    for (uint32_t i = 1; i <= old.capacity; i++)
        if (self->slots.items[old_at + i].stack)
            table_add(&self->slots.items[at], self->slots.items[old_at + i]);
    return at;
}

void child_index_update(child_index *self, const yprof_node *nodes, size_t count)
{
    while (self->by_parent.count < count) {
        const uint32_t stack = (uint32_t)self->by_parent.count;
        YPROF_PUSH(&self->by_parent, 0);
        if (stack == 0)
            continue;
        uint32_t *siblings = &self->by_parent.items[nodes[stack].parent];
        if (!*siblings) {
            *siblings = stack;
            continue;
        }
        const uint32_t at = table_with_space(self, nodes, *siblings);
        *siblings = CHILD_TABLE + at;
        table_add(&self->slots.items[at], (child_slot){{nodes[stack].location, stack}});
    }
}

void child_index_release(child_index *self)
{
    YPROF_RELEASE(&self->by_parent);
    YPROF_RELEASE(&self->slots);
}
