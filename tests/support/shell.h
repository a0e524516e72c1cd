/* Runs commands as a user would. Each test has its own scratch folder as its working directory,
 * removed when it ends. Commands find yprof on PATH, the test programs in $PROGRAMS, the source
 * tree in $SOURCE and the build tree in $BUILD. What these functions return lives until then.
 * YPROF_TEST_BIN names a folder with another yprof to test. */
#ifndef TESTS_SUPPORT_SHELL_H
#define TESTS_SUPPORT_SHELL_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdint.h>
#include <yprof/error.h>

typedef struct outcome {
    int status; /* 128 + the signal, if one ended it */
    const char *out;
    const char *err;
} outcome;

/* Enters the scratch folder, as every function here does, and returns its path. */
const char *scratch(void);

YPROF_PRINTF(1) outcome shell(const char *format, ...);
/* These fail the test unless the command succeeds, and return its standard output. */
YPROF_PRINTF(1) const char *shell_ok(const char *format, ...);
YPROF_PRINTF(1) json_t *shell_json(const char *format, ...);
YPROF_PRINTF(1) int64_t shell_int(const char *format, ...);

/* A shell function: `await COMMAND...` repeats the command until it succeeds, and fails after four
 * minutes. */
#define AWAIT                                                                                      \
    "await() { local end=$((SECONDS + 240)); until \"$@\"; do "                                    \
    "((SECONDS < end)) || return; sleep 0.01; done; }; "

/* Skips the test, saying why, unless this command is installed. */
void require_command(const char *name);
/* The same, for a plugin that a build may leave out. */
void require_plugin(const char *name);

void write_file(const char *path, const char *text);
const char *read_file(const char *path);

/* The member at a path such as "tables.sites.0.bytes"; the test fails if there is none. */
json_t *json_at(json_t *root, const char *path);
int64_t json_int_at(json_t *root, const char *path);
const char *json_text_at(json_t *root, const char *path);

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *const whole_text = (text);                                                     \
        cr_assert(strstr(whole_text, part), "expected \"%s\" in:\n%s", part, whole_text);          \
    } while (0)

#define assert_int(actual, expected)                                                               \
    do {                                                                                           \
        const long long actual_int = (long long)(actual);                                          \
        const long long expected_int = (long long)(expected);                                      \
        cr_assert(actual_int == expected_int, "%s is %lld, not %lld", #actual, actual_int,         \
                  expected_int);                                                                   \
    } while (0)

#endif
