#include <yprof/support/array.h>

#include "hooks/find_texts.h"
#include "support/shell.h"

TestSuite(find_texts, .timeout = 300);

Test(find_texts, a_text_is_found_wherever_it_lies)
{
    const char *texts[] = {"", "short", "exactly nineteen...", "one that is a good deal longer"};
    for (size_t i = 1; i < YPROF_COUNT(texts); i++) {
        const size_t length = strlen(texts[i]);
        for (size_t at = 0; at < 70; at++) {
            uint8_t bytes[128] = {0};
            memcpy(bytes + at, texts[i], length);
            assert_int(find_texts(bytes, at + length, texts, YPROF_COUNT(texts)), 1 << i);
            assert_int(find_texts(bytes, at + length - 1, texts, YPROF_COUNT(texts)), 0);
        }
    }
}

Test(find_texts, also_across_the_parts_of_a_large_file)
{
    enum { MIB = 1 << 20, SIZE = 5 * MIB };
    const char *text = "exactly nineteen...";
    uint8_t *bytes = YPROF_NEW(uint8_t, SIZE);
    for (size_t at = 4 * MIB - 40; at < 4 * MIB + 20; at++) {
        memcpy(bytes + at, text, strlen(text) + 1);
        assert_int(find_texts(bytes, SIZE, &text, 1), 1);
        memset(bytes + at, 0, strlen(text));
    }
    assert_int(find_texts(bytes, SIZE, &text, 1), 0);
    free(bytes);
}
