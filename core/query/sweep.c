#include "query/sweep.h"

/* Deaths wait in a list for each era of 2^ERA_BITS events, which spares a priority queue. */
enum { ERA_BITS = 15, MOST_EVENTS_A_BIRTH = 16 };

typedef struct death {
    int64_t event;
    int64_t bytes;
    uint32_t blocks;
    uint32_t group;
} death;

typedef struct death_list {
    YPROF_ARRAY(death) deaths;
} death_list;

typedef struct births {
    const yprof_cell *events;
    size_t count;
    int64_t first, last;
    const uint16_t *next; /* by event from `first`; NULL where births are too sparse for that */
} births;

static births index_births(sweep *self, const yprof_cell *events, size_t count)
{
    births index = {events, count, events[0], events[count - 1]};
    const uint64_t span = (uint64_t)(index.last - index.first);
    if (span >= count * MOST_EVENTS_A_BIRTH)
        return index;
    self->next_birth.count = 0;
    YPROF_RESIZE(&self->next_birth, span + 1);
    uint16_t *next = self->next_birth.items;
    for (size_t i = 0; i < count; i++)
        next[YPROF_MIN((uint64_t)(events[i] - index.first), span)] = 1;
    for (size_t i = 1; i <= span; i++)
        next[i] += next[i - 1];
    index.next = next;
    return index;
}

/* The first birth after an event that is before the last one. */
static inline uint32_t birth_after(const births *index, int64_t event)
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

static change change_of(death end)
{
    return (change){-end.bytes, -(int64_t)end.blocks, end.group, A_DEATH};
}

/* Returns how many of the waiting deaths come before the last birth. */
static size_t count_waiting(sweep *self, const births *index, size_t end_era)
{
    size_t due = 0;
    for (size_t era = self->first_era; era < end_era; era++) {
        YPROF_EACH (each, &self->later.items[era].deaths) {
            if (each->event < index->last) {
                self->places.items[birth_after(index, each->event)]++;
                due++;
            }
        }
    }
    return due;
}

static void place_waiting(sweep *self, const births *index, size_t end_era)
{
    change *changes = self->changes.items;
    uint32_t *places = self->places.items;
    for (size_t era = self->first_era; era < end_era; era++) {
        death_list *list = &self->later.items[era];
        size_t kept = 0;
        YPROF_EACH (each, &list->deaths) {
            if (each->event < index->last)
                changes[places[birth_after(index, each->event)]++] = change_of(*each);
            else
                list->deaths.items[kept++] = *each;
        }
        list->deaths.count = kept;
        if (kept == 0)
            YPROF_RELEASE(&list->deaths);
    }
}

static void postpone(sweep *self, death next)
{
    const size_t era = (size_t)(next.event >> ERA_BITS);
    if (era >= self->later.count)
        YPROF_RESIZE(&self->later, era + 1);
    YPROF_PUSH(&self->later.items[era].deaths, next);
}

typedef struct block_cells {
    const yprof_cell *died, *bytes, *weights;
    const uint32_t *groups;
} block_cells;

static inline death death_of(block_cells blocks, size_t row)
{
    const uint64_t weight = blocks.weights ? (uint64_t)blocks.weights[row] : 1;
    const uint64_t bytes = blocks.bytes[row] == YPROF_NIL ? 0 : (uint64_t)blocks.bytes[row];
    return (death){blocks.died[row], (int64_t)(bytes * weight), (uint32_t)weight,
                   blocks.groups ? blocks.groups[row] : 0};
}

/* A counting sort: `places` turns from the number of deaths before each birth into their place. */
static void interleave(sweep *self, births index, block_cells blocks, int64_t last_birth)
{
    const size_t last_era = (size_t)(index.last >> ERA_BITS);
    const size_t end_era = YPROF_MIN(last_era + 1, self->later.count);
    uint32_t *places = self->places.items;
    size_t count = index.count + count_waiting(self, &index, end_era);
    for (size_t row = 0; row < index.count; row++) {
        if (blocks.died[row] < index.last) {
            places[birth_after(&index, blocks.died[row])]++;
            count++;
        }
    }
    YPROF_RESERVE(&self->changes, count);
    self->changes.count = count;
    change *changes = self->changes.items;
    uint32_t next = 0;
    for (uint32_t row = 0; row < index.count; row++) {
        const death end = death_of(blocks, row);
        const uint32_t birth = next + places[row];
        places[row] = next;
        changes[birth] = (change){end.bytes, end.blocks, end.group, row};
        next = birth + 1;
    }
    places[index.count] = next;

    place_waiting(self, &index, end_era);
    self->first_era = last_era;
    for (size_t row = 0; row < index.count; row++) {
        const death end = death_of(blocks, row);
        if (end.event < index.last)
            changes[places[birth_after(&index, end.event)]++] = change_of(end);
        else if (end.event < last_birth)
            postpone(self, end);
    }
}

bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, yprof_error *error)
{
    static const size_t columns[] = {HEAP_BORN, HEAP_DIED, HEAP_BYTES};
    const stored_heap *heap = cursor->query->heap;
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const yprof_cell *weights = NULL;
    cell_range last_births;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error) ||
        !cursor_weights(cursor, &weights, error) ||
        !heap_range(heap, chunk_count(heap->rows) - 1, HEAP_BORN, &last_births, error))
        return false;
    self->places.count = 0;
    YPROF_RESIZE(&self->places, cursor->rows + 1);
    interleave(self, index_births(self, cells[0], cursor->rows),
               (block_cells){cells[1], cells[2], weights, groups}, last_births.max);
    return true;
}

void sweep_release(sweep *self)
{
    YPROF_EACH (list, &self->later)
        YPROF_RELEASE(&list->deaths);
    YPROF_RELEASE(&self->later);
    YPROF_RELEASE(&self->changes);
    YPROF_RELEASE(&self->places);
    YPROF_RELEASE(&self->next_birth);
}
