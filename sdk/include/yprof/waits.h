/* Adds calls to the table `waits`, as the Vulkan layer does for the driver's. */
#ifndef YPROF_WAITS_H
#define YPROF_WAITS_H

#include <yprof/host.h>
#include <yprof/runtime.h>

/* The module of the frame that stands for a blocking call. The site of a stack that ends in one
 * lies outside the C library and the standard libraries of C++ and Rust. */
#define YPROF_WAIT_MODULE "[wait]"

/* The default, in nanoseconds. */
#define YPROF_WAITS_THRESHOLD 1000000

/* ---- Inside the program, beside the `waits` source, which keeps those past its threshold ---- */

#define YPROF_WAITS_SYMBOL "yprof_waits_1"

typedef struct yprof_waits {
    size_t size;
    /* Call these around the call, both with YPROF_CALLER of the same function. All the time between
     * them is one wait, whether the thread sleeps or runs, and no wait inside it is recorded. The
     * texts must last until `end`, and are cut at 47 and 15 bytes. Both keep errno, and do nothing
     * between yprof_runtime.begin_own and end_own. */
    void (*begin)(const char *call, const char *kind, const void *caller);
    void (*end)(const void *caller);
} yprof_waits;

/* NULL if the program runs without the `waits` source. Look it up once. */
static inline const yprof_waits *yprof_waits_find(void)
{
    void *const global_scope = NULL;
    return (const yprof_waits *)dlsym(global_scope, YPROF_WAITS_SYMBOL);
}

/* ---- In a source that makes the rows itself ---- */

typedef struct yprof_wait {
    int64_t time, duration;
    const char *call, *kind;
    int64_t cpu_time; /* the part of `duration` in which the thread ran, or YPROF_NIL */
    int64_t waker;    /* the tid of the thread that it waited for, or 0 */
    bool unfinished;
    uint32_t stack; /* of the caller */
    uint32_t thread;
} yprof_wait;

static inline yprof_table *yprof_waits_declare(const yprof_host *host, yprof_error *error)
{
    static const yprof_column columns[] = {
        {"time", YPROF_INT, YPROF_UNIT_TIME, 0},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT | YPROF_VALUE},
        {"call", YPROF_STRING, YPROF_UNIT_NONE, YPROF_LABEL},
        {"kind", YPROF_STRING, YPROF_UNIT_NONE, 0},
        {"cpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"waker", YPROF_INT, YPROF_UNIT_NONE, 0},
        {"unfinished", YPROF_BOOL, YPROF_UNIT_NONE, 0},
        {"stack", YPROF_STACK, YPROF_UNIT_NONE, 0},
        {"thread", YPROF_THREAD, YPROF_UNIT_NONE, 0},
    };
    static const yprof_table_info info = {sizeof info,
                                          "waits",
                                          columns,
                                          sizeof columns / sizeof *columns,
                                          YPROF_TABLE_INTERVALS,
                                          YPROF_PER_THREAD,
                                          "Waits",
                                          NULL,
                                          NULL};
    return host->declare(host, &info, error);
}

/* The row's stack ends in a frame for the call. */
static inline void yprof_waits_append(const yprof_host *host, yprof_table *table,
                                      const yprof_wait *wait)
{
    const yprof_frame call = {wait->call, "", YPROF_WAIT_MODULE, 0, 0, false, false};
    const yprof_cell row[] = {
        wait->time,
        wait->duration,
        host->string(host, wait->call, strlen(wait->call)),
        host->string(host, wait->kind, strlen(wait->kind)),
        wait->cpu_time,
        wait->waker > 0 ? wait->waker : YPROF_NIL,
        wait->unfinished,
        host->stack(host, wait->stack, &call),
        wait->thread,
    };
    host->append(table, row, 1);
}

#endif
