#include "heritage.h"

static void change(heritage *self, uint32_t context, int64_t objects)
{
    if (context >= self->live.count)
        YPROF_RESIZE(&self->live, (size_t)context + 1);
    self->live.items[context] += objects;
    if (self->live.items[context] < 0 && !self->overdrawn)
        self->overdrawn = self->collection;
}

static void count_allocation(void *self, heapprof_record record, uint32_t context)
{
    (void)record;
    change(self, context, 1);
}

static void note_collection(void *state, heapprof_record record)
{
    ((heritage *)state)->collection = record.offset;
}

static void count_freed(void *self, heapprof_record allocation, uint32_t context)
{
    (void)allocation;
    change(self, context, -1);
}

static void count_anew(void *state, heapprof_record record, const heapprof_checkpoint *live)
{
    (void)record;
    heritage *self = state;
    self->live.count = 0;
    for (size_t i = 0; i < live->contexts; i++)
        YPROF_PUSH(&self->live, live->objects[i]);
}

heapprof_visitor heritage_counter(heritage *self)
{
    return (heapprof_visitor){self, count_allocation, note_collection, count_freed,
                              .checkpoint = count_anew};
}

static void add_groups(heritage *self, uint64_t collection, uint32_t context, int64_t objects)
{
    for (; objects > 0; objects -= UINT32_MAX)
        YPROF_PUSH(&self->groups, {collection, context, (uint32_t)YPROF_MIN(objects, UINT32_MAX)});
}

static void group_freed(void *state, heapprof_record allocation, uint32_t context)
{
    heritage *self = state;
    if (allocation.offset < self->window)
        tally_add(&self->dying, context);
}

static void group_collected(void *state, bool whole)
{
    (void)whole;
    heritage *self = state;
    uint32_t context = 0;
    for (uint64_t objects = 0; tally_take(&self->dying, &context, &objects);) {
        change(self, context, -(int64_t)objects);
        add_groups(self, self->collection, context, (int64_t)objects);
    }
}

heapprof_visitor heritage_grouper(heritage *self)
{
    return (heapprof_visitor){self, .collection = note_collection, group_freed, group_collected};
}

void heritage_settle(heritage *self)
{
    for (size_t context = 0; context < self->live.count; context++)
        add_groups(self, 0, (uint32_t)context, self->live.items[context]);
}

void heritage_release(heritage *self)
{
    YPROF_RELEASE(&self->groups);
    YPROF_RELEASE(&self->live);
    tally_release(&self->dying);
}
