/* The scanner against a search of every position, in this process's own memory. */
#include <criterion/criterion.h>
#include <unistd.h>

#include "snapshot/reach/scanner.h"
#include "support/random.h"

enum { BLOCKS = 3000, BYTES = 1 << 20 };

/* Empty, small and large ones, side by side or far apart. They are never read. */
static sorted_blocks make_blocks(uint64_t address, uint64_t *seed)
{
    sorted_blocks blocks = {0};
    for (int i = 0; i < BLOCKS; i++) {
        const uint64_t bytes = random_below(seed, i % 97 ? 64 : 9 << 20);
        YPROF_PUSH(&blocks, {address, {.bytes = bytes}});
        address += (YPROF_MAX((bytes + 7) / 8, 1) + random_below(seed, i % 251 ? 2 : 1 << 24)) * 8;
    }
    return blocks;
}

static uint32_t search_all(const sorted_blocks *blocks, uint64_t address)
{
    uint32_t found = NO_BLOCK;
    for (uint32_t i = 0; i < blocks->count && blocks->items[i].address <= address; i++)
        if (address < block_end(&blocks->items[i]))
            found = i;
    return found;
}

static uint64_t address_near_a_block(const sorted_blocks *blocks, uint64_t *seed)
{
    const sorted_block *each = &blocks->items[random_below(seed, blocks->count)];
    const uint64_t edge = random_below(seed, 2) ? each->address : block_end(each);
    return edge - 2 + random_below(seed, 4);
}

static void note_found(void *context, const found_pointer *pointers, size_t count)
{
    for (const found_pointer *each = pointers; each < pointers + count; each++)
        *yprof_map_slot(context, each->at) = (uint64_t)each->block * 2 + each->doubtful + 1;
}

static void check_scan(uint64_t first_address)
{
    uint64_t seed = 15;
    sorted_blocks blocks = make_blocks(first_address, &seed);
    uint8_t *memory = yprof_zeroed(BYTES, 1);
    yprof_map planted = {0}, found = {0};
    for (size_t at = 0; at + 8 <= BYTES;
         at += 8 + random_below(&seed, 3) * random_below(&seed, 9)) {
        const uint64_t address = address_near_a_block(&blocks, &seed);
        const uint32_t block = search_all(&blocks, address);
        memcpy(memory + at, &address, sizeof address);
        if (block == NO_BLOCK ||
            (at % 8 && address < HIGH_ADDRESSES && address != blocks.items[block].address))
            continue;
        const uint64_t depth = address - blocks.items[block].address;
        const bool doubtful =
            at % 8 || depth >= 1 << 20 || (depth && depth == blocks.items[block].block.bytes);
        *yprof_map_slot(&planted, (uintptr_t)memory + at) = (uint64_t)block * 2 + doubtful + 1;
    }

    const stopped_process process = {.reader = getpid(), .page_size = (uint64_t)getpagesize()};
    scanned_process target = {&process, .pointer_guard = 0x9e3779b97f4a7c15U};
    const memory_range all = {(uintptr_t)memory, (uintptr_t)memory + BYTES};
    YPROF_PUSH(&target.written, all);
    block_index_build(&target.index, &blocks);
    scanner *reader = scanner_new(&target);
    scanner_begin(reader, note_found, &found);
    size_t expected = 0;
    memory_ranges ranges = {0};
    for (uint64_t start = all.start; start < all.end;) {
        const uint64_t length = random_below(&seed, ranges.count % 400 ? 100 : 300000);
        YPROF_PUSH(&ranges, {start, YPROF_MIN(start + length, all.end)});
        scanner_add(reader, 0, YPROF_LAST(&ranges), UINT64_MAX);
        start += length + random_below(&seed, ranges.count % 50 ? 3 : 5000);
    }
    scanner_finish(reader);

    YPROF_EACH (range, &ranges) {
        for (uint64_t at = range->start; at + 8 <= range->end; at++) {
            expected += yprof_map_get(&planted, at) != 0;
            if (yprof_map_get(&planted, at) &&
                yprof_map_get(&found, at) != yprof_map_get(&planted, at))
                cr_assert_fail("at %zu", (size_t)(at - all.start));
        }
    }
    cr_assert_gt(expected, 10000);
    /* Parts of two low addresses may make a third. */
    cr_assert(first_address < HIGH_ADDRESSES || found.count == expected);

    scanner_free(reader);
    block_index_release(&target.index);
    YPROF_RELEASE(&target.written);
    YPROF_RELEASE(&ranges);
    YPROF_RELEASE(&blocks);
    yprof_map_release(&planted);
    yprof_map_release(&found);
    free(memory);
}

Test(scanner, finds_each_pointer_wherever_ranges_and_buffers_end)
{
    check_scan(0x561234567000);
    check_scan(0x55fff0000000); /* the top byte changes */
}

Test(scanner, finds_each_pointer_to_low_blocks)
{
    check_scan(0x1234000);
    check_scan(0xf0000000);
    check_scan(HIGH_ADDRESSES - 0x10000000);
}
