/* Busy rings of two images, written from one script: however many threads the host takes, the trace
 * has the script's events in its order. */
#include <sched.h>
#include <sys/resource.h>

#include "protocol/ticks.h"
#include "rings/rings.h"
#include "support/random.h"
#include "trace/fixture.h"
#include "trace/write/recorder_state.h"

TestSuite(merge, .timeout = 300);

enum { IMAGES = 2, RINGS = 4, DRAINS = 7, KEYS = 5000, NUMBERS = 50, MAX_DEPTH = 12 };
enum { BLOCKS_HEAP = 1, OTHER_HEAP };

typedef enum damage { NO_DAMAGE, BAD_STACK, BAD_LENGTH } damage;

typedef struct expected_block {
    yprof_cell born, died, time, bytes, address, tid, depth;
} expected_block;

typedef struct scripted_ring {
    shared_ring *ring;
    size_t image;
    uint32_t head, tid, depth;
    uint32_t numbered, depths[NUMBERS + 1];
    size_t moving; /* a row + 1 */
} scripted_ring;

typedef struct script {
    uint64_t seed, ticks;
    clock_reading origin; /* a tick is a nanosecond */
    uint64_t rarity;      /* one record in this many is no event of the heap */
    scripted_ring rings[IMAGES * RINGS];
    const scripted_ring *last_written;
    uint32_t last_tid;
    size_t live[IMAGES][KEYS]; /* a row + 1 */
    YPROF_ARRAY(expected_block) blocks;
    int64_t events, other_blocks, live_bytes, peak_bytes;
} script;

static uint64_t below(script *self, uint64_t limit)
{
    return random_below(&self->seed, limit);
}

/* Of records with the same ticks, that of the earlier ring comes first. */
static uint64_t next_ticks(script *self, const scripted_ring *to)
{
    const bool may_tie = self->last_written && self->last_written <= to;
    self->last_written = to;
    if (!may_tie || below(self, 4))
        self->ticks += 1 + below(self, below(self, 20000) ? 40 : 2000000);
    return self->ticks;
}

static void put(script *self, scripted_ring *to, record_header header, const uint64_t *words)
{
    uint64_t *record = &to->ring->words[to->head % RING_WORDS];
    header.words += RECORD_START;
    record[0] = header_pack(header);
    record[1] = next_ticks(self, to);
    memcpy(record + RECORD_START, words, (header.words - RECORD_START) * sizeof *words);
    to->head += header.words;
}

static void end_block(script *self, size_t *row)
{
    if (*row) {
        self->blocks.items[*row - 1].died = ++self->events;
        self->live_bytes -= self->blocks.items[*row - 1].bytes;
    }
    *row = 0;
}

/* Stacks differ only in depth. Most come by a number, which now and then gets a new meaning. */
static uint32_t add_stack(script *self, scripted_ring *to, record_header *header, uint64_t *words)
{
    uint32_t number = 1 + below(self, YPROF_MIN(to->numbered + 1, NUMBERS));
    if (number <= to->numbered && below(self, 30)) {
        header->detail = stack_detail(STACK_BY_NUMBER, number);
        return to->depths[number];
    }
    number *= below(self, 4) > 0;
    const uint32_t kept = below(self, YPROF_MIN(to->depth, MAX_DEPTH - 2) + 1);
    header->detail = stack_detail(kept, number);
    to->depth = kept + below(self, 3);
    for (uint32_t frame = kept; frame < to->depth; frame++)
        words[header->words++] = FRAME_SIGNAL;
    to->numbered = YPROF_MAX(to->numbered, number);
    return to->depths[number] = to->depth;
}

static void allocate(script *self, scripted_ring *to, record_kind kind, size_t key, size_t old_key)
{
    uint64_t words[8] = {key * 48, 1 + below(self, 500), old_key * 48};
    record_header header = {kind, BLOCKS_HEAP, kind == RECORD_ALLOCATED ? 2 : 3};
    const uint32_t depth = add_stack(self, to, &header, words);
    put(self, to, header, words);
    end_block(self, &self->live[to->image][key]);
    YPROF_PUSH(&self->blocks, {++self->events, NEVER,
                               self->origin.time + (yprof_cell)(self->ticks - self->origin.ticks),
                               (yprof_cell)words[1], (yprof_cell)words[0], to->tid, depth});
    self->live[to->image][key] = self->blocks.count;
    self->live_bytes += (int64_t)words[1];
    self->peak_bytes = YPROF_MAX(self->peak_bytes, self->live_bytes);
}

static void put_key(script *self, scripted_ring *to, yprof_heap_verb verb, size_t key)
{
    put(self, to, (record_header){RECORD_KEY, BLOCKS_HEAP, 1, verb}, (uint64_t[]){key * 48});
}

static void change_thread(script *self, scripted_ring *to)
{
    to->tid = ++self->last_tid;
    to->depth = 0;
    put(self, to, (record_header){RECORD_THREAD, 0, 2}, (uint64_t[]){to->tid, 0});
}

static void write_rare_record(script *self, scripted_ring *to)
{
    if (below(self, 2)) {
        change_thread(self, to);
        return;
    }
    put(self, to, (record_header){RECORD_ALLOCATED, OTHER_HEAP, 2, stack_detail(to->depth, 0)},
        (uint64_t[]){(uint64_t)++self->other_blocks, 1});
}

static void write_record(script *self, scripted_ring *to)
{
    const size_t key = below(self, KEYS);
    size_t *live = &self->live[to->image][key];
    const uint64_t dice = below(self, 100);
    if (to->moving) {
        end_block(self, &to->moving);
        allocate(self, to, RECORD_MOVED, key, 0);
    } else if (!below(self, self->rarity)) {
        write_rare_record(self, to);
    } else if (dice == 0 && *live) {
        put_key(self, to, YPROF_MOVING, key);
        to->moving = *live;
        *live = 0;
    } else if (dice == 1) {
        end_block(self, live);
        allocate(self, to, RECORD_REPLACED, below(self, KEYS), key);
    } else if (dice == 2 ? !*live : *live) { /* now and then a free is unknown, or missed */
        put_key(self, to, YPROF_FREED, key);
        end_block(self, live);
    } else {
        allocate(self, to, RECORD_ALLOCATED, key, 0);
    }
}

/* The record after it is sound, and must not be taken. */
static void write_damage(script *self, scripted_ring *to, damage kind)
{
    const record_header sound = {RECORD_ALLOCATED, BLOCKS_HEAP, 2};
    record_header header = sound;
    header.detail = kind == BAD_STACK ? MAX_DEPTH + 1 : 0;
    header.words -= kind == BAD_LENGTH ? 2 : 0;
    put(self, to, header, (uint64_t[]){0, 1});
    put(self, to, sound, (uint64_t[]){0, 1});
}

/* Until one is nearly full. The rings take turns record by record, and sometimes in long runs that
 * a single record interrupts. */
static void fill_rings(script *self, size_t used, damage kind)
{
    scripted_ring *to = self->rings;
    for (uint64_t count = 1; to->head - to->ring->tail < RING_WORDS - 100; count++) {
        if (count / 5000 % 2 || count % 100 == 0)
            to = &self->rings[below(self, used)];
        if (count % 100 == 50)
            write_record(self, &self->rings[below(self, used)]);
        write_record(self, to);
        if (kind && count == 50000) {
            used -= RINGS;
            write_damage(self, &self->rings[used], kind);
            to = self->rings;
        }
    }
    for (size_t i = 0; i < YPROF_COUNT(self->rings); i++)
        self->rings[i].ring->head = self->rings[i].head;
}

static void add_image(script *self, rings *reader, recorder *target, const shared_session *session,
                      size_t index)
{
    yprof_error error;
    int file = -1;
    image_memory memory;
    cr_assert(image_memory_new(session, &memory, &file, &error) && close(file) == 0);
    memory.image->heaps[BLOCKS_HEAP] = (shared_heap){0, "blocks"};
    memory.image->heaps[OTHER_HEAP] = (shared_heap){0, "other"};
    memory.image->rings = RINGS;
    ring_chain chain = ring_chain_start(memory.image);
    for (size_t i = 0; i < RINGS; i++) {
        scripted_ring *added = &self->rings[index * RINGS + i];
        *added = (scripted_ring){i ? ring_chain_extend(&chain, session) : memory.first_ring, index};
        cr_assert(added->ring);
        change_thread(self, added);
    }
    const uint32_t image = recorder_begin_image(target, 1, YPROF_NIL, "busy", 0);
    const yprof_image public = {image, recorder_add_thread(target, image, 1), getpid(), 0, "busy"};
    rings_add(reader, &(ring_set_setup){memory, public, 1});
}

static yprof_cell depth_of(const fixture *test, yprof_cell stack)
{
    yprof_cell depth = 0;
    for (; stack; depth++)
        stack = names_node(test->trace->names, stack).parent;
    return depth;
}

static void assert_trace_follows(fixture *test, const script *self, const yprof_cell *tids)
{
    static yprof_cell cells[HEAP_DIED + 1][CHUNK_ROWS];
    const stored_heap *heap = trace_heap(test->trace, "blocks");
    assert_int(heap->rows, self->blocks.count);
    assert_int(heap->peak_bytes, self->peak_bytes);
    assert_int(trace_heap(test->trace, "other")->rows, self->other_blocks);
    for (size_t row = 0; row < heap->rows; row++) {
        const size_t at = row % CHUNK_ROWS;
        for (heap_column column = 0; at == 0 && column <= HEAP_DIED; column++)
            cr_assert(heap_read(heap, row / CHUNK_ROWS, column, cells[column], &test->error));
        const expected_block *wanted = &self->blocks.items[row];
        const expected_block found = {cells[HEAP_BORN][at],
                                      cells[HEAP_DIED][at],
                                      llabs(cells[HEAP_TIME][at] - wanted->time) <= 1000
                                          ? wanted->time
                                          : cells[HEAP_TIME][at],
                                      cells[HEAP_BYTES][at],
                                      cells[HEAP_ADDRESS][at],
                                      tids[cells[HEAP_THREAD][at]],
                                      depth_of(test, cells[HEAP_STACK][at])};
        if (memcmp(&found, wanted, sizeof found) != 0)
            cr_assert_fail("row %zu differs", row);
    }
}

static bool has_thread(const char *name)
{
    return shell("grep -qx %s /proc/%d/task/*/comm", name, getpid()).status == 0;
}

/* The kinds of thread that the host took. */
typedef struct helpers {
    bool pairing, decoding;
} helpers;

/* Only the first ring is busy in the second drain or, if `one_ring`, in all. */
static helpers check_merge(uint64_t rarity, damage kind, bool one_ring)
{
    static shared_session session = {.first_ring_words = RING_WORDS, .max_rings = RINGS};
    static script self;
    fixture test = fixture_open();
    resolver *symbols = resolver_new(recorder_names(test.recorder), &(resolver_options){0});
    rings *reader = rings_new(&(rings_setup){test.recorder, symbols, &session});
    self = (script){.seed = rarity, .origin = rings_now(reader), .rarity = rarity, .last_tid = 100};
    self.ticks = self.origin.ticks;
    rings_drain(reader, self.origin);
    rings_settle(reader);
    for (size_t image = 0; image < IMAGES; image++)
        add_image(&self, reader, test.recorder, &session, image);
    for (int drain = 0; drain < DRAINS; drain++) {
        const bool damaged = kind && drain > DRAINS / 2;
        const size_t used = one_ring || drain == 1 ? 1 : damaged ? RINGS : IMAGES * RINGS;
        fill_rings(&self, used, drain == DRAINS / 2 ? kind : NO_DAMAGE);
        const int64_t time = self.origin.time + (int64_t)(self.ticks - self.origin.ticks);
        rings_drain(reader, (clock_reading){self.ticks, time});
        if (drain % 2 == 0)
            rings_settle(reader);
    }
    const helpers helped = {has_thread("pairing"), has_thread("decoding")};
    rings_free(reader);
    resolver_collect(symbols, RESOLVER_FOREVER);
    resolver_free(symbols);

    yprof_cell *tids = YPROF_NEW(yprof_cell, test.recorder->threads.count);
    for (size_t i = 0; i < test.recorder->threads.count; i++)
        tids[i] = test.recorder->threads.items[i].tid;
    fixture_read(&test, true);
    assert_int(test.trace->info.complete, !kind);
    assert_trace_follows(&test, &self, tids);
    free(tids);
    YPROF_RELEASE(&self.blocks);
    fixture_close(&test);
    return helped;
}

Test(merge, busy_rings_are_decoded_side_by_side)
{
    assert_int(check_merge(30000, NO_DAMAGE, false).decoding, shell_int("nproc") > 1);
}

Test(merge, one_full_ring_is_paired_apart_only_on_a_spare_processor)
{
    const helpers helped = check_merge(30000, NO_DAMAGE, true);
    assert_int(helped.pairing, shell_int("nproc") > 2);
    cr_assert(!helped.decoding);
}

Test(merge, other_records_keep_their_place)
{
    check_merge(3000, NO_DAMAGE, false);
    check_merge(100, NO_DAMAGE, false);
}

Test(merge, damage_ends_only_its_image)
{
    check_merge(30000, BAD_STACK, false);
    check_merge(30000, BAD_LENGTH, false);
}

Test(merge, one_processor_gets_no_helpers)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert(sched_setaffinity(0, sizeof one, &one) == 0);
    const helpers helped = check_merge(30000, NO_DAMAGE, false);
    cr_assert(!helped.pairing && !helped.decoding);
}

#if !SANITIZED /* the sanitizers need far more */
Test(merge, little_address_space_is_not_spent_on_helpers)
{
    cr_assert(setrlimit(RLIMIT_AS, &(struct rlimit){600 << 20, 600 << 20}) == 0);
    const helpers helped = check_merge(30000, NO_DAMAGE, false);
    cr_assert(!helped.pairing && !helped.decoding);
}
#endif
