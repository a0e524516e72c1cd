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

static inline void make_due(sweep *self, const births *index, death next)
{
    const uint32_t before = birth_after(index, next.event);
    self->places.items[before]++;
    YPROF_PUSH(&self->due, {-next.bytes, -(int64_t)next.blocks, next.group, before});
}

static void collect_waiting(sweep *self, const births *index)
{
    const size_t last_era = (size_t)(index->last >> ERA_BITS);
    for (size_t era = self->first_era; era <= last_era && era < self->later.count; era++) {
        death_list *list = &self->later.items[era];
        size_t kept = 0;
        YPROF_EACH (each, &list->deaths) {
            if (each->event < index->last)
                make_due(self, index, *each);
            else
                list->deaths.items[kept++] = *each;
        }
        list->deaths.count = kept;
        if (kept == 0)
            YPROF_RELEASE(&list->deaths);
    }
    self->first_era = last_era;
}

static void postpone(sweep *self, death next)
{
    const size_t era = (size_t)(next.event >> ERA_BITS);
    if (era >= self->later.count)
        YPROF_RESIZE(&self->later, era + 1);
    YPROF_PUSH(&self->later.items[era].deaths, next);
}

typedef struct block_cells {
    const yprof_cell *bytes, *weights;
    const uint32_t *groups;
} block_cells;

static inline change birth_of(const block_cells *blocks, size_t row)
{
    const int64_t weight = blocks->weights ? blocks->weights[row] : 1;
    const uint64_t bytes = blocks->bytes[row] == YPROF_NIL ? 0 : (uint64_t)blocks->bytes[row];
    return (change){(int64_t)(bytes * (uint64_t)weight), weight,
                    blocks->groups ? blocks->groups[row] : 0, (uint32_t)row};
}

/* A counting sort: `places` turns from the number of deaths before each birth into their place. */
static void interleave(sweep *self, const block_cells *blocks, size_t rows)
{
    uint32_t *places = self->places.items;
    YPROF_RESERVE(&self->changes, rows + self->due.count);
    self->changes.count = rows + self->due.count;
    change *changes = self->changes.items;
    uint32_t next = 0;
    for (size_t row = 0; row < rows; row++) {
        const uint32_t birth = next + places[row];
        places[row] = next;
        changes[birth] = birth_of(blocks, row);
        next = birth + 1;
    }
    places[rows] = next;
    YPROF_EACH (each, &self->due)
        changes[places[each->row]++] = (change){each->bytes, each->blocks, each->group, A_DEATH};
}

bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, yprof_error *error)
{
    static const size_t columns[] = {HEAP_BORN, HEAP_DIED, HEAP_BYTES};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    block_cells blocks = {.groups = groups};
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error) ||
        !cursor_weights(cursor, &blocks.weights, error))
        return false;
    blocks.bytes = cells[2];
    const size_t rows = cursor->rows;
    const int64_t events = cursor->query->heap->events;
    const births index = index_births(self, cells[0], rows);
    self->due.count = self->places.count = 0;
    YPROF_RESIZE(&self->places, rows + 1);
    collect_waiting(self, &index);
    for (size_t row = 0; row < rows; row++) {
        const change birth = birth_of(&blocks, row);
        const death end = {cells[1][row], birth.bytes, (uint32_t)birth.blocks, birth.group};
        if (end.event < index.last)
            make_due(self, &index, end);
        else if (end.event < events) /* no birth follows the last event */
            postpone(self, end);
    }
    interleave(self, &blocks, rows);
    return true;
}

void sweep_release(sweep *self)
{
    YPROF_EACH (list, &self->later)
        YPROF_RELEASE(&list->deaths);
    YPROF_RELEASE(&self->later);
    YPROF_RELEASE(&self->changes);
    YPROF_RELEASE(&self->due);
    YPROF_RELEASE(&self->places);
    YPROF_RELEASE(&self->next_birth);
}
