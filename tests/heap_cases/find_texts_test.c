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
