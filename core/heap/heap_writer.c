#include "heap/heap_writer.h"

_Static_assert(PART_TOTALS + TOTALS_KEYS * TOTALS_KINDS == HEAP_PARTS, "stored layout changed");

/* The most that `plain_contexts` may outgrow the contexts by. */
enum { STACKS_A_CONTEXT = 16, FIRST_CONTEXTS = 1024 };

enum { LONG_RUN = CHUNK_ROWS / 4 };

void ledger_open(ledger *self, recorder *owner, const yprof_heap_info *info)
{
    static const size_t widths[PART_TOTALS] = {
        [PART_BIRTHS] = WIDTH(birth_row), [PART_CONTEXTS] = WIDTH(context_row),
        [PART_RUNS] = WIDTH(run_row),     [PART_DEATHS] = WIDTH(death_row),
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

void ledger_close(ledger *self)
{
    YPROF_RELEASE(&self->plain_contexts);
    yprof_map_release(&self->other_contexts);
    YPROF_RELEASE(&self->contexts);
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        YPROF_RELEASE(&self->tallies[key]);
    YPROF_EACH (run, &self->runs)
        free(run->deaths.cells);
    YPROF_RELEASE(&self->runs);
}

uint32_t ledger_add_context(ledger *self, uint64_t key)
{
    const uint32_t context = (uint32_t)self->contexts.count;
    YPROF_PUSH(&self->contexts, key);
    YPROF_PUSH(&self->tallies[TOTALS_BY_STACK], {0});
    const context_row row = context_of(self, context);
    const size_t stack = (size_t)row.stack;
    if (!row.type && !row.carried &&
        stack < (context + FIRST_CONTEXTS) * (size_t)STACKS_A_CONTEXT) {
        YPROF_RESIZE(&self->plain_contexts, YPROF_MAX(self->plain_contexts.count, stack + 1));
        self->plain_contexts.items[stack] = context + 1;
    } else {
        *yprof_map_slot(&self->other_contexts, key) = (uint64_t)context + 1;
    }
    stream_add(self->parts[PART_CONTEXTS], &row, WIDTH(context_row));
    return context;
}

void ledger_add_step(ledger *self)
{
    stream *curve = self->parts[PART_CURVE];
    if (curve->rows)
        stream_replace_last(curve, &self->step);
    self->step = (curve_row){.time = self->time - self->time % CURVE_STEP};
    self->step_end = self->step.time + CURVE_STEP;
    stream_add(curve, &self->step, WIDTH(curve_row));
}

void ledger_add_run(ledger *self)
{
    /* The young deaths of the chunk before the last are over, and need not wait for its old ones.
     */
    const size_t chunks = self->runs.count;
    if (chunks > 1 && self->runs.items[chunks - 2].deaths.count > LONG_RUN)
        ledger_store_run(self, chunks - 2);
    /* Where many blocks of the last chunk died young, those of the next will too. */
    const bool churns = chunks > 0 && self->runs.items[chunks - 1].dead > LONG_RUN;
    YPROF_PUSH(&self->runs, {churns ? writer_buffer(self->parts[0]->writer, WIDTH(death_row))
                                    : (row_buffer){.width = WIDTH(death_row)}});
}

void ledger_store_run(ledger *self, size_t birth_chunk)
{
    row_buffer *held = &self->runs.items[birth_chunk].deaths;
    if (held->count == 0)
        return;
    stream *runs = self->parts[PART_RUNS];
    const yprof_key key = {self->parts[PART_DEATHS]->id, runs->rows};
    STREAM_ADD(runs, run_row, (yprof_cell)birth_chunk, (yprof_cell)held->count,
               rows_column(held, COLUMN(death_row, event))[held->count - 1],
               rows_column(held, COLUMN(death_row, time))[held->count - 1]);
    self->held_deaths -= held->count;
    writer_put(runs->writer, key, *held);
    *held = (row_buffer){.width = WIDTH(death_row)};
}

void ledger_store_runs(ledger *self)
{
    for (size_t birth_chunk = self->runs.count; self->held_deaths > 0;)
        ledger_store_run(self, --birth_chunk);
}

void ledger_leak(ledger *self, const live_block *block)
{
    ledger_withdraw(self, block);
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        tally_of(self, key, block)->of[TOTALS_LEAKED] += amount_of(block);
}

void ledger_end_image(ledger *self, uint32_t image)
{
    const int64_t event = ledger_next_event(self);
    STREAM_ADD(self->parts[PART_ENDS], end_row, image, event, self->time);
}

static totals_row key_of_tally(const ledger *self, totals_key key, size_t index)
{
    if (key == TOTALS_BY_THREAD)
        return (totals_row){.carried = (yprof_cell)(index % 2), .key = (yprof_cell)(index / 2)};
    const context_row context = context_of(self, (uint32_t)index);
    return (totals_row){.carried = context.carried,
                        .key = context.stack,
                        .type = context.type ? context.type : YPROF_NIL};
}

static void save_totals(ledger *self, totals_key key)
{
    const bool sized = !(self->state.flags & YPROF_HEAP_NO_SIZES);
    for (size_t index = 0; index < self->tallies[key].count; index++) {
        const tally *totals = settled(self, &self->tallies[key].items[index]);
        totals_row row = key_of_tally(self, key, index);
        for (totals_kind kind = 0; kind < TOTALS_KINDS; kind++) {
            row.count = (yprof_cell)totals->of[kind][COUNT];
            row.bytes = sized ? (yprof_cell)totals->of[kind][BYTES] : YPROF_NIL;
            if (row.count)
                stream_add(self->parts[PART_TOTALS + key * TOTALS_KINDS + kind], &row,
                           WIDTH(totals_row));
        }
    }
}

void ledger_save(ledger *self, stream *heaps, bool with_totals)
{
    ledger_store_runs(self);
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
