/* The memory timeline inside a program, with no host. */
#include <yprof/client.h>

#include "support/shell.h"

Test(timeline, totals_and_describes_its_samples)
{
    char line[100];
    yprof_timeline *self = yprof_timeline_create("de\ncode", "a note");
    cr_assert(yprof_timeline_add(self, "weights", "load", "gpu", 4000, 0, 4000, 0, "from disk"));
    cr_assert_str_eq(yprof_timeline_describe(self, line, sizeof line),
                     "de code: 1 sample, peak 4000 bytes, delta +4000 bytes, reused 0 bytes");
    cr_assert(yprof_timeline_add(self, NULL, NULL, NULL, 100, 9000, -4500, 512, NULL));
    cr_assert_str_eq(yprof_timeline_describe(self, line, sizeof line),
                     "de code: 2 samples, peak 9000 bytes, delta -500 bytes, reused 512 bytes");
    cr_assert_str_eq(yprof_timeline_describe(self, line, 4), "de ");
    cr_assert_str_eq(yprof_timeline_note(self), "a note");

    const yprof_sample *first = yprof_timeline_sample(self, 0);
    cr_assert_str_eq(first->label, "weights");
    cr_assert_str_eq(first->stage, "load");
    cr_assert_str_eq(first->device, "gpu");
    cr_assert_str_eq(first->note, "from disk");
    const yprof_sample *second = yprof_timeline_sample(self, 1);
    cr_assert(second->bytes == 100 && second->peak == 9000 && second->delta == -4500 &&
              second->reused == 512);
    cr_assert(!*second->label && !yprof_timeline_sample(self, 2));
    yprof_timeline_destroy(self);
}

Test(timeline, samples_stay_where_they_are)
{
    yprof_timeline *self = yprof_timeline_create("many", NULL);
    for (int round = 0; round < 2; round++) {
        char label[16];
        yprof_timeline_clear(self);
        const yprof_sample *first = NULL;
        for (int i = 0; i < 20000; i++) {
            snprintf(label, sizeof label, "%d", i + round);
            yprof_timeline_add(self, label, NULL, NULL, i, 0, 1, 2, NULL);
            first = first ? first : yprof_timeline_sample(self, 0);
        }
        cr_assert(first == yprof_timeline_sample(self, 0));
        for (int i = 0; i < 20000; i++)
            assert_int(strtol(yprof_timeline_sample(self, i)->label, NULL, 10), i + round);
        assert_int(yprof_timeline_peak_bytes(self), 19999);
        assert_int(yprof_timeline_total_delta_bytes(self), 20000);
        assert_int(yprof_timeline_total_reused_bytes(self), 40000);
    }
    yprof_timeline_destroy(self);
}

Test(timeline, refuses_what_it_cannot_hold)
{
    static char text[YPROF_MAX_TEXT + 2];
    memset(text, 'x', YPROF_MAX_TEXT + 1);
    cr_assert(!yprof_timeline_create("label", text));
    yprof_timeline *self = yprof_timeline_create(text + 1, text + 1);
    cr_assert(yprof_timeline_add(self, text + 1, text + 1, text + 1, 1, 1, INT64_MAX, 1, text + 1));
    cr_assert(!yprof_timeline_add(self, "", text, "", 9, 9, 0, 9, ""));
    cr_assert(!yprof_timeline_add(self, "", "", "", -1, 9, 0, 9, ""));
    cr_assert(!yprof_timeline_add(self, "", "", "", 9, 9, 1, 9, ""));
    cr_assert(yprof_timeline_count(self) == 1 && yprof_timeline_peak_bytes(self) == 1);
    cr_assert(!yprof_timeline_add(NULL, "", "", "", 1, 1, 1, 1, "") &&
              !yprof_timeline_sample(NULL, 0));
    yprof_timeline_destroy(self);
}
