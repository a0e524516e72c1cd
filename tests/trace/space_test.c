/* A store with a limit gets a whole prefix of any events, and is nearly filled by it. */
#include <inttypes.h>

#include "heap/heap.h"
#include "support/random.h"
#include "trace/fixture.h"

enum { MEGABYTE = 1000000, WIDE = 1000 };

typedef struct flood {
    fixture test;
    yprof_names *names;
    yprof_heap *heap;
    uint64_t seed;
    int64_t time;
} flood;

typedef void step_fn(flood *self, uint64_t step);

static void send(flood *self, yprof_heap_event event)
{
    event.time = self->time += (int64_t)random_below(&self->seed, 3000000);
    heap_apply(self->heap, &event, 1);
}

/* It does not compress, and is the same for the same number. */
static const char *noise_text(uint64_t number, size_t length)
{
    static char text[4096];
    uint64_t seed = number << 16;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(1 + random_below(&seed, 255));
    text[length] = '\0';
    return text;
}

static uint64_t noise_bytes(uint64_t number)
{
    return random_bits(&number) >> 24;
}

static void evict_at_random(flood *self, uint64_t step)
{
    send(self, (yprof_heap_event){.verb = YPROF_ALLOCATED,
                                  .key = random_below(&self->seed, 50000),
                                  .bytes = noise_bytes(step)});
}

static void allocate_noise(flood *self, uint64_t step)
{
    send(self, (yprof_heap_event){.verb = YPROF_ALLOCATED,
                                  .key = random_bits(&self->seed),
                                  .bytes = noise_bytes(step)});
}

static void free_all_at_once(flood *self, uint64_t step)
{
    allocate_noise(self, step);
    if (step % 20000 == 19999)
        send(self, (yprof_heap_event){.verb = YPROF_ALL_FREED});
}

static void allocate_with_new_names(flood *self, uint64_t step)
{
    uint32_t stack = 0;
    for (int depth = 0; depth < 5; depth++)
        stack = names_child(self->names, stack,
                            names_add_location(self->names, "code", random_bits(&self->seed)));
    send(self, (yprof_heap_event){.verb = YPROF_ALLOCATED,
                                  .key = step,
                                  .bytes = noise_bytes(step),
                                  .stack = stack,
                                  .type = names_intern(self->names, noise_text(step, 30))});
}

static void start_processes(flood *self, uint64_t step)
{
    recorder *writing = self->test.recorder;
    const uint32_t image =
        recorder_begin_image(writing, (int64_t)step, 1, noise_text(step, 100), self->time);
    const uint32_t thread = recorder_add_thread(writing, image, (int64_t)step);
    recorder_name_thread(writing, thread, noise_text(~step, 15));
    send(self,
         (yprof_heap_event){.verb = YPROF_ALLOCATED, .bytes = noise_bytes(step), .thread = thread});
    recorder_end_image(writing, image, self->time, IMAGE_EXITED, 0);
}

static void append_long_strings(flood *self, uint64_t step)
{
    static yprof_table *table;
    if (step == 0)
        table = recorder_table(self->test.recorder, "noise", &(yprof_column){"text", YPROF_STRING},
                               1, &self->test.error);
    table_append(table, &(yprof_cell){names_intern(self->names, noise_text(step, 2000))}, 1);
}

static yprof_table *declare_numbers(flood *self, const char *name, size_t width)
{
    yprof_column columns[WIDE];
    for (size_t i = 0; i < width; i++) {
        char text[20];
        snprintf(text, sizeof text, "c%zu", i);
        columns[i] = (yprof_column){names_text(self->names, names_intern(self->names, text))};
    }
    return recorder_table(self->test.recorder, name, columns, width, &self->test.error);
}

static void append_numbers(flood *self, yprof_table *table, size_t width)
{
    yprof_cell cells[WIDE];
    for (size_t i = 0; i < width; i++)
        cells[i] = (yprof_cell)random_bits(&self->seed);
    table_append(table, cells, 1);
}

static void append_wide_rows(flood *self, uint64_t step)
{
    static yprof_table *table;
    if (step == 0)
        table = declare_numbers(self, "wide", WIDE);
    append_numbers(self, table, WIDE);
}

static void use_table_and_heap(flood *self, uint64_t number, uint64_t step)
{
    char name[30];
    snprintf(name, sizeof name, "n%" PRIu64, number);
    append_numbers(self, declare_numbers(self, name, 20), 20);
    self->heap = heap_declare(self->test.recorder, &(yprof_heap_info){name});
    allocate_noise(self, step);
}

static void use_ten_tables_and_heaps(flood *self, uint64_t step)
{
    use_table_and_heap(self, step % 10, step);
}

static void declare_tables_and_heaps(flood *self, uint64_t step)
{
    use_table_and_heap(self, step % 1500, step);
}

static void read_every_cell(fixture *test)
{
    static yprof_cell cells[CHUNK_ROWS];
    YPROF_EACH (heap, &test->trace->heaps)
        for (size_t chunk = 0; chunk < chunk_count(heap->rows); chunk++)
            for (heap_column column = 0; column <= HEAP_LEAKED; column++)
                cr_assert(heap_read(heap, chunk, column, cells, &test->error), "%s",
                          test->error.text);
    YPROF_EACH (table, &test->trace->tables)
        for (size_t chunk = 0; chunk < chunk_count((*table)->rows); chunk++)
            for (size_t column = 0; column < (*table)->columns.count; column++)
                cr_assert(table_read(*table, chunk, column, cells, &test->error), "%s",
                          test->error.text);
}

/* The blocks are the first that were sent, and each event belongs to one of them. */
static void assert_prefix(fixture *test, const stored_heap *heap)
{
    static yprof_cell bytes[CHUNK_ROWS];
    static yprof_cell died[CHUNK_ROWS];
    int64_t events = 0;
    size_t wrong = 0;
    for (size_t chunk = 0; chunk < chunk_count(heap->rows); chunk++) {
        cr_assert(heap_read(heap, chunk, HEAP_BYTES, bytes, &test->error) &&
                  heap_read(heap, chunk, HEAP_DIED, died, &test->error));
        for (size_t row = 0; row < chunk_rows(heap->rows, chunk); row++) {
            wrong += (uint64_t)bytes[row] != noise_bytes(chunk * CHUNK_ROWS + row);
            events += 1 + (died[row] != NEVER);
        }
    }
    assert_int(wrong, 0);
    assert_int(events, heap->events);
}

static flood fill(memory_store_options options, step_fn *add, uint64_t commit_period)
{
    flood self = {fixture_open_with(options)};
    recorder *writing = self.test.recorder;
    self.names = recorder_names(writing);
    self.heap = heap_declare(writing, &(yprof_heap_info){"malloc"});
    for (uint64_t step = 0, past_full = 0; past_full < 100; step++) {
        add(&self, step);
        if (commit_period && step % commit_period == 0)
            recorder_commit(writing, self.time, false);
        past_full += recorder_check(writing) != RECORDER_OK;
    }
    recorder_end_image(writing, 0, self.time, IMAGE_EXITED, 0);
    return self;
}

static void assert_finishes_whole(step_fn *add, uint64_t least_percent)
{
    static const struct {
        memory_store_options store;
        uint64_t commit_period;
    } cases[] = {{{false, MEGABYTE}, 0},
                 {{true, MEGABYTE}, 7},
                 {{false, UINT64_C(6) * MEGABYTE}, 900},
                 {{true, UINT64_C(6) * MEGABYTE}, 0}};
    for (size_t i = 0; i < YPROF_COUNT(cases); i++) {
        flood self = fill(cases[i].store, add, cases[i].commit_period);
        fixture *test = &self.test;
        fixture_read(test, true);
        cr_assert(test->trace->finished && !test->trace->info.complete);
        assert_contains(test->trace->info.reasons[0], "the store was full");
        /* Its last frees are missing, so its blocks must not count as leaked. */
        assert_int(test->trace->images.items[0].ending, IMAGE_RUNNING);
        read_every_cell(test);
        assert_prefix(test, &test->trace->heaps.items[0]);
        const uint64_t used = memory_store_counted(test->memory)->bytes_put;
        cr_assert_geq(used * 100 / cases[i].store.limit, least_percent, "case %zu used %" PRIu64, i,
                      used);
        fixture_close(test);
    }
}

TestSuite(space, .timeout = 300);

Test(space, frees_in_random_order)
{
    assert_finishes_whole(evict_at_random, 80);
}

Test(space, sizes_and_addresses_that_do_not_compress)
{
    assert_finishes_whole(allocate_noise, 80);
}

Test(space, one_event_that_frees_everything)
{
    assert_finishes_whole(free_all_at_once, 80);
}

/* Part of the store is held back for the names of these stacks, and for their totals. */
Test(space, new_stacks_and_types)
{
    assert_finishes_whole(allocate_with_new_names, 50);
}

Test(space, processes_and_threads)
{
    assert_finishes_whole(start_processes, 70);
}

Test(space, long_strings)
{
    assert_finishes_whole(append_long_strings, 80);
}

Test(space, a_wide_table)
{
    assert_finishes_whole(append_wide_rows, 70);
}

Test(space, a_source_that_never_returns_to_the_loop_is_still_committed)
{
    flood self = {fixture_open()};
    self.names = recorder_names(self.test.recorder);
    yprof_table *table = declare_numbers(&self, "noise", 4);
    for (int row = 0; row < 2500000; row++)
        append_numbers(&self, table, 4);
    fixture_read(&self.test, true);
    const memory_store_counts *counts = memory_store_counted(self.test.memory);
    cr_assert_gt(counts->size, 75 * MEGABYTE);
    cr_assert_lt(counts->largest_commit, 35 * MEGABYTE);
    assert_int(self.test.trace->tables.items[0]->rows, 2500000);
    fixture_close(&self.test);
}

Test(space, several_tables_and_heaps)
{
    assert_finishes_whole(use_ten_tables_and_heaps, 70);
}

/* Each stream keeps space for its headers, which here is most of the store. */
Test(space, many_tables_and_heaps)
{
    assert_finishes_whole(declare_tables_and_heaps, 3);
}

static size_t count_named(yprof_names *names)
{
    size_t named = 0;
    YPROF_EACH (entry, &names->locations)
        named += entry->symbol_count > 0;
    return named;
}

/* Every block has a location of its own, and all are described after the stop. */
static void name_after_the_stop(flood *self, size_t name_length)
{
    *self = fill((memory_store_options){.limit = MEGABYTE}, allocate_with_new_names, 0);
    for (uint32_t id = 0; id < self->names->locations.count; id++)
        names_describe(self->names, id,
                       &(yprof_frame){noise_text(id / 16, name_length), "a.c", .line = id}, 1);
    fixture_read(&self->test, true);
    assert_prefix(&self->test, &self->test.trace->heaps.items[0]);
    cr_assert_geq(memory_store_counted(self->test.memory)->bytes_put, MEGABYTE * 6 / 10);
}

Test(space, names_that_arrive_after_the_stop_are_kept)
{
    flood self;
    name_after_the_stop(&self, 40);
    const trace *stored = self.test.trace;
    assert_int(count_named(stored->names), stored->names->locations.count);
    cr_assert_null(stored->info.reasons[1]);
    fixture_close(&self.test);
}

Test(space, names_that_cannot_fit_are_left_out_and_the_trace_says_so)
{
    flood self;
    name_after_the_stop(&self, 4000);
    const trace *stored = self.test.trace;
    cr_assert(count_named(stored->names) > 0);
    assert_contains(stored->info.reasons[1], "some names are missing");
    fixture_close(&self.test);
}

Test(space, a_full_store_of_few_stacks_has_its_totals)
{
    flood self = fill((memory_store_options){.limit = MEGABYTE}, evict_at_random, 0);
    fixture_read(&self.test, true);
    cr_assert(self.test.trace->heaps.items[0].totals[TOTALS_BY_STACK][TOTALS_ALL]);
    fixture_close(&self.test);
}
