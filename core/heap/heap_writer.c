#include "heap/event_batch.h"

_Static_assert(PART_TOTALS + TOTALS_KEYS * TOTALS_KINDS == PART_FREE_LOG, "stored layout changed");

/* Bounds the length of `first_contexts` by the number of contexts. */
enum { MAX_IDS_PER_CONTEXT = 16, MIN_CONTEXTS = 1024 };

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
    YPROF_RELEASE(&self->first_contexts);
    yprof_map_release(&self->other_contexts);
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        YPROF_RELEASE(&self->totals[key]);
    YPROF_EACH (run, &self->runs)
        free(run->frees.cells);
    YPROF_RELEASE(&self->runs);
    YPROF_RELEASE(&self->logged);
}

static uint32_t save_context(heap_writer *self, uint64_t key, uint32_t id)
{
    const uint32_t context = (uint32_t)self->totals[TOTALS_BY_STACK].count;
    YPROF_PUSH(&self->totals[TOTALS_BY_STACK], {key});
    context_row row = context_of(self, context);
    recorder_use_stack(self->owner, (size_t)row.stack);
    row.type = recorder_text(self->owner, (uint32_t)row.type);
    row.imported = self->state.flags & YPROF_HEAP_IMPORTED ? id : 0;
    recorder_add_row(self->owner, self->parts[PART_CONTEXTS], &row);
    return context;
}

uint32_t heap_writer_context(heap_writer *self, uint64_t key, uint32_t id)
{
    const uint32_t known = heap_writer_find_context(self, key, id);
    if (known)
        return known - 1;
    const uint32_t context = save_context(self, key, id);
    if (id >= self->first_contexts.count && id / MAX_IDS_PER_CONTEXT < context + MIN_CONTEXTS)
        YPROF_RESIZE(&self->first_contexts, (size_t)id + 1);
    if (id < self->first_contexts.count && !self->first_contexts.items[id] && !(key & 1))
        self->first_contexts.items[id] = context + 1;
    else
        *yprof_map_slot(&self->other_contexts, hashed_context(key, id)) = (uint64_t)context + 1;
    return context;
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

void heap_writer_alloc(heap_writer *self, live_block *block, uint64_t address)
{
    if (!recorder_reserve(self->owner, EVENT_COST))
        return;
    reach_step(self);
    stream *allocs = self->parts[PART_ALLOCS];
    if (allocs->rows % CHUNK_ROWS == 0)
        heap_writer_add_run(self);
    if (allocs->open.count == CHUNK_ROWS)
        stream_seal(allocs);
    rows_make_space(&allocs->open);
    event_batch batch = batch_begin(self);
    batch_alloc(&batch, block, address);
    batch_end(&batch);
}

void heap_writer_free(heap_writer *self, const live_block *block)
{
    if (!recorder_reserve(self->owner, FREE_COST + CURVES_COST))
        return;
    reach_step(self);
    event_batch batch = batch_begin(self);
    batch_free(&batch, block);
    batch_end(&batch);
}

void heap_writer_leak(heap_writer *self, const live_block *block)
{
    const amount left = amount_of(block);
    self->totals[TOTALS_BY_STACK].items[block->context].leaked += left;
    self->totals[TOTALS_BY_THREAD].items[block->owner].leaked += left;
    self->live_bytes -= end_in_totals(self, block);
}

void heap_writer_end_image(heap_writer *self, uint32_t image)
{
    reach_step(self);
    heap_writer_set_live(self, self->live_bytes, self->live_bytes);
    STREAM_ADD(self->parts[PART_ENDS], end_row, image, ++self->state.events, self->time);
}

static totals_row totals_key_row(const heap_writer *self, totals_key key, size_t index)
{
    if (key == TOTALS_BY_THREAD)
        return (totals_row){.carried = (yprof_cell)(index % 2), .key = (yprof_cell)(index / 2)};
    const context_row context = context_of(self, (uint32_t)index);
    return (totals_row){.carried = context.carried,
                        .key = context.stack,
                        .type = context.type ? recorder_text(self->owner, (uint32_t)context.type)
                                             : YPROF_NIL};
}

static void save_totals(heap_writer *self, totals_key key)
{
    const bool sized = !(self->state.flags & YPROF_HEAP_NO_SIZES);
    for (size_t index = 0; index < self->totals[key].count; index++) {
        const running_totals *totals =
            with_peak_updated(&self->totals[key].items[index], self->state.peak_event);
        if (!totals->allocated[COUNT])
            continue;
        const amount sums[TOTALS_KINDS] = {totals->allocated, totals->at_peak, totals->leaked};
        totals_row row = totals_key_row(self, key, index);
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

void heap_writer_save_totals(heap_writer *self)
{
    if (self->state.has_totals)
        return;
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        save_totals(self, key);
    for (size_t level = 1; level < CURVE_LEVELS; level++)
        end_step(self, level);
    self->state.has_totals = true;
}
