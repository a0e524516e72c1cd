/* Seeded streams of records: read exactly when whole, and safely when not. */
#include "fuzz/rings.h"

#include "protocol/records.h"
#include "support/random.h"
#include "support/shell.h"

enum { RECORDS = 200, WORDS_PER_RECORD = 6, WORDS = 2 * RECORDS * WORDS_PER_RECORD };

/* Returns how many blocks the records allocate in heap 1. */
static int64_t write_records(uint64_t *seed, uint64_t *words)
{
    static const uint8_t kinds[] = {RECORD_ALLOCATED, RECORD_SAMPLED,     RECORD_REPLACED,
                                    RECORD_MOVED,     RECORD_KEY,         RECORD_RANGE_FREED,
                                    RECORD_MESSAGE,   RECORD_THREAD_NAME, RECORD_MESSAGE_STACKED,
                                    RECORD_SPAWNED};
    static const uint8_t verbs[] = {YPROF_FREED, YPROF_MOVING, YPROF_MOVED, YPROF_NOT_MOVED};
    int64_t allocations = 0;
    for (uint64_t *record = words; record < words + WORDS; record += WORDS_PER_RECORD) {
        const uint8_t kind = kinds[random_below(seed, sizeof kinds)];
        const uint8_t heap = 1 + random_below(seed, 2);
        const uint32_t detail = kind == RECORD_KEY ? verbs[random_below(seed, sizeof verbs)] : 0;
        record[0] = header_pack((record_header){kind, heap, WORDS_PER_RECORD, detail});
        record[1] = random_bits(seed) >> random_below(seed, 64);
        record[2] = 8 * random_below(seed, 20);
        for (int i = 3; i < WORDS_PER_RECORD; i++)
            record[i] = random_below(seed, 17);
        allocations += heap == 1 && kind <= RECORD_MOVED;
    }
    return allocations;
}

Test(rings, whole_records_all_arrive_whatever_their_stamps)
{
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round << 32;
        uint64_t words[WORDS];
        const int64_t allocations = write_records(&seed, words);
        const ring_result result = record_rings(words, WORDS);
        assert_int(result.allocations, allocations);
        cr_assert(result.complete);
    }
}

Test(rings, damage_leaves_a_readable_trace)
{
    int detected = 0;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round << 32;
        uint64_t words[WORDS];
        write_records(&seed, words);
        for (uint64_t flips = 1 + random_below(&seed, 30); flips; flips--)
            words[random_below(&seed, WORDS)] ^= (uint64_t)1 << random_below(&seed, 64);
        detected += !record_rings(words, WORDS).complete;
    }
    cr_assert_gt(detected, 100);
}
