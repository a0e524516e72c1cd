#include "heap/heap_writer.h"

_Static_assert(PART_TOTALS + TOTALS_KEYS * TOTALS_KINDS == PART_FREE_LOG, "stored layout changed");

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

/* The changes of a batch that are yet to be written. */
typedef struct unwritten {
    const change_batch *batch;
    const block_change *alloc, *allocs_end, *free, *frees_end;
    size_t position;
} unwritten;

/* Before a new peak, `at_peak` is about to be outdated anyway. */
HOT running_totals *totals_at(running_totals *all, size_t index, bool before_peak, int64_t peak)
{
    return before_peak ? &all[index] : with_peak_updated(&all[index], peak);
}

HOT void write_allocs(heap_writer *self, unwritten *rest, size_t end, bool before_peak)
{
    running_totals *by_stack = self->totals[TOTALS_BY_STACK].items;
    running_totals *by_thread = self->totals[TOTALS_BY_THREAD].items;
    const int64_t peak = self->state.peak_event;
    const int64_t first_event = self->state.events + 1 - (int64_t)rest->position;
    const int64_t *times = rest->batch->times;
    const uint64_t *addresses = rest->batch->addresses + (rest->alloc - rest->batch->allocs);
    stream *allocs = self->parts[PART_ALLOCS];
    const row_buffer open = allocs->open;
    const block_change *each = rest->alloc;
    const block_change *last = rest->allocs_end;
    size_t row = open.count;
    for (; each < last && each->position < end; each++) {
        __builtin_prefetch(each + CHANGES_AHEAD);
        const live_block block = each->block;
        add_amount(&totals_at(by_stack, block.context, before_peak, peak)->allocated,
                   amount_of(&block));
        add_amount(&totals_at(by_thread, block.owner, before_peak, peak)->allocated,
                   amount_of(&block));
        rows_set(open.cells + row++, open.capacity,
                 &(alloc_row){first_event + each->position, times[each->position],
                              (yprof_cell)block.bytes, (yprof_cell)*addresses++, block.owner / 2,
                              block.weight, block.context},
                 WIDTH(alloc_row));
    }
    rest->alloc = each;
    allocs->open.count = row;
    allocs->rows += row - open.count;
}

HOT void write_frees(heap_writer *self, unwritten *rest, size_t end, bool before_peak)
{
    running_totals *by_stack = self->totals[TOTALS_BY_STACK].items;
    running_totals *by_thread = self->totals[TOTALS_BY_THREAD].items;
    const int64_t peak = self->state.peak_event;
    const int64_t first_event = self->state.events + 1 - (int64_t)rest->position;
    const int64_t *times = rest->batch->times;
    open_run *runs = self->runs.items;
    const block_change *each = rest->free;
    const block_change *last = rest->frees_end;
    for (; each < last && each->position < end; each++) {
        __builtin_prefetch(each + CHANGES_AHEAD);
        const live_block block = each->block;
        add_amount(&totals_at(by_stack, block.context, before_peak, peak)->ended,
                   amount_of(&block));
        add_amount(&totals_at(by_thread, block.owner, before_peak, peak)->ended, amount_of(&block));
        open_run *run = &runs[block.row / CHUNK_ROWS];
        rows_add(&run->frees,
                 &(free_row){(yprof_cell)(block.row % CHUNK_ROWS), first_event + each->position,
                             times[each->position]},
                 WIDTH(free_row));
        if (__builtin_expect(++run->free_count == CHUNK_ROWS, false) &&
            run->frees.count >= SHORTEST_RUN)
            heap_writer_flush_run(self, block.row / CHUNK_ROWS);
    }
    self->buffered_frees += (size_t)(each - rest->free);
    rest->free = each;
}

HOT void write_changes(heap_writer *self, unwritten *rest, size_t end, bool before_peak)
{
    write_allocs(self, rest, end, before_peak);
    write_frees(self, rest, end, before_peak);
    self->state.events += (int64_t)(end - rest->position);
    self->time = rest->batch->times[end - 1];
    rest->position = end;
}

/* Writes the changes up to this position, which need no reservation, chunk or step of the curve
 * beyond the current ones. */
static void write_segment(heap_writer *self, unwritten *rest, size_t end)
{
    const int64_t *added_bytes = rest->batch->added_bytes;
    const size_t count = end - rest->position;
    byte_level after = {(int64_t)self->live_bytes, 0};
    level_append(&after, count == change_count(rest->batch)
                             ? rest->batch->level
                             : level_of(added_bytes + rest->position, count));
    if (after.highest > self->state.peak_bytes) {
        size_t peak = rest->position;
        int64_t live = (int64_t)self->live_bytes;
        do
            live = wrapping_sum(live, added_bytes[peak++]);
        while (live != after.highest && peak < end);
        write_changes(self, rest, peak, true);
        self->state.peak_bytes = after.highest;
        self->state.peak_event = self->state.events;
        self->state.peak_time = self->time;
    }
    set_live(self, (uint64_t)after.last, (uint64_t)after.highest);
    write_changes(self, rest, end, false);
    if (self->buffered_frees > MAX_BUFFERED_FREES)
        heap_writer_save_frees(self);
}

/* Where the segment that starts with the next change must end. That one is provided for. */
static size_t segment_end(const heap_writer *self, const unwritten *rest)
{
    const size_t reserved = 1 + (size_t)YPROF_MAX(self->owner->space.credit, 0) / EVENT_COST;
    size_t end = YPROF_MIN(rest->position + reserved, change_count(rest->batch));
    const row_buffer *open = &self->parts[PART_ALLOCS]->open;
    const size_t free_rows = YPROF_MIN(open->capacity, CHUNK_ROWS) - open->count;
    if ((size_t)(rest->allocs_end - rest->alloc) > free_rows)
        end = YPROF_MIN(end, rest->alloc[free_rows].position);
    const int64_t *times = rest->batch->times;
    if (times[end - 1] >= self->step_ends[0])
        for (end = rest->position; times[end] < self->step_ends[0];)
            end++;
    return end;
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
    unwritten rest = {changes, changes->allocs, changes->allocs + changes->alloc_count,
                      changes->frees, changes->frees + changes->free_count};
    while (rest.position < change_count(changes) && recorder_reserve(owner, EVENT_COST)) {
        self->time = changes->times[rest.position];
        reach_step(self);
        if (rest.alloc < rest.allocs_end && rest.alloc->position == rest.position)
            make_space_for_alloc(self);
        const size_t end = segment_end(self, &rest);
        owner->space.credit -= (int64_t)((end - rest.position - 1) * EVENT_COST);
        write_segment(self, &rest, end);
    }
    self->time = changes->time;
    changes->alloc_count = changes->free_count = changes->contexts.count = 0;
    changes->level = NO_CHANGES;
}

void heap_writer_leak(heap_writer *self, const live_block *block)
{
    const amount left = amount_of(block);
    for (totals_key key = 0; key < TOTALS_KEYS; key++) {
        running_totals *totals = with_peak_updated(
            &self->totals[key].items[key == TOTALS_BY_STACK ? block->context : block->owner],
            self->state.peak_event);
        add_amount(&totals->leaked, left);
        add_amount(&totals->ended, left);
    }
    self->live_bytes -= left.bytes;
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
        if (!totals->allocated.count)
            continue;
        const amount sums[TOTALS_KINDS] = {totals->allocated, totals->at_peak, totals->leaked};
        totals_row row = totals_key_row(self, contexts, key, index);
        for (totals_kind kind = 0; kind < TOTALS_KINDS; kind++) {
            row.count = (yprof_cell)sums[kind].count;
            row.bytes = sized ? (yprof_cell)sums[kind].bytes : YPROF_NIL;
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
