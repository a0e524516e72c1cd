/* The ring decoder, on whatever a program may write. */
#include "fuzz/rings.h"

#include <unistd.h>

#include "protocol/ticks.h"
#include "rings/rings.h"
#include "rings/shared_memory.h"
#include "support/memory_store.h"
#include "trace/read/trace.h"

enum { RINGS = 2 };

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_message(void *context, uint64_t channel, const yprof_record *record)
{
    (void)channel;
    require(record->size <= YPROF_RECORD_MAX);
    require(record->stack < recorder_names(context)->nodes.count);
}

static void check_process_event(void *context, void *owner, const process_event *record)
{
    (void)context, (void)owner;
    require(strlen(record->data) <= record->size);
}

static void finish(void *context, void *owner, int64_t time)
{
    (void)owner;
    recorder_end_image(context, 0, time, IMAGE_EXITED, 0);
}

static image_memory make_image(const shared_session *session)
{
    yprof_error error;
    int file = -1;
    image_memory memory;
    require(image_memory_new(session, &memory, &file, &error) && close(file) == 0);
    shared_image *shared = memory.image;
    shared->heaps[1] = (shared_heap){0, "blocks"};
    shared->heaps[2] = (shared_heap){YPROF_HEAP_RANGES, "ranges"};
    shared->rings = RINGS;
    return memory;
}

static void decode_words(const rings_setup *setup, const uint64_t *words, size_t count)
{
    const image_memory memory = make_image(setup->session);
    ring_chain chain = ring_chain_start(memory.image);
    shared_ring *written[RINGS];
    const size_t each = YPROF_MIN(count / RINGS, RING_WORDS);
    for (size_t i = 0; i < RINGS; i++) {
        written[i] = i ? ring_chain_extend(&chain, setup->session) : memory.first_ring;
        require(written[i]);
        memcpy(written[i]->words, words + i * each, each * sizeof *words);
        written[i]->head = (uint32_t)each;
    }
    const uint32_t image = recorder_begin_image(setup->recorder, 1, YPROF_NIL, "noise", 0);
    const uint32_t thread = recorder_add_thread(setup->recorder, image, 1);
    rings *reader = rings_new(setup);
    ring_set *set =
        rings_add(reader, &(ring_set_setup){memory, {image, thread, getpid(), 0, "noise"}, 1});
    rings_drain(reader, rings_now(reader));
    ring_set_end(set, 0);
    rings_drain(reader, rings_now(reader));
    rings_settle(reader);
    rings_free(reader);
    for (size_t i = 1; i < RINGS; i++)
        munmap(written[i], CHAINED_RING_MAPPING);
}

ring_result record_rings(const uint64_t *words, size_t count)
{
    static shared_session session = {.first_ring_words = RING_WORDS, .max_rings = RINGS};
    const store target = memory_store_new();
    recorder *writing = recorder_open(target, "noise", 0);
    resolver *symbols = resolver_new(recorder_names(writing), &(resolver_options){0});
    decode_words(&(rings_setup){writing, symbols, &session, (int64_t)monotonic_now(), check_message,
                                writing, writing, check_process_event, finish},
                 words, count);
    resolver_collect(symbols, RESOLVER_FOREVER);
    resolver_free(symbols);
    yprof_error error;
    require(recorder_finish(writing, 0, &error));
    recorder_close(writing);

    trace *read = trace_open(target, &error);
    require(read);
    const stored_heap *heap = trace_heap(read, "blocks");
    const ring_result result = {heap ? (int64_t)heap->rows : 0, read->info.complete};
    trace_close(read);
    memory_store_free(target);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t *words = YPROF_NEW(uint64_t, words_for(size));
    memcpy(words, data, size);
    record_rings(words, words_for(size));
    free(words);
    return 0;
}
