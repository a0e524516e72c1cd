/* The SDK's writers, against jansson as the judge of JSON and of UTF-8. */
#include <yprof/support/json.h>

#include "reports/scripted.h"

enum { ROUNDS = 20000 };

/* Short, and mostly of the bytes at which UTF-8's rules change. */
static void random_text(char text[8], unsigned *seed)
{
    static const char edges[] = "a\"\\<\n\033\x7f\x80\x8f\x90\x9b\x9f\xa0\xa8\xbf\xc0\xc2\xdf\xe0"
                                "\xe2\xed\xef\xf0\xf4\xf5\xff";
    const int length = rand_r(seed) % 7;
    for (int i = 0; i < length; i++)
        text[i] = edges[(size_t)rand_r(seed) % strlen(edges)];
    text[length] = '\0';
}

Test(writers, json_strings_parse_and_keep_valid_text)
{
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        char text[8];
        char written[64];
        random_text(text, &seed);
        FILE *out = fmemopen(written, sizeof written, "w");
        yprof_json_text(out, text);
        fclose(out);
        json_t *parsed = json_loads(written, JSON_DECODE_ANY, NULL);
        json_t *original = json_string(text);
        if (!parsed || strchr(written, '<') || (original && !json_equal(parsed, original)))
            cr_assert_fail("round %d wrote %s", round, written);
        json_decref(parsed);
        json_decref(original);
    }
}

Test(writers, plain_text_is_valid_and_has_no_controls)
{
    yprof_buffer plain = {0};
    unsigned seed = 2;
    for (int round = 0; round < ROUNDS / 10; round++) {
        char text[8];
        random_text(text, &seed);
        yprof_append_plain(&plain, text, "");
    }
    assert_plain(yprof_buffer_text(&plain));
    plain.count = 0;
    yprof_append_plain(&plain, "é\t\n\033\xff漢", "\t");
    cr_assert_str_eq(yprof_buffer_text(&plain), "é\t\\n\\x1b" YPROF_REPLACEMENT_TEXT "漢");
    YPROF_RELEASE(&plain);
}

Test(writers, exact_labels_round_nothing)
{
    const yprof_column bytes = {"n", YPROF_INT, YPROF_UNIT_BYTES};
    const yprof_column address = {"n", YPROF_INT, YPROF_UNIT_ADDRESS};
    const yprof_column real = {"n", YPROF_FLOAT};
    cr_assert_str_eq(yprof_label_exact(0, &bytes).text, "0");
    cr_assert_str_eq(yprof_label_exact(INT64_MAX, &bytes).text, "9223372036854775807");
    cr_assert_str_eq(yprof_label_exact(-INT64_MAX, &bytes).text, "-9223372036854775807");
    cr_assert_str_eq(yprof_label_exact(-16, &address).text, "0xfffffffffffffff0");
    cr_assert_str_eq(yprof_label_exact(yprof_float_cell(0.1), &real).text, "0.1");
    cr_assert_str_eq(yprof_label_exact(yprof_float_cell(0.1 + 0.2), &real).text,
                     "0.30000000000000004");
}
