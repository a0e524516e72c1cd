#include "survival.h"

static uint64_t key_of(survival *self, uint32_t context, size_t number)
{
    return (uint64_t)kind_of_context(self->tables, context).type << 32 | (uint32_t)number;
}

static void close_generation(survival *self)
{
    uint32_t context = 0;
    for (uint64_t objects = 0; context_counts_pop(&self->allocated, &context, &objects);)
        *yprof_map_slot(&self->live, key_of(self, context, self->collections.count)) += objects;
}

void survival_collection(survival *self, uint64_t offset)
{
    close_generation(self);
    YPROF_PUSH(&self->collections, offset);
}

void survival_collected(survival *self)
{
    const size_t survived = self->collections.count - 1 - self->generation;
    uint32_t context = 0;
    for (uint64_t objects = 0; context_counts_pop(&self->freeing, &context, &objects);) {
        const uint64_t key = key_of(self, context, self->generation);
        const uint64_t live = yprof_map_remove(&self->live, key);
        if (live > objects)
            *yprof_map_slot(&self->live, key) = live - objects;
        else if (live < objects && !self->bad_collection)
            self->bad_collection = YPROF_LAST(&self->collections);
        *yprof_map_slot(&self->freed_by_age, key_of(self, context, survived)) += objects;
    }
}

void survival_select_generation(survival *self, uint64_t object)
{
    survival_collected(self);
    const uint64_t *collections = self->collections.items;
    size_t low = 0;
    for (size_t high = self->collections.count - 1; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (collections[middle] <= object)
            low = middle + 1;
        else
            high = middle;
    }
    self->generation = low;
    self->first = low ? collections[low - 1] : 0;
    self->end = collections[low];
}

static void write_rows(survival *self, const yprof_map *objects, bool freed)
{
    for (const yprof_map_entry *each = NULL; (each = yprof_map_next(objects, each));) {
        const uint32_t number = (uint32_t)each->key;
        ADD_ROW(self->tables, TABLE_SURVIVALS, nil_if_zero(each->key >> 32),
                freed ? number : (yprof_cell)self->collections.count - number, freed,
                (yprof_cell)each->value);
    }
}

void survival_write(survival *self)
{
    close_generation(self);
    write_rows(self, &self->freed_by_age, true);
    write_rows(self, &self->live, false);
}

void survival_release(survival *self)
{
    YPROF_RELEASE(&self->collections);
    yprof_map_release(&self->live);
    yprof_map_release(&self->freed_by_age);
    context_counts_release(&self->allocated);
    context_counts_release(&self->freeing);
}
