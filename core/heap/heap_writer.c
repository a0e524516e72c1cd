#include "heap/heap_writer.h"

_Static_assert(PART_TOTALS + TOTALS_KEYS * TOTALS_KINDS == PART_FREE_LOG, "stored layout changed");

/* The most changes that are written together. */
enum { MAX_SEGMENT = 256 };

static size_t width_of(size_t part)
{
    static const size_t widths[PART_TOTALS] = {
        [PART_ALLOCS] = WIDTH(alloc_row), [PART_CONTEXTS] = WIDTH(context_row),
        [PART_RUNS] = WIDTH(run_row),     [PART_FREES] = WIDTH(free_row),
        [PART_ENDS] = WIDTH(end_row),     [PART_CURVE] = WIDTH(curve_row),
    };
    if (part < PART_FREE_LOG)
        return part < PART_TOTALS ? widths[part] : WIDTH(totals_row);
    if (part == PART_REACH)
        return WIDTH(mark_row);
    return part == PART_FREE_LOG ? WIDTH(free_row) : WIDTH(curve_row);
}

void heap_writer_open(heap_writer *self, recorder *owner, const yprof_heap_info *info)
{
    size_t columns = 0;
    for (size_t part = 0; part < HEAP_PARTS; part++)
        columns += width_of(part);
    recorder_text(owner, names_intern(owner->names, info->name));
    if (recorder_reserve_streams(owner, HEAP_PARTS, columns, 0))
        YPROF_PUSH(&owner->heap_rows, &self->state);
    self->owner = owner;
    for (size_t part = 0; part < HEAP_PARTS; part++)
        self->parts[part] = recorder_add_stream(owner, width_of(part));
    self->state = (heap_row){.stream = (yprof_cell)self->parts[0]->id,
                             .name = names_intern(owner->names, info->name),
                             .flags = info->flags & ~(uint32_t)YPROF_HEAP_SCANNED,
                             .sample = YPROF_MAX(info->sample, 0)};
}

void heap_writer_close(heap_writer *self)
{
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        YPROF_RELEASE(&self->totals[key]);
    YPROF_EACH (run, &self->runs)
        free(run->frees.cells);
    YPROF_RELEASE(&self->runs);
    YPROF_RELEASE(&self->logged);
}

static void save_context(heap_writer *self, new_context added)
{
    YPROF_PUSH(&self->totals[TOTALS_BY_STACK], {0});
    context_row row = context_of_key(added.key);
    recorder_use_stack(self->owner, (size_t)row.stack);
    row.type = recorder_text(self->owner, (uint32_t)row.type);
    row.imported = self->state.flags & YPROF_HEAP_IMPORTED ? added.id : 0;
    recorder_add_row(self->owner, self->parts[PART_CONTEXTS], &row);
}

static void begin_step(heap_writer *self, size_t level, int64_t time)
{
    self->steps[level] = (curve_row){.time = time - time % curve_step(level)};
    self->step_ends[level] = self->steps[level].time + curve_step(level);
}

/* Appends the next row of a curve, if there is one, and adds it to that of the coarser curve. */
static void end_step(heap_writer *self, size_t level) /* NOLINT(misc-no-recursion) */
{
    const curve_row row = self->steps[level];
    if (!self->step_ends[level])
        return;
    self->step_ends[level] = 0;
    stream_add(self->parts[curve_part(level)], &row, WIDTH(curve_row));
    const size_t coarser = level + 1;
    if (coarser == CURVE_LEVELS)
        return;
    if (row.time >= self->step_ends[coarser]) {
        end_step(self, coarser);
        begin_step(self, coarser, row.time);
    }
    self->steps[coarser].highest = YPROF_MAX(self->steps[coarser].highest, row.highest);
    self->steps[coarser].last = row.last;
}

static void reach_step(heap_writer *self)
{
    if (self->time < self->step_ends[0])
        return;
    end_step(self, 0);
    begin_step(self, 0, self->time);
}

/* After events of the curve's current step, of which the highest left this many bytes live. */
static void set_live(heap_writer *self, uint64_t bytes, uint64_t highest)
{
    self->live_bytes = bytes;
    self->steps[0].last = (yprof_cell)bytes;
    self->steps[0].highest = YPROF_MAX(self->steps[0].highest, (yprof_cell)highest);
}

HOT running_totals *with_peak_updated(running_totals *totals, int64_t peak_event)
{
    if (__builtin_expect(totals->peak_seen != peak_event, false)) {
        totals->peak_seen = peak_event;
        totals->at_peak = live_in(totals);
    }
    return totals;
}

/* Changes that need no reservation, chunk or step of the curve beyond the current ones. Threads mix
 * the two kinds at random, so each kind gets a list, and a loop that need not branch on it. */
typedef struct segment {
    const heap_change *changes;
    size_t count, alloc_count;
    uint8_t allocs[MAX_SEGMENT], frees[MAX_SEGMENT]; /* positions in `changes` */
    size_t peak, allocs_to_peak; /* how many lead up to its last new peak, if it has one */
} segment;

/* Takes as many as fit, at least one, and follows the live bytes through them. */
static void list_segment(heap_writer *self, segment *found, const heap_change *changes, size_t max)
{
    const row_buffer *open = &self->parts[PART_ALLOCS]->open;
    const size_t free_rows = YPROF_MIN(open->capacity, CHUNK_ROWS) - open->count;
    const int64_t step_end = self->step_ends[0];
    uint64_t live = self->live_bytes;
    uint64_t highest = 0;
    size_t count = 0;
    size_t allocs = 0;
    size_t highest_at = 0;
    for (; count < max && changes[count].time < step_end; count++) {
        const uint64_t freed = changes[count].freed;
        if (allocs + 1 - freed > free_rows)
            break;
        found->allocs[allocs] = found->frees[count - allocs] = (uint8_t)count;
        allocs += 1 - freed;
        live += (amount_of(&changes[count].block)[BYTES] ^ -freed) + freed;
        const uint64_t reached = live & (freed - 1);
        highest_at = reached > highest ? count : highest_at;
        highest = YPROF_MAX(highest, reached);
    }
    found->changes = changes;
    found->count = count;
    found->alloc_count = allocs;
    found->peak = found->allocs_to_peak = 0;
    set_live(self, live, YPROF_MAX(highest, live));
    if ((int64_t)highest <= self->state.peak_bytes)
        return;
    self->state.peak_bytes = (int64_t)highest;
    found->peak = highest_at + 1;
    while (found->allocs_to_peak < allocs && found->allocs[found->allocs_to_peak] <= highest_at)
        found->allocs_to_peak++;
}

/* Before a new peak, `at_peak` is about to be outdated anyway. */
HOT running_totals *totals_at(running_totals *all, size_t index, bool before_peak, int64_t peak)
{
    return before_peak ? &all[index] : with_peak_updated(&all[index], peak);
}

HOT void write_allocs(heap_writer *self, const segment *from, size_t first, size_t end,
                      bool before_peak)
{
    running_totals *by_stack = self->totals[TOTALS_BY_STACK].items;
    running_totals *by_thread = self->totals[TOTALS_BY_THREAD].items;
    const int64_t peak = self->state.peak_event;
    const int64_t first_event = self->state.events + 1;
    const heap_change *changes = from->changes;
    stream *allocs = self->parts[PART_ALLOCS];
    const row_buffer open = allocs->open;
    for (size_t i = first; i < end; i++) {
        const size_t at = from->allocs[i];
        const live_block block = changes[at].block;
        totals_at(by_stack, block.context, before_peak, peak)->allocated += amount_of(&block);
        totals_at(by_thread, block.owner, before_peak, peak)->allocated += amount_of(&block);
        rows_set(open.cells + open.count + (i - first), open.capacity,
                 &(alloc_row){first_event + (int64_t)at, changes[at].time, (yprof_cell)block.bytes,
                              (yprof_cell)changes[at].address, block.owner / 2, block.weight,
                              block.context},
                 WIDTH(alloc_row));
    }
    allocs->open.count += end - first;
    allocs->rows += end - first;
}

HOT void write_frees(heap_writer *self, const segment *from, size_t first, size_t end,
                     bool before_peak)
{
    running_totals *by_stack = self->totals[TOTALS_BY_STACK].items;
    running_totals *by_thread = self->totals[TOTALS_BY_THREAD].items;
    const int64_t peak = self->state.peak_event;
    const int64_t first_event = self->state.events + 1;
    const heap_change *changes = from->changes;
    open_run *runs = self->runs.items;
    self->buffered_frees += end - first;
    for (size_t i = first; i < end; i++) {
        const size_t at = from->frees[i];
        const live_block block = changes[at].block;
        totals_at(by_stack, block.context, before_peak, peak)->ended += amount_of(&block);
        totals_at(by_thread, block.owner, before_peak, peak)->ended += amount_of(&block);
        open_run *run = &runs[block.row / CHUNK_ROWS];
        rows_add(&run->frees,
                 &(free_row){(yprof_cell)(block.row % CHUNK_ROWS), first_event + (int64_t)at,
                             changes[at].time},
                 WIDTH(free_row));
        if (__builtin_expect(++run->free_count == CHUNK_ROWS, false) &&
            run->frees.count >= SHORTEST_RUN)
            heap_writer_flush_run(self, block.row / CHUNK_ROWS);
    }
}

static void write_segment(heap_writer *self, const segment *from)
{
    const size_t frees_to_peak = from->peak - from->allocs_to_peak;
    if (from->peak) {
        write_allocs(self, from, 0, from->allocs_to_peak, true);
        write_frees(self, from, 0, frees_to_peak, true);
        self->state.peak_event = self->state.events + (int64_t)from->peak;
        self->state.peak_time = from->changes[from->peak - 1].time;
    }
    write_allocs(self, from, from->allocs_to_peak, from->alloc_count, false);
    write_frees(self, from, frees_to_peak, from->count - from->alloc_count, false);
    self->state.events += (int64_t)from->count;
    self->time = from->changes[from->count - 1].time;
    if (self->buffered_frees > MAX_BUFFERED_FREES)
        heap_writer_save_frees(self);
}

static void make_space_for_alloc(heap_writer *self)
{
    stream *allocs = self->parts[PART_ALLOCS];
    if (allocs->rows % CHUNK_ROWS == 0)
        heap_writer_add_run(self);
    if (allocs->open.count == CHUNK_ROWS)
        stream_seal(allocs);
    rows_make_space(&allocs->open);
}

void heap_writer_apply(heap_writer *self, change_batch *changes)
{
    recorder *owner = self->owner;
    YPROF_RESIZE(&self->totals[TOTALS_BY_THREAD], changes->threads * 2);
    if (changes->contexts.count) {
        recorder_lock_names(owner);
        YPROF_EACH (added, &changes->contexts)
            save_context(self, *added);
        recorder_unlock_names(owner);
    }
    segment next;
    for (size_t done = 0; done < changes->count && recorder_reserve(owner, EVENT_COST);
         done += next.count) {
        const heap_change *first = &changes->items[done];
        self->time = first->time;
        reach_step(self);
        if (!first->freed)
            make_space_for_alloc(self);
        const size_t reserved = 1 + (size_t)YPROF_MAX(owner->space.credit, 0) / EVENT_COST;
        list_segment(self, &next, first,
                     YPROF_MIN(YPROF_MIN(changes->count - done, reserved), MAX_SEGMENT));
        owner->space.credit -= (int64_t)((next.count - 1) * EVENT_COST);
        write_segment(self, &next);
    }
    self->time = changes->time;
    changes->count = changes->contexts.count = 0;
}

void heap_writer_leak(heap_writer *self, const live_block *block)
{
    const amount left = amount_of(block);
    for (totals_key key = 0; key < TOTALS_KEYS; key++) {
        running_totals *totals = with_peak_updated(
            &self->totals[key].items[key == TOTALS_BY_STACK ? block->context : block->owner],
            self->state.peak_event);
        totals->leaked += left;
        totals->ended += left;
    }
    self->live_bytes -= left[BYTES];
}

void heap_writer_end_image(heap_writer *self, uint32_t image, int64_t time)
{
    self->time = time;
    reach_step(self);
    set_live(self, self->live_bytes, self->live_bytes);
    STREAM_ADD(self->parts[PART_ENDS], end_row, image, ++self->state.events, self->time);
}

static totals_row totals_key_row(const heap_writer *self, const context_index *contexts,
                                 totals_key key, size_t index)
{
    if (key == TOTALS_BY_THREAD)
        return (totals_row){.carried = (yprof_cell)(index % 2), .key = (yprof_cell)(index / 2)};
    const context_row context = context_of(contexts, (uint32_t)index);
    return (totals_row){.carried = context.carried,
                        .key = context.stack,
                        .type = context.type ? recorder_text(self->owner, (uint32_t)context.type)
                                             : YPROF_NIL};
}

static void save_totals(heap_writer *self, const context_index *contexts, totals_key key)
{
    const bool sized = !(self->state.flags & YPROF_HEAP_NO_SIZES);
    for (size_t index = 0; index < self->totals[key].count; index++) {
        const running_totals *totals =
            with_peak_updated(&self->totals[key].items[index], self->state.peak_event);
        if (!totals->allocated[COUNT])
            continue;
        const amount sums[TOTALS_KINDS] = {totals->allocated, totals->at_peak, totals->leaked};
        totals_row row = totals_key_row(self, contexts, key, index);
        for (totals_kind kind = 0; kind < TOTALS_KINDS; kind++) {
            row.count = (yprof_cell)sums[kind][COUNT];
            row.bytes = sized ? (yprof_cell)sums[kind][BYTES] : YPROF_NIL;
            if (row.count)
                stream_add(self->parts[PART_TOTALS + key * TOTALS_KINDS + kind], &row,
                           WIDTH(totals_row));
        }
    }
}

void heap_writer_save(heap_writer *self)
{
    heap_writer_save_frees(self);
    end_step(self, 0);
}

void heap_writer_save_totals(heap_writer *self, const context_index *contexts)
{
    if (self->state.has_totals)
        return;
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        save_totals(self, contexts, key);
    for (size_t level = 1; level < CURVE_LEVELS; level++)
        end_step(self, level);
    self->state.has_totals = true;
}
