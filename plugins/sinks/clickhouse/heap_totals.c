#include "heap_totals.h"

static const remote_table totals_table = {
    "totals", "id,heap,sample,type,stack,site,file,line,module,"
              "allocations,allocated_bytes,live_blocks,live_bytes,live_change"};
static const remote_table stacks_table = {"stacks", "stack,functions"};

static uint32_t find_heap(heap_totals *self, const yprof_totals *row)
{
    const uint32_t heap = yprof_intern(&self->heap_names, row->heap, strlen(row->heap));
    if (heap == self->heaps.count)
        YPROF_PUSH(&self->heaps, {self->heap_names.entries.items[heap].bytes, row->sample});
    return heap;
}

static void queue_stack(heap_totals *self, uint32_t stack)
{
    if (stack >= self->seen.count)
        YPROF_RESIZE(&self->seen, (size_t)stack + 1);
    if (!self->seen.items[stack])
        YPROF_PUSH(&self->stacks, stack);
    self->seen.items[stack] = true;
}

static stack_totals *find_entry(heap_totals *self, const yprof_totals *row)
{
    /* Rows mostly come in the order of the last reading, which spares a cache miss each. */
    if (self->visited < self->entries.count) {
        stack_totals *next = &self->entries.items[self->visited];
        if (next->stack == row->stack && next->type == row->type &&
            strcmp(self->heaps.items[next->heap].name, row->heap) == 0)
            return next;
    }
    const uint32_t heap = find_heap(self, row);
    uint64_t *index =
        yprof_map_slot(&self->heaps.items[heap].entries, (uint64_t)row->stack << 32 | row->type);
    if (!*index) {
        YPROF_PUSH(&self->entries, {heap, row->stack, row->type});
        *index = self->entries.count;
        queue_stack(self, row->stack);
    }
    return &self->entries.items[*index - 1];
}

/* One stack can have several rows, which add up. */
static void add_row(void *context, yprof_names *names, const yprof_totals *row)
{
    heap_totals *self = context;
    stack_totals *found = find_entry(self, row);
    found->read.allocations += row->allocations;
    found->read.allocated_bytes += row->allocated_bytes;
    found->read.live_blocks += row->live_blocks;
    found->read.live_bytes += row->live_bytes;
    self->visited = (size_t)(found - self->entries.items) + 1;
    self->names = names;
}

static bool has_changed(const stack_totals *each)
{
    return memcmp(&each->read, &each->queued, sizeof(amounts)) != 0;
}

void heap_totals_read(heap_totals *self)
{
    const size_t known = self->entries.count;
    YPROF_EACH (each, &self->entries)
        each->read = (amounts){0};
    self->host->totals(self->host, add_row, self);
    if (self->entries.count > known)
        self->host->await_names(self->host);
    self->changed = 0;
    YPROF_EACH (each, &self->entries)
        self->changed += has_changed(each);
}

size_t heap_totals_waiting(const heap_totals *self)
{
    return self->changed + self->stacks.count;
}

/* Leaves the stack's frames from its site outward, at most `max` and at least one. */
static void find_frames(heap_totals *self, uint32_t stack, size_t max)
{
    yprof_frame outermost = {.function = "(no stack)", .file = "", .module = ""};
    self->frames.count = 0;
    stack = (uint32_t)self->host->skip_runtime(self->names, stack);
    while (stack && self->frames.count < max) {
        const yprof_node node = self->host->node(self->names, stack);
        yprof_location_frames(self->host, self->names, node.location, &self->location_frames);
        YPROF_EACH (frame, &self->location_frames) {
            outermost = *frame;
            if (self->frames.count < max && (self->frames.count || !frame->wrapper))
                YPROF_PUSH(&self->frames, *frame);
        }
        stack = node.parent;
    }
    if (!self->frames.count)
        YPROF_PUSH(&self->frames, outermost);
}

static void write_entry(heap_totals *self, send_queue *out, size_t id)
{
    stack_totals *each = &self->entries.items[id];
    const known_heap *heap = &self->heaps.items[each->heap];
    find_frames(self, each->stack, 1);
    const yprof_frame *site = self->frames.items;
    const char *folder_end = strrchr(site->module, '/');
    send_queue_row(out, &totals_table);
    send_queue_int(out, (int64_t)id);
    send_queue_text(out, heap->name);
    send_queue_int(out, heap->sample);
    send_queue_text(out, self->host->text(self->names, each->type));
    send_queue_int(out, each->stack);
    send_queue_text(out, site->function);
    send_queue_text(out, site->file);
    send_queue_int(out, site->line);
    send_queue_text(out, folder_end ? folder_end + 1 : site->module);
    send_queue_int(out, each->read.allocations);
    send_queue_int(out, each->read.allocated_bytes);
    send_queue_int(out, each->read.live_blocks);
    send_queue_int(out, each->read.live_bytes);
    send_queue_int(out, each->read.live_bytes - each->queued.live_bytes);
    each->queued = each->read;
}

static void write_stack(heap_totals *self, send_queue *out, uint32_t stack)
{
    find_frames(self, stack, self->depth);
    send_queue_row(out, &stacks_table);
    send_queue_int(out, stack);
    send_queue_length(out, self->frames.count);
    YPROF_EACH (frame, &self->frames)
        send_queue_text(out, frame->function);
}

/* The cursor wraps around, so every entry is sent in turn however slow the server is. */
void heap_totals_write(heap_totals *self, send_queue *out)
{
    if (!self->changed) {
        write_stack(self, out, self->stacks.items[--self->stacks.count]);
        return;
    }
    while (!has_changed(&self->entries.items[self->cursor]))
        self->cursor = (self->cursor + 1) % self->entries.count;
    write_entry(self, out, self->cursor);
    self->cursor = (self->cursor + 1) % self->entries.count;
    self->changed--;
}

void heap_totals_release(heap_totals *self)
{
    YPROF_EACH (heap, &self->heaps)
        yprof_map_release(&heap->entries);
    yprof_interner_release(&self->heap_names);
    YPROF_RELEASE(&self->heaps);
    YPROF_RELEASE(&self->entries);
    YPROF_RELEASE(&self->seen);
    YPROF_RELEASE(&self->stacks);
    YPROF_RELEASE(&self->frames);
    YPROF_RELEASE(&self->location_frames);
}
