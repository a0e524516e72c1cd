#include "support/random.h"
#include "support/shell.h"
#include <yprof/support/intern.h>
#include <yprof/support/units.h>

Test(support, the_map_equals_an_array)
{
    static uint64_t expected[5000];
    yprof_map map = {0};
    uint64_t seed = 4;
    size_t wrong = 0;
    for (uint64_t round = 1; round < 200000; round++) {
        const uint64_t key = random_below(&seed, YPROF_COUNT(expected));
        wrong += yprof_map_get(&map, key << 20) != expected[key];
        if (round % 3 == 0) {
            wrong += yprof_map_remove(&map, key << 20) != expected[key];
            expected[key] = 0;
        } else {
            *yprof_map_slot(&map, key << 20) = expected[key] = round;
        }
    }
    assert_int(wrong, 0);
    yprof_map_release(&map);
}

Test(support, interned_bytes_keep_their_id)
{
    yprof_interner interner = {0};
    size_t wrong = 0;
    for (uint32_t round = 0; round < 20000; round++) {
        char text[32];
        const int length = snprintf(text, sizeof text, "%*u", (int)(round % 20), round % 10000);
        wrong += yprof_intern(&interner, text, (size_t)length) != round % 10000;
    }
    assert_int(wrong, 0);
    assert_int(yprof_intern_find(&interner, "x", 1), YPROF_NOT_INTERNED);
    yprof_interner_release(&interner);
}

Test(support, sizes_and_times_parse_as_typed)
{
    yprof_error error;
    int64_t value = 0;
    cr_assert(yprof_parse_bytes("64MiB", &value, &error) && value == 64 << 20);
    cr_assert(yprof_parse_bytes(" 1.5 GB ", &value, &error) && value == 1500000000);
    cr_assert(yprof_parse_time("16.6ms", &value, &error) && value == 16600000);
    cr_assert(yprof_parse_time("0", &value, &error) && value == 0);
    static const char *const refused[] = {"",      "16",    "-1s",   "1,5s",
                                          "nan s", "0x10s", "1e30h", "1s 2"};
    for (size_t i = 0; i < YPROF_COUNT(refused); i++)
        cr_assert(!yprof_parse_time(refused[i], &value, &error), "%s", refused[i]);
}

Test(support, labels_have_three_digits)
{
    cr_assert_str_eq(yprof_label_int(3510010, YPROF_UNIT_BYTES).text, "3.35 MiB");
    cr_assert_str_eq(yprof_label_int(999999, YPROF_UNIT_DURATION).text, "1.00 ms");
    cr_assert_str_eq(yprof_label_int(-123456, YPROF_UNIT_COUNT).text, "-123,456");
    cr_assert_str_eq(yprof_label_int(YPROF_NIL, YPROF_UNIT_BYTES).text, "not measured");
}
