#include "replay.h"

/* An object's key is its offset. Groups of already live objects have keys beyond any file. */
#define GROUP_KEY(index) ((uint64_t)1 << 63 | (index)*8)

void replay_flush(replay *self)
{
    self->tables->host->heap_events(self->heap, self->events, self->event_count);
    self->event_count = 0;
}

static inline void add_event(replay *self, yprof_heap_verb verb, uint64_t key, uint32_t context,
                             uint32_t objects)
{
    const object_kind kind = kind_of_context(self->tables, context);
    const uint64_t change = verb == YPROF_FREED ? -(uint64_t)objects : objects;
    self->live_objects += change;
    self->live_bytes += change * kind.size;
    self->events[self->event_count++] =
        (yprof_heap_event){self->time, key,       kind.size, verb,       self->thread,
                           kind.stack, kind.type, objects,   context + 1};
    if (self->event_count == EVENT_BATCH)
        replay_flush(self);
}

static inline void advance(replay *self, heapprof_record record)
{
    self->time = YPROF_MAX(self->time, (int64_t)record.time * MILLISECOND);
}

static yprof_cell measured(const replay *self, uint64_t bytes)
{
    return self->reader->file->has_tables ? (yprof_cell)bytes : YPROF_NIL;
}

static void allocation(void *state, heapprof_record record, uint32_t context)
{
    replay *self = state;
    advance(self, record);
    survival_allocation(&self->ages, context);
    add_event(self, YPROF_ALLOCATED, record.offset, context, 1);
}

static void collection(void *state, heapprof_record record)
{
    replay *self = state;
    advance(self, record);
    survival_collection(&self->ages, record.offset);
    self->collection = record.offset;
    self->bytes_before = self->live_bytes;
    self->objects_before = self->live_objects;
}

static void freed(void *state, heapprof_record object, uint32_t context)
{
    replay *self = state;
    if (object.offset < self->carried->window)
        return;
    survival_freed(&self->ages, object.offset, context);
    add_event(self, YPROF_FREED, object.offset, context, 1);
}

static void collected(void *state, bool whole)
{
    replay *self = state;
    survival_collected(&self->ages);
    for (; self->next_group < self->carried->groups.count; self->next_group++) {
        const live_group group = self->carried->groups.items[self->next_group];
        if (group.collection != self->collection)
            break;
        add_event(self, YPROF_FREED, GROUP_KEY(self->next_group), group.context, group.objects);
    }
    const heapprof_position *at = &self->reader->at;
    ADD_ROW(self->tables, TABLE_GCS, (yprof_cell)at->collections, self->time,
            measured(self, self->bytes_before), measured(self, self->live_bytes),
            whole ? (yprof_cell)(self->objects_before - self->live_objects) : YPROF_NIL,
            whole ? (yprof_cell)self->live_objects : YPROF_NIL, nil_if_zero(at->heap_size),
            (yprof_cell)self->collection, self->thread, (yprof_cell)at->events);
}

static void add_heap_size(replay *self)
{
    static const char name[] = "heap_size";
    const yprof_host *host = self->tables->host;
    const heapprof_position *at = &self->reader->at;
    ADD_ROW(self->tables, TABLE_COUNTERS, host->string(host, name, strlen(name)), self->time,
            (yprof_cell)at->heap_size, self->thread, (yprof_cell)at->resize_event);
}

static void resize(void *state, heapprof_record record, uint64_t heap_size)
{
    (void)heap_size;
    advance(state, record);
    add_heap_size(state);
}

/* Adds a row for each context that is live, and returns their objects. Bytes by type come from
 * these where sizes are known, since the stored ones may have wrapped. */
static uint64_t add_live_contexts(replay *self, yprof_cell index, const heapprof_checkpoint *live)
{
    const heapprof_file *file = self->reader->file;
    uint64_t objects = 0;
    self->type_bytes.count = 0;
    YPROF_RESIZE(&self->type_bytes, file->types.count);
    for (size_t i = 0; !file->has_tables && i < live->types; i++)
        YPROF_PUSH(&self->type_bytes, live->bytes[i]);
    const uint32_t *counts = live->objects;
    for (size_t i = 0, contexts = live->contexts; i < contexts; i++) {
        if (!counts[i])
            continue;
        objects += counts[i];
        ADD_ROW(self->tables, TABLE_CHECKPOINT_CONTEXTS, index, (yprof_cell)i, counts[i]);
        if (file->has_tables)
            self->type_bytes.items[file->contexts.items[i].type] +=
                (uint64_t)counts[i] * file->contexts.items[i].size;
    }
    return objects;
}

static void checkpoint(void *state, heapprof_record record, const heapprof_checkpoint *live)
{
    replay *self = state;
    import_tables *tables = self->tables;
    const yprof_cell index = (yprof_cell)self->reader->at.checkpoints;
    const uint64_t objects = add_live_contexts(self, index, live);
    uint64_t bytes = 0;
    advance(self, record);
    for (size_t i = 0; i < self->type_bytes.count; i++) {
        bytes += self->type_bytes.items[i];
        if (self->type_bytes.items[i])
            ADD_ROW(tables, TABLE_CHECKPOINT_TYPES, index, (yprof_cell)i,
                    i < tables->types.count ? tables->types.items[i] : YPROF_NIL,
                    (yprof_cell)self->type_bytes.items[i]);
    }
    ADD_ROW(tables, TABLE_CHECKPOINTS, index, self->time, (yprof_cell)objects, (yprof_cell)bytes,
            (yprof_cell)record.offset, (yprof_cell)self->reader->at.events);
}

heapprof_visitor replay_visitor(replay *self)
{
    return (heapprof_visitor){self, allocation, collection, freed, collected, resize, checkpoint};
}

void replay_begin(replay *self, import_tables *tables, const heapprof_reader *reader,
                  const already_live *carried, const char *command, int64_t time)
{
    const yprof_host *host = tables->host;
    const uint32_t flags = YPROF_HEAP_COLLECTED | YPROF_HEAP_NO_ADDRESSES | YPROF_HEAP_IMPORTED |
                           (reader->file->has_tables ? 0 : YPROF_HEAP_NO_SIZES);
    *self = (replay){tables, reader, carried, .ages.tables = tables, .time = time};
    self->heap = host->heap(host, &(yprof_heap_info){"managed", flags});
    self->thread = host->begin_process(host, command, time);
    if (reader->at.heap_size)
        add_heap_size(self);
    for (size_t i = 0; i < carried->groups.count; i++)
        add_event(self, YPROF_ALREADY_LIVE, GROUP_KEY(i), carried->groups.items[i].context,
                  carried->groups.items[i].objects);
}

void replay_release(replay *self)
{
    survival_release(&self->ages);
    YPROF_RELEASE(&self->type_bytes);
}
