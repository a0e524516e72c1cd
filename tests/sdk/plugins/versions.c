/* Entries of other versions, and flawed ones: a macro chooses which. */
#include <stdlib.h>
#include <yprof/plugin.h>

static bool start(void *state, yprof_error *error)
{
    (void)state, (void)error;
    return puts("started") >= 0;
}

/* It lies beyond an older plugin's `size`. */
static bool stop(void *state, yprof_error *error)
{
    (void)state, (void)error;
    return puts("stopped") >= 0;
}

static const struct {
    yprof_source known;
    void (*later)(void);
} source = {{
#ifdef OLDER
                .size = offsetof(yprof_source, read),
#else
                .size = sizeof source,
#endif
                .start = start,
                .stop = stop},
            abort};

static const yprof_report_sink no_render __attribute__((unused)) = {sizeof no_render};

YPROF_EXPORT const struct {
    yprof_plugin known;
    void (*later)(void);
} yprof_entry = {{
#ifdef OTHER_ABI
                     .abi = 99,
#else
                     .abi = YPROF_ABI,
#endif
#if defined OLDER
                     .size = offsetof(yprof_plugin, sink),
#elif !defined NO_SIZE
                     .size = sizeof yprof_entry,
#endif
#if defined NO_RENDER || defined OLDER
                     .report_sink = &no_render,
#endif
#ifdef STRAY_OPTION
                     .options = (const yprof_option[]){{"level", YPROF_OPT_INT, "1"}, {0}},
#endif
                     .name = "versions",
                     .source = &source.known},
                 abort};
