#ifndef TESTS_VULKAN_FIXTURE_H
#define TESTS_VULKAN_FIXTURE_H

#include "support/stored.h"

#define VALIDATED "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation"
#define FAKED                                                                                      \
    "VK_ADD_LAYER_PATH=\"$BUILD/tests/vulkan/layers\" VK_INSTANCE_LAYERS=VK_LAYER_YPROF_faking"
#define RECORD "timeout -s KILL 300 yprof record -q --force -o t.yprof"
#define CASE "\"$PROGRAMS/vulkan_cases\""

/* Chooses lavapipe, unless VK_ICD_FILENAMES names another driver, and skips the test without it. */
void use_driver(void);
/* The same, with an X server of the test's own as DISPLAY. */
void use_display(void);

/* Each frame's labels, as in "1: a, b; 2: c?". A pass without a time has the question mark, and
 * comes last in its frame. */
const char *pass_list(void);
/* A letter for each frame: g if it has a GPU time, else -. */
const char *frame_list(void);

/* The first row of a frame in a report's table. Any other frame may have been slower still. */
json_t *first_of_frame(json_t *report, const char *table, int64_t frame);

/* Fails unless the command ends and prints alike alone and while recorded to t.yprof. */
void record_unchanged(const char *environment, const char *command);

#define assert_text(actual, expected)                                                              \
    do {                                                                                           \
        const char *const actual_text = (actual);                                                  \
        cr_assert(strcmp(actual_text, expected) == 0, "\n     got: %s\nexpected: %s", actual_text, \
                  expected);                                                                       \
    } while (0)

#endif
