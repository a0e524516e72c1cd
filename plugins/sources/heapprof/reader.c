#include "reader.h"

enum {
    STEP_BYTES = 1 << 17, /* it stays in the processor's cache */
    ALLOCATION_BYTES = 8,
    FREED_BYTES = 16,
    SPECIAL_BYTES = 12,
    RESIZE_BYTES = SPECIAL_BYTES + 4,
    CHECKPOINT_BYTES = SPECIAL_BYTES + 8, /* before its arrays */
};

/* The bytes of one step. Each parse_ function moves `at` past the complete records that it read. */
typedef struct read_buffer {
    const heapprof_visitor *visitor;
    const char *bytes;
    uint64_t start, at, end; /* offsets in the file */
    yprof_error *error;
} read_buffer;

static const char *next_bytes(const read_buffer *from)
{
    return from->bytes + (from->at - from->start);
}

/* Sizes are stored modulo 2^32, so a heap of 2 GiB or more that seems to shrink has wrapped around.
 */
static uint64_t next_heap_size(uint64_t last, uint32_t stored)
{
    return last >> 31 ? last + (uint32_t)(stored - last) : stored;
}

/* The 64-bit offset of an object that a collection frees: the last one with these low bits that is
 * not known to have been written after the object's time. */
static uint64_t full_offset(const heapprof_reader *self, uint32_t low_bits, uint32_t time)
{
    size_t later = 0;
    for (size_t end = self->time_index.count; later < end;) {
        const size_t middle = later + (end - later) / 2;
        if (self->time_index.items[middle].time > time)
            end = middle;
        else
            later = middle + 1;
    }
    uint64_t before = self->at.collection;
    if (later < self->time_index.count)
        before = YPROF_MIN(before, self->time_index.items[later].offset);
    return before > low_bits ? low_bits + (before - 1 - low_bits) / OFFSET_WRAP * OFFSET_WRAP
                             : low_bits;
}

static void add_to_time_index(heapprof_reader *self, heapprof_record record)
{
    if (self->file->records_end > OFFSET_WRAP &&
        (self->time_index.count == 0 ||
         (record.time > YPROF_LAST(&self->time_index).time &&
          record.offset > YPROF_LAST(&self->time_index).offset + STEP_BYTES)))
        YPROF_PUSH(&self->time_index, record);
}

static bool no_such_context(const heapprof_reader *self, uint64_t offset, uint32_t context,
                            yprof_error *error)
{
    return fail_at(error, offset, "there is no context %u; the file has %zu%s", context,
                   self->contexts, self->file->has_tables ? "" : " so far");
}

/* Stops at a record that is not an allocation, or is after `until`. */
static bool parse_allocations(heapprof_reader *self, read_buffer *from)
{
    const heapprof_visitor visitor = *from->visitor;
    const int64_t until = YPROF_MIN(self->until, (int64_t)SPECIAL_BIT - 1);
    const char *bytes = next_bytes(from);
    uint64_t at = from->at;
    for (; from->end - at >= ALLOCATION_BYTES && word_at(bytes) <= until;
         at += ALLOCATION_BYTES, bytes += ALLOCATION_BYTES) {
        const uint32_t context = word_at(bytes + 4);
        if (context >= self->contexts) {
            if (self->file->has_tables || context > self->contexts)
                return no_such_context(self, at + 4, context, from->error);
            self->contexts++;
        }
        if (visitor.allocation)
            visitor.allocation(visitor.self, (heapprof_record){word_at(bytes), at}, context);
    }
    if (at > from->at)
        add_to_time_index(self, (heapprof_record){word_at(next_bytes(from)), from->at});
    from->at = at;
    return true;
}

static void end_collection(heapprof_reader *self, const heapprof_visitor *visitor, bool whole)
{
    self->at.collection = 0;
    if (visitor->collected)
        visitor->collected(visitor->self, whole);
}

static bool parse_freed(heapprof_reader *self, read_buffer *from)
{
    const heapprof_visitor visitor = *from->visitor;
    const uint64_t collection = self->at.collection;
    for (; from->end - from->at >= FREED_BYTES; from->at += FREED_BYTES) {
        const char *bytes = next_bytes(from);
        heapprof_record object = {word_at(bytes + 8), long_at(bytes)};
        const uint32_t context = word_at(bytes + 12);
        if (!(object.offset | object.time | context)) {
            from->at += FREED_BYTES;
            end_collection(self, &visitor, true);
            break;
        }
        if (collection > OFFSET_WRAP)
            object.offset = full_offset(self, (uint32_t)object.offset, object.time);
        else if (collection > INT32_MAX) /* the writer may have extended a sign */
            object.offset = (uint32_t)object.offset;
        if (object.offset < HEADER_BYTES || object.offset >= collection)
            return fail_at(
                from->error, from->at,
                "a collection frees an object at offset %llu, where none was allocated before it",
                (unsigned long long)object.offset);
        if (context >= self->contexts)
            return no_such_context(self, from->at + 12, context, from->error);
        if (visitor.freed)
            visitor.freed(visitor.self, object, context);
    }
    return true;
}

/* Its arrays may extend past the buffer, so they are read separately. */
static bool parse_checkpoint(heapprof_reader *self, read_buffer *from, heapprof_record record)
{
    const heapprof_file *file = self->file;
    const size_t contexts = word_at(next_bytes(from) + SPECIAL_BYTES);
    const size_t types = word_at(next_bytes(from) + SPECIAL_BYTES + 4);
    const size_t known_types = file->has_tables ? file->types.count : self->contexts;
    if (contexts > self->contexts || types > known_types)
        return fail_at(
            from->error, from->at + SPECIAL_BYTES,
            "a checkpoint has %zu contexts and %zu types; the file has at most %zu and %zu",
            contexts, types, self->contexts, known_types);
    const uint64_t arrays = from->at + CHECKPOINT_BYTES;
    const size_t size = (contexts + types) * 4;
    if (size > file->records_end - arrays) {
        self->stop = STOP_CUT;
        return true;
    }
    from->at = arrays + size;
    self->at.checkpoints++;
    self->at.events++;
    if (!from->visitor->checkpoint)
        return true;
    YPROF_RESERVE(&self->counts, contexts + types + 1);
    uint32_t *counts = self->counts.items;
    if (!heapprof_read_at(file, arrays, counts, size, from->error))
        return false;
    for (size_t i = 0; i < contexts + types; i++)
        counts[i] = le32toh(counts[i]);
    from->visitor->checkpoint(from->visitor->self, record,
                              &(heapprof_checkpoint){counts, counts + contexts, contexts, types});
    return true;
}

/* The record's number is counted, not read: its byte order was the writing machine's. */
static bool parse_special(heapprof_reader *self, read_buffer *from, heapprof_record record)
{
    static const uint64_t sizes[] = {SPECIAL_BYTES, RESIZE_BYTES, CHECKPOINT_BYTES};
    const heapprof_visitor *visitor = from->visitor;
    if (from->end - from->at < SPECIAL_BYTES)
        return true;
    const uint32_t kind = word_at(next_bytes(from) + 4);
    if (kind > SPECIAL_CHECKPOINT)
        return fail_at(from->error, from->at + 4, "a record has the unknown kind %u", kind);
    if (from->end - from->at < sizes[kind])
        return true;
    add_to_time_index(self, record);
    if (kind == SPECIAL_CHECKPOINT)
        return parse_checkpoint(self, from, record);
    self->at.events++;
    if (kind == SPECIAL_GC) {
        self->at.collection = record.offset;
        self->at.collections++;
        if (visitor->collection)
            visitor->collection(visitor->self, record);
    } else {
        self->at.resize_event = self->at.events;
        self->at.heap_size =
            next_heap_size(self->at.heap_size, word_at(next_bytes(from) + SPECIAL_BYTES));
        if (visitor->resize)
            visitor->resize(visitor->self, record, self->at.heap_size);
    }
    from->at += sizes[kind];
    return true;
}

static bool parse_records(heapprof_reader *self, read_buffer *from)
{
    if (self->at.collection)
        return parse_freed(self, from);
    if (from->end - from->at < 4)
        return true;
    const uint32_t word = word_at(next_bytes(from));
    const heapprof_record record = {word & ~SPECIAL_BIT, from->at};
    if (word == END_MARK)
        self->stop = STOP_END;
    else if (record.time > self->until)
        self->stop = STOP_LATER;
    else
        return word & SPECIAL_BIT ? parse_special(self, from, record)
                                  : parse_allocations(self, from);
    return true;
}

/* Where there are tables, the end mark lies just before them. */
static bool check_end(heapprof_reader *self, const heapprof_visitor *visitor, yprof_error *error)
{
    const heapprof_file *file = self->file;
    if (self->stop == STOP_CUT && file->has_tables)
        return fail_at(error, self->at.offset, "the records run on into the tables");
    if (self->stop == STOP_END && file->has_tables && self->at.offset + 4 != file->records_end)
        return fail_at(error, self->at.offset, "an end mark comes before the end of the records");
    if (self->stop == STOP_CUT && self->at.collection)
        end_collection(self, visitor, false);
    return true;
}

bool heapprof_step(heapprof_reader *self, const heapprof_visitor *visitor, yprof_error *error)
{
    const uint64_t start = self->at.offset;
    const size_t size = YPROF_MIN(self->file->records_end - start, STEP_BYTES);
    read_buffer from = {visitor, self->buffer, start, start, start + size, error};
    self->stop = STOP_NONE;
    if (!heapprof_read_at(self->file, start, self->buffer, size, error))
        return false;
    do {
        self->at.offset = from.at;
        if (!parse_records(self, &from))
            return false;
    } while (!self->stop && from.at > self->at.offset && from.at < from.end);
    self->at.offset = from.at;
    if (!self->stop && from.at == start)
        self->stop = STOP_CUT;
    return check_end(self, visitor, error);
}

/* Finds a timeline entry's record, at or after `offset`. */
static bool locate(const heapprof_file *file, const heapprof_special *entry, uint64_t *offset,
                   yprof_error *error)
{
    const uint64_t first = *offset;
    for (char record[8]; *offset + sizeof record <= file->records_end; *offset += OFFSET_WRAP) {
        if (!heapprof_read_at(file, *offset, record, sizeof record, error))
            return false;
        if (word_at(record) == (entry->time | SPECIAL_BIT) && word_at(record + 4) == entry->kind)
            return true;
    }
    return fail_at(error, first, "the timeline has a checkpoint here, and the records have none");
}

bool heapprof_start(heapprof_reader *self, const heapprof_file *file, int64_t from, int64_t until,
                    yprof_error *error)
{
    *self = (heapprof_reader){file,
                              {HEADER_BYTES},
                              until,
                              .contexts = file->contexts.count,
                              .buffer = yprof_reallocate(NULL, STEP_BYTES, 1)};
    heapprof_position passed = self->at;
    const heapprof_special *chosen = NULL;
    YPROF_EACH (entry, &file->timeline) {
        if (entry->time >= from)
            break;
        passed.offset += (uint32_t)(entry->offset - passed.offset);
        if (entry->kind == SPECIAL_CHECKPOINT) {
            chosen = entry;
            self->at = passed;
        } else if (entry->kind == SPECIAL_RESIZE) {
            passed.heap_size = next_heap_size(passed.heap_size, entry->size);
            passed.resize_event = passed.events + 1;
        }
        passed.events++;
        passed.collections += entry->kind == SPECIAL_GC;
        passed.checkpoints += entry->kind == SPECIAL_CHECKPOINT;
    }
    return !chosen || locate(file, chosen, &self->at.offset, error);
}

void heapprof_finish(heapprof_reader *self)
{
    YPROF_RELEASE(&self->time_index);
    YPROF_RELEASE(&self->counts);
    free(self->buffer);
}
