#include "heap/heap_writer.h"

_Static_assert(PART_TOTALS + TOTALS_KEYS * TOTALS_KINDS == HEAP_PARTS, "stored layout changed");

/* Bounds the length of `stack_contexts`, which is indexed by stack, by the number of contexts. */
enum { MAX_STACKS_PER_CONTEXT = 16, MIN_CONTEXTS = 1024 };

enum { LONG_RUN = CHUNK_ROWS / 4 };

void heap_writer_open(heap_writer *self, recorder *owner, const yprof_heap_info *info)
{
    static const size_t widths[PART_TOTALS] = {
        [PART_ALLOCS] = WIDTH(alloc_row), [PART_CONTEXTS] = WIDTH(context_row),
        [PART_RUNS] = WIDTH(run_row),     [PART_FREES] = WIDTH(free_row),
        [PART_ENDS] = WIDTH(end_row),     [PART_CURVE] = WIDTH(curve_row),
    };
    for (size_t part = 0; part < HEAP_PARTS; part++)
        self->parts[part] =
            recorder_add_stream(owner, part < PART_TOTALS ? widths[part] : WIDTH(totals_row));
    self->state = (heap_row){.stream = (yprof_cell)self->parts[0]->id,
                             .name = names_intern(owner->names, info->name),
                             .flags = info->flags,
                             .sample = YPROF_MAX(info->sample, 0)};
}

void heap_writer_close(heap_writer *self)
{
    YPROF_RELEASE(&self->stack_contexts);
    yprof_map_release(&self->other_contexts);
    YPROF_RELEASE(&self->contexts);
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        YPROF_RELEASE(&self->totals[key]);
    YPROF_EACH (run, &self->runs)
        free(run->frees.cells);
    YPROF_RELEASE(&self->runs);
}

uint32_t heap_writer_add_context(heap_writer *self, uint64_t key)
{
    const uint32_t context = (uint32_t)self->contexts.count;
    YPROF_PUSH(&self->contexts, key);
    YPROF_PUSH(&self->totals[TOTALS_BY_STACK], {0});
    const context_row row = context_of(self, context);
    const size_t stack = (size_t)row.stack;
    if (!row.type && !row.carried &&
        stack < (context + MIN_CONTEXTS) * (size_t)MAX_STACKS_PER_CONTEXT) {
        YPROF_RESIZE(&self->stack_contexts, YPROF_MAX(self->stack_contexts.count, stack + 1));
        self->stack_contexts.items[stack] = context + 1;
    } else {
        *yprof_map_slot(&self->other_contexts, key) = (uint64_t)context + 1;
    }
    stream_add(self->parts[PART_CONTEXTS], &row, WIDTH(context_row));
    return context;
}

void heap_writer_add_step(heap_writer *self)
{
    stream *curve = self->parts[PART_CURVE];
    if (curve->rows)
        stream_replace_last(curve, &self->step);
    self->step = (curve_row){.time = self->time - self->time % CURVE_STEP};
    self->step_end = self->step.time + CURVE_STEP;
    stream_add(curve, &self->step, WIDTH(curve_row));
}

void heap_writer_add_run(heap_writer *self)
{
    /* Most blocks are freed within two chunks, so flush those frees now; later ones go into a new
     * run. */
    const size_t chunks = self->runs.count;
    if (chunks > 1 && self->runs.items[chunks - 2].frees.count > LONG_RUN)
        heap_writer_flush_run(self, chunks - 2);
    /* If many blocks of the last chunk were freed early, expect the same of the next, and give it a
     * full-size buffer. */
    const bool short_lived = chunks > 0 && self->runs.items[chunks - 1].free_count > LONG_RUN;
    YPROF_PUSH(&self->runs, {short_lived ? writer_buffer(self->parts[0]->writer, WIDTH(free_row))
                                         : (row_buffer){.width = WIDTH(free_row)}});
}

void heap_writer_flush_run(heap_writer *self, size_t alloc_chunk)
{
    row_buffer *buffered = &self->runs.items[alloc_chunk].frees;
    if (buffered->count == 0)
        return;
    stream *runs = self->parts[PART_RUNS];
    const yprof_key key = {self->parts[PART_FREES]->id, runs->rows};
    STREAM_ADD(runs, run_row, (yprof_cell)alloc_chunk, (yprof_cell)buffered->count,
               rows_column(buffered, COLUMN(free_row, event))[buffered->count - 1],
               rows_column(buffered, COLUMN(free_row, time))[buffered->count - 1]);
    self->buffered_frees -= buffered->count;
    writer_put(runs->writer, key, *buffered);
    *buffered = (row_buffer){.width = WIDTH(free_row)};
}

void heap_writer_flush_runs(heap_writer *self)
{
    for (size_t alloc_chunk = self->runs.count; self->buffered_frees > 0;)
        heap_writer_flush_run(self, --alloc_chunk);
}

void heap_writer_leak(heap_writer *self, const live_block *block)
{
    subtract_live(self, block);
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        totals_of(self, key, block)->of[TOTALS_LEAKED] += amount_of(block);
}

void heap_writer_end_image(heap_writer *self, uint32_t image)
{
    const int64_t event = heap_writer_next_event(self);
    STREAM_ADD(self->parts[PART_ENDS], end_row, image, event, self->time);
}

static totals_row totals_key_row(const heap_writer *self, totals_key key, size_t index)
{
    if (key == TOTALS_BY_THREAD)
        return (totals_row){.carried = (yprof_cell)(index % 2), .key = (yprof_cell)(index / 2)};
    const context_row context = context_of(self, (uint32_t)index);
    return (totals_row){.carried = context.carried,
                        .key = context.stack,
                        .type = context.type ? context.type : YPROF_NIL};
}

static void save_totals(heap_writer *self, totals_key key)
{
    const bool sized = !(self->state.flags & YPROF_HEAP_NO_SIZES);
    for (size_t index = 0; index < self->totals[key].count; index++) {
        const running_totals *totals = with_peak_updated(self, &self->totals[key].items[index]);
        totals_row row = totals_key_row(self, key, index);
        for (totals_kind kind = 0; kind < TOTALS_KINDS; kind++) {
            row.count = (yprof_cell)totals->of[kind][COUNT];
            row.bytes = sized ? (yprof_cell)totals->of[kind][BYTES] : YPROF_NIL;
            if (row.count)
                stream_add(self->parts[PART_TOTALS + key * TOTALS_KINDS + kind], &row,
                           WIDTH(totals_row));
        }
    }
}

void heap_writer_save(heap_writer *self, stream *heaps, bool with_totals)
{
    heap_writer_flush_runs(self);
    if (with_totals && !self->state.has_totals) {
        for (totals_key key = 0; key < TOTALS_KEYS; key++)
            save_totals(self, key);
        self->state.has_totals = true;
    }
    if (self->state.events != self->saved.events)
        stream_replace_last(self->parts[PART_CURVE], &self->step);
    if (memcmp(&self->state, &self->saved, sizeof self->state) != 0)
        stream_add(heaps, &self->state, WIDTH(heap_row));
    self->saved = self->state;
}
