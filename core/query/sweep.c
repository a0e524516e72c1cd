#include "query/sweep.h"

/* Pending frees are kept in buckets of 2^BUCKET_BITS events, not in a priority queue. */
enum { BUCKET_BITS = 15, MAX_EVENTS_PER_ALLOCATION = 16 };

typedef struct free_event {
    int64_t event;
    int64_t bytes;
    uint32_t blocks;
    uint32_t group;
} free_event;

typedef struct free_bucket {
    YPROF_ARRAY(free_event) frees;
} free_bucket;

typedef struct alloc_index {
    const yprof_cell *events;
    size_t count;
    int64_t first, last;
    const uint16_t *next; /* by event from `first`; NULL if allocations are too sparse */
} alloc_index;

static alloc_index index_allocations(sweep *self, const yprof_cell *events, size_t count)
{
    alloc_index index = {events, count, events[0], events[count - 1]};
    const uint64_t span = (uint64_t)(index.last - index.first);
    if (span >= count * MAX_EVENTS_PER_ALLOCATION)
        return index;
    self->next_allocation.count = 0;
    YPROF_RESIZE(&self->next_allocation, span + 1);
    uint16_t *next = self->next_allocation.items;
    for (size_t i = 0; i < count; i++)
        next[YPROF_MIN((uint64_t)(events[i] - index.first), span)] = 1;
    for (size_t i = 1; i <= span; i++)
        next[i] += next[i - 1];
    index.next = next;
    return index;
}

/* The first allocation after an event that is before the last one. */
static inline uint32_t allocation_after(const alloc_index *index, int64_t event)
{
    if (event < index->first)
        return 0;
    if (index->next)
        return index->next[event - index->first];
    size_t low = 0;
    for (size_t left = index->count; left > 1; left -= left / 2)
        low += index->events[low + left / 2] < event ? left / 2 : 0;
    return (uint32_t)low + 1;
}

static change change_of(free_event end)
{
    return (change){-end.bytes, -(int64_t)end.blocks, end.group, NO_ROW};
}

/* Returns how many of the pending frees come before the last allocation. */
static size_t count_pending(sweep *self, const alloc_index *index, size_t end_bucket)
{
    size_t due = 0;
    for (size_t bucket = self->first_bucket; bucket < end_bucket; bucket++) {
        YPROF_EACH (each, &self->pending.items[bucket].frees) {
            if (each->event < index->last) {
                self->offsets.items[allocation_after(index, each->event)]++;
                due++;
            }
        }
    }
    return due;
}

static void emit_pending(sweep *self, const alloc_index *index, size_t end_bucket)
{
    change *changes = self->changes.items;
    uint32_t *offsets = self->offsets.items;
    for (size_t bucket = self->first_bucket; bucket < end_bucket; bucket++) {
        free_bucket *list = &self->pending.items[bucket];
        size_t kept = 0;
        YPROF_EACH (each, &list->frees) {
            if (each->event < index->last)
                changes[offsets[allocation_after(index, each->event)]++] = change_of(*each);
            else
                list->frees.items[kept++] = *each;
        }
        list->frees.count = kept;
        if (kept == 0)
            YPROF_RELEASE(&list->frees);
    }
}

static void postpone(sweep *self, free_event next)
{
    const size_t bucket = (size_t)(next.event >> BUCKET_BITS);
    if (bucket >= self->pending.count)
        YPROF_RESIZE(&self->pending, bucket + 1);
    YPROF_PUSH(&self->pending.items[bucket].frees, next);
}

typedef struct block_cells {
    const yprof_cell *died, *bytes, *weights;
    const uint32_t *groups;
} block_cells;

static inline free_event free_of(block_cells blocks, size_t row)
{
    const uint64_t weight = blocks.weights ? (uint64_t)blocks.weights[row] : 1;
    const uint64_t bytes = blocks.bytes[row] == YPROF_NIL ? 0 : (uint64_t)blocks.bytes[row];
    return (free_event){blocks.died[row], (int64_t)(bytes * weight), (uint32_t)weight,
                        blocks.groups ? blocks.groups[row] : 0};
}

/* A counting sort: `offsets` first counts the frees before each allocation. */
static void interleave(sweep *self, alloc_index index, block_cells blocks, int64_t last_allocation)
{
    const size_t last_bucket = (size_t)(index.last >> BUCKET_BITS);
    const size_t end_bucket = YPROF_MIN(last_bucket + 1, self->pending.count);
    uint32_t *offsets = self->offsets.items;
    size_t count = index.count + count_pending(self, &index, end_bucket);
    for (size_t row = 0; row < index.count; row++) {
        if (blocks.died[row] < index.last) {
            offsets[allocation_after(&index, blocks.died[row])]++;
            count++;
        }
    }
    YPROF_RESERVE(&self->changes, count);
    self->changes.count = count;
    change *changes = self->changes.items;
    uint32_t next = 0;
    for (uint32_t row = 0; row < index.count; row++) {
        const free_event end = free_of(blocks, row);
        const uint32_t position = next + offsets[row];
        offsets[row] = next;
        changes[position] = (change){end.bytes, end.blocks, end.group, row};
        next = position + 1;
    }
    offsets[index.count] = next;

    emit_pending(self, &index, end_bucket);
    self->first_bucket = last_bucket;
    for (size_t row = 0; row < index.count; row++) {
        const free_event end = free_of(blocks, row);
        if (end.event < index.last)
            changes[offsets[allocation_after(&index, end.event)]++] = change_of(end);
        else if (end.event < last_allocation)
            postpone(self, end);
    }
}

bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, yprof_error *error)
{
    static const size_t columns[] = {HEAP_BORN, HEAP_DIED, HEAP_BYTES};
    const stored_heap *heap = cursor->query->heap;
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const yprof_cell *weights = NULL;
    cell_range last_allocations;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error) ||
        !cursor_weights(cursor, &weights, error) ||
        !heap_range(heap, chunk_count(heap->rows) - 1, HEAP_BORN, &last_allocations, error))
        return false;
    self->offsets.count = 0;
    YPROF_RESIZE(&self->offsets, cursor->rows + 1);
    interleave(self, index_allocations(self, cells[0], cursor->rows),
               (block_cells){cells[1], cells[2], weights, groups}, last_allocations.max);
    return true;
}

void sweep_release(sweep *self)
{
    YPROF_EACH (list, &self->pending)
        YPROF_RELEASE(&list->frees);
    YPROF_RELEASE(&self->pending);
    YPROF_RELEASE(&self->changes);
    YPROF_RELEASE(&self->offsets);
    YPROF_RELEASE(&self->next_allocation);
}
