#include "totals.h"

static const remote_table totals_table = {
    "totals", "id,heap,sample,type,stack,site,file,line,module,"
              "allocations,allocated_bytes,live_blocks,live_bytes,live_change"};
static const remote_table stacks_table = {"stacks", "stack,functions"};

static uint32_t find_heap(totals *self, const yprof_totals *row)
{
    const uint32_t heap = yprof_intern(&self->heap_names, row->heap, strlen(row->heap));
    if (heap == self->heaps.count)
        YPROF_PUSH(&self->heaps, {self->heap_names.entries.items[heap].bytes, row->sample});
    return heap;
}

static void note_stack(totals *self, uint32_t stack)
{
    if (stack >= self->seen.count)
        YPROF_RESIZE(&self->seen, (size_t)stack + 1);
    if (!self->seen.items[stack])
        YPROF_PUSH(&self->stacks, stack);
    self->seen.items[stack] = true;
}

static account *find_account(totals *self, const yprof_totals *row)
{
    /* Rows mostly come in the order of the last reading, which spares a cache miss each. */
    if (self->visited < self->accounts.count) {
        account *next = &self->accounts.items[self->visited];
        if (next->stack == row->stack && next->type == row->type &&
            strcmp(self->heaps.items[next->heap].name, row->heap) == 0)
            return next;
    }
    const uint32_t heap = find_heap(self, row);
    uint64_t *place =
        yprof_map_slot(&self->heaps.items[heap].accounts, (uint64_t)row->stack << 32 | row->type);
    if (!*place) {
        YPROF_PUSH(&self->accounts, {heap, row->stack, row->type});
        *place = self->accounts.count;
        note_stack(self, row->stack);
    }
    return &self->accounts.items[*place - 1];
}

/* One stack can have several rows, which add up. */
static void add_row(void *context, yprof_names *names, const yprof_totals *row)
{
    totals *self = context;
    account *found = find_account(self, row);
    found->read.allocations += row->allocations;
    found->read.allocated_bytes += row->allocated_bytes;
    found->read.live_blocks += row->live_blocks;
    found->read.live_bytes += row->live_bytes;
    self->visited = (size_t)(found - self->accounts.items) + 1;
    self->names = names;
}

static bool has_changed(const account *each)
{
    return memcmp(&each->read, &each->queued, sizeof(amounts)) != 0;
}

void totals_read(totals *self)
{
    const size_t known = self->accounts.count;
    YPROF_EACH (each, &self->accounts)
        each->read = (amounts){0};
    self->host->totals(self->host, add_row, self);
    if (self->accounts.count > known)
        self->host->await_names(self->host);
    self->changed = 0;
    YPROF_EACH (each, &self->accounts)
        self->changed += has_changed(each);
}

size_t totals_waiting(const totals *self)
{
    return self->changed + self->stacks.count;
}

/* Leaves the stack's frames from its site outward, at most `most` and at least one. */
static void find_frames(totals *self, uint32_t stack, size_t most)
{
    yprof_frame outermost = {.function = "(no stack)", .file = "", .module = ""};
    self->frames.count = 0;
    while (stack && self->frames.count < most) {
        const yprof_node node = self->host->node(self->names, stack);
        yprof_location_frames(self->host, self->names, node.location, &self->place);
        YPROF_EACH (frame, &self->place) {
            outermost = *frame;
            if (self->frames.count < most && (self->frames.count || !frame->wrapper))
                YPROF_PUSH(&self->frames, *frame);
        }
        stack = node.parent;
    }
    if (!self->frames.count)
        YPROF_PUSH(&self->frames, outermost);
}

static void write_account(totals *self, outbox *out, size_t id)
{
    account *each = &self->accounts.items[id];
    const known_heap *heap = &self->heaps.items[each->heap];
    find_frames(self, each->stack, 1);
    const yprof_frame *site = self->frames.items;
    const char *folder_end = strrchr(site->module, '/');
    outbox_row(out, &totals_table);
    outbox_int(out, (int64_t)id);
    outbox_text(out, heap->name);
    outbox_int(out, heap->sample);
    outbox_text(out, self->host->text(self->names, each->type));
    outbox_int(out, each->stack);
    outbox_text(out, site->function);
    outbox_text(out, site->file);
    outbox_int(out, site->line);
    outbox_text(out, folder_end ? folder_end + 1 : site->module);
    outbox_int(out, each->read.allocations);
    outbox_int(out, each->read.allocated_bytes);
    outbox_int(out, each->read.live_blocks);
    outbox_int(out, each->read.live_bytes);
    outbox_int(out, each->read.live_bytes - each->queued.live_bytes);
    each->queued = each->read;
}

static void write_stack(totals *self, outbox *out, uint32_t stack)
{
    find_frames(self, stack, self->depth);
    outbox_row(out, &stacks_table);
    outbox_int(out, stack);
    outbox_length(out, self->frames.count);
    YPROF_EACH (frame, &self->frames)
        outbox_text(out, frame->function);
}

/* The cursor goes round, so every account has its turn however slow the server is. */
void totals_write(totals *self, outbox *out)
{
    if (!self->changed) {
        write_stack(self, out, self->stacks.items[--self->stacks.count]);
        return;
    }
    while (!has_changed(&self->accounts.items[self->cursor]))
        self->cursor = (self->cursor + 1) % self->accounts.count;
    write_account(self, out, self->cursor);
    self->cursor = (self->cursor + 1) % self->accounts.count;
    self->changed--;
}

void totals_release(totals *self)
{
    YPROF_EACH (heap, &self->heaps)
        yprof_map_release(&heap->accounts);
    yprof_interner_release(&self->heap_names);
    YPROF_RELEASE(&self->heaps);
    YPROF_RELEASE(&self->accounts);
    YPROF_RELEASE(&self->seen);
    YPROF_RELEASE(&self->stacks);
    YPROF_RELEASE(&self->frames);
    YPROF_RELEASE(&self->place);
}
