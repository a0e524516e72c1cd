#include "already_live.h"

static void change(already_live *self, uint32_t context, int64_t objects)
{
    if (context >= self->live.count)
        YPROF_RESIZE(&self->live, (size_t)context + 1);
    self->live.items[context] += objects;
    if (self->live.items[context] < 0 && !self->bad_collection)
        self->bad_collection = self->collection;
}

static void count_allocation(void *self, heapprof_record record, uint32_t context)
{
    (void)record;
    change(self, context, 1);
}

static void note_collection(void *state, heapprof_record record)
{
    ((already_live *)state)->collection = record.offset;
}

static void count_freed(void *self, heapprof_record allocation, uint32_t context)
{
    (void)allocation;
    change(self, context, -1);
}

static void count_checkpoint(void *state, heapprof_record record, const heapprof_checkpoint *live)
{
    (void)record;
    already_live *self = state;
    self->live.count = 0;
    for (size_t i = 0; i < live->contexts; i++)
        YPROF_PUSH(&self->live, live->objects[i]);
}

heapprof_visitor already_live_counter(already_live *self)
{
    return (heapprof_visitor){self, count_allocation, note_collection, count_freed,
                              .checkpoint = count_checkpoint};
}

static void add_groups(already_live *self, uint64_t collection, uint32_t context, int64_t objects)
{
    for (; objects > 0; objects -= UINT32_MAX)
        YPROF_PUSH(&self->groups, {collection, context, (uint32_t)YPROF_MIN(objects, UINT32_MAX)});
}

static void group_freed(void *state, heapprof_record allocation, uint32_t context)
{
    already_live *self = state;
    if (allocation.offset < self->window)
        context_counts_add(&self->freeing, context);
}

static void group_collected(void *state, bool whole)
{
    (void)whole;
    already_live *self = state;
    uint32_t context = 0;
    for (uint64_t objects = 0; context_counts_pop(&self->freeing, &context, &objects);) {
        change(self, context, -(int64_t)objects);
        add_groups(self, self->collection, context, (int64_t)objects);
    }
}

heapprof_visitor already_live_grouper(already_live *self)
{
    return (heapprof_visitor){self, .collection = note_collection, group_freed, group_collected};
}

void already_live_finish(already_live *self)
{
    for (size_t context = 0; context < self->live.count; context++)
        add_groups(self, 0, (uint32_t)context, self->live.items[context]);
}

void already_live_release(already_live *self)
{
    YPROF_RELEASE(&self->groups);
    YPROF_RELEASE(&self->live);
    context_counts_release(&self->freeing);
}
