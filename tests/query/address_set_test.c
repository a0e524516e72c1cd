#include <criterion/criterion.h>
#include <yprof/support/memory.h>

#include "query/address_set.h"

static uint64_t add(address_sets *sets, uint32_t image, uint64_t start, uint64_t bytes)
{
    int64_t held = 0;
    address_sets_add(sets, image, &(int64_t){(int64_t)start}, &(int64_t){(int64_t)bytes}, 1, &held);
    return (uint64_t)held;
}

Test(address_set, equals_a_byte_map)
{
    enum { SPACE = 1 << 21, IMAGES = 2, ROUNDS = 40, RANGES = 300 };
    const uint64_t base = (UINT64_C(1) << 42) - SPACE / 2;
    unsigned seed = 1;
    address_sets *sets = address_sets_new(IMAGES);
    for (int round = 0; round < ROUNDS; round++) {
        bool *used = YPROF_NEW(bool, (size_t)IMAGES *SPACE);
        for (int i = 0; i < RANGES; i++) {
            const uint32_t image = (uint32_t)rand_r(&seed) % IMAGES;
            const uint64_t bytes = (uint64_t)rand_r(&seed) % (1U << rand_r(&seed) % 20);
            const uint64_t start = (uint64_t)rand_r(&seed) % (SPACE - bytes);
            uint64_t held = 0;
            for (uint64_t at = (uint64_t)image * SPACE + start, left = bytes; left-- > 0; at++) {
                held += used[at];
                used[at] = true;
            }
            cr_assert_eq(add(sets, image, base + start, bytes), held);
        }
        for (uint32_t image = 0; image < IMAGES; image++)
            address_sets_clear(sets, image);
        free(used);
    }
    address_sets_free(sets);
}

Test(address_set, takes_huge_ranges_and_the_ends_of_the_address_space)
{
    const uint64_t huge = UINT64_C(1) << 60;
    address_sets *sets = address_sets_new(1);
    cr_assert_eq(add(sets, 0, 0, 10), 0);
    cr_assert_eq(add(sets, 0, 5, huge), 5);
    cr_assert_eq(add(sets, 0, 0, 2 * huge), huge + 5);
    cr_assert_eq(add(sets, 0, UINT64_MAX - 9, 100), 0);
    cr_assert_eq(add(sets, 0, UINT64_MAX - huge, huge + 1), 10);
    address_sets_free(sets);
}
