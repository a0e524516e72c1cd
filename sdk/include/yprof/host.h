/* What the host offers a plugin. Each plugin instance has its own yprof_host, valid from `open`
 * until `close` returns. Call it only from inside a callback, on that callback's thread. The host
 * copies every string and array that it is given. A function that is called outside the time that
 * its heading gives does nothing, and the callback that called it fails. */
#ifndef YPROF_HOST_H
#define YPROF_HOST_H

#include <yprof/error.h>
#include <yprof/model.h>

typedef struct yprof_host yprof_host;
typedef struct yprof_watch yprof_watch;
typedef struct yprof_table yprof_table;
typedef struct yprof_heap yprof_heap;
typedef struct yprof_query yprof_query;
typedef struct yprof_cursor yprof_cursor;

enum { YPROF_READABLE = 1, YPROF_WRITABLE = 2 };

/* A record that a library inside the program sent with yprof_runtime.send. The program can write
 * anything there: check `size` and every length before use. */
typedef struct yprof_record {
    const void *data; /* aligned to 8 bytes; gone once the callback returns */
    size_t size;
    int64_t time;
    int64_t pid;
    uint32_t image;
    uint32_t thread;
    uint32_t stack; /* 0 unless the sender asked for one */
} yprof_record;

/* Loop thread. `self` is the plugin's state. False ends the session with the error. */
typedef bool yprof_timer_fn(void *self, yprof_error *error);
typedef bool yprof_ready_fn(void *self, int fd, int events, yprof_error *error);
typedef bool yprof_record_fn(void *self, const yprof_record *record, yprof_error *error);
typedef void yprof_totals_fn(void *context, yprof_names *names, const yprof_totals *totals);

typedef enum yprof_blocks {
    YPROF_BLOCKS_ALL,
    YPROF_BLOCKS_ALLOCATED, /* all but the `carried` ones */
    YPROF_BLOCKS_PEAK,      /* live at the heap's peak */
    YPROF_BLOCKS_LEAKED,
    YPROF_BLOCKS_UNFREED, /* leaked, or still live when recording stopped */
    YPROF_BLOCKS_LOST,    /* of those, the unreachable; an error unless the heap was scanned */
} yprof_blocks;

/* A query in C. Fields left zero select everything. */
typedef struct yprof_selection {
    size_t size;                /* sizeof(yprof_selection) */
    const char *table;          /* "allocs" is a heap */
    const char *heap;           /* NULL for the default heap */
    const char *process;        /* a pid, or text in the command */
    yprof_blocks blocks;        /* for "allocs" */
    const char *const *group;   /* NULL-terminated keys: a row each, with `count` and the amounts */
    const char *const *columns; /* NULL-terminated: only these, in this order */
    size_t timeline;            /* for "allocs": `time` and live `bytes` in this many steps */
} yprof_selection;

typedef struct yprof_heap_info {
    const char *name;
    uint32_t flags; /* YPROF_HEAP_* */
    int64_t sample; /* mean bytes between samples; 0 if every block is recorded */
} yprof_heap_info;

/* Lives until the callback that asked for it returns. */
typedef struct yprof_trace_info {
    const char *command; /* what was run or imported */
    int64_t started;     /* nanoseconds since 1970 at time 0 */
    int64_t duration;
    int64_t lost_events;
    bool complete;
    const char *const *reasons;   /* why it is not complete; NULL-terminated */
    const char *const *tables;    /* NULL-terminated, without "allocs" */
    const yprof_heap_info *heaps; /* the default heap first */
    size_t heap_count;
} yprof_trace_info;

struct yprof_host {
    size_t size; /* sizeof(yprof_host) in the host, which may be newer */

    /* ---- Any plugin ---- */

    /* Tells the user, on standard error, with the plugin's name. */
    void (*warn)(const yprof_host *host, const char *text);
    /* The absolute path of a file that lies beside the plugin's own. Lives until `close`. */
    const char *(*beside)(const yprof_host *host, const char *name);
    /* Lives as long as `names`. */
    const char *(*text)(yprof_names *names, yprof_cell string);
    /* For a stack other than 0. */
    yprof_node (*node)(yprof_names *names, yprof_cell stack);
    /* Writes up to `most` frames, innermost first, and returns how many: at least one. While
     * recording, a location that is not named yet reads MODULE+0xOFFSET. */
    size_t (*frames)(yprof_names *names, uint32_t location, yprof_frame *frames, size_t most);

    /* ---- Sources and batch sinks: the loop ---- */

    int64_t (*now)(const yprof_host *host);
    /* Turns a reading of CLOCK_MONOTONIC, in nanoseconds, into a time of the trace. */
    int64_t (*from_monotonic)(const yprof_host *host, int64_t nanoseconds);
    /* A watch lasts until it is cancelled or recording ends, and does not prolong the session. */
    yprof_watch *(*every)(const yprof_host *host, int64_t interval, yprof_timer_fn *callback);
    yprof_watch *(*watch)(const yprof_host *host, int fd, int events, yprof_ready_fn *callback,
                          yprof_error *error);
    void (*cancel)(const yprof_host *host, yprof_watch *watch);
    /* Visits every stack of every heap. */
    void (*totals)(const yprof_host *host, yprof_totals_fn *visit, void *context);
    /* Waits until every location so far has its name. */
    void (*await_names)(const yprof_host *host);

    /* ---- Sources: the program, from `start` only ---- */

    void (*preload)(const yprof_host *host, const char *library);
    /* The program's environment, with every source's changes so far. */
    const char *(*getenv)(const yprof_host *host, const char *name);
    void (*setenv)(const yprof_host *host, const char *name, const char *value);
    /* For yprof_runtime.setting. */
    void (*share)(const yprof_host *host, const char *key, const char *value);
    /* Receives a channel's records, in one order with all other events of the program. */
    void (*listen)(const yprof_host *host, const char *channel, yprof_record_fn *callback);

    /* ---- Sources: writing ---- */

    /* Declares columns of a table and returns the handle that appends to them. Declaring a table
     * again, from any source, adds columns; those that a handle does not name are nil. */
    yprof_table *(*table)(const yprof_host *host, const char *name, const yprof_column *columns,
                          size_t column_count, yprof_error *error);
    /* `cells` holds `rows` whole rows, one after another. */
    void (*append)(yprof_table *table, const yprof_cell *cells, size_t rows);
    uint32_t (*string)(const yprof_host *host, const char *text, size_t length);
    /* The stack that is `caller` plus one frame. */
    uint32_t (*stack)(const yprof_host *host, uint32_t caller, const yprof_frame *frame);
    /* Declares a heap, or finds it by name. A library in the program feeds it by that name. */
    yprof_heap *(*heap)(const yprof_host *host, const yprof_heap_info *info);
    void (*heap_events)(yprof_heap *heap, const yprof_heap_event *events, size_t count);
    /* For a source that runs no program: adds a process, and returns its one thread. */
    uint32_t (*begin_process)(const yprof_host *host, const char *command, int64_t time);
    /* If it `exited`, its blocks are leaked; if the recording merely stops, they stay live. */
    void (*end_process)(const yprof_host *host, uint32_t thread, int64_t time, bool exited);
    /* Marks the trace incomplete, for a reason that reports show. */
    void (*incomplete)(const yprof_host *host, const char *reason, int64_t lost_events);

    /* ---- Report sinks and exporters: reading ---- */

    const yprof_trace_info *(*info)(const yprof_host *host);
    /* The query lives until the callback returns. */
    const yprof_query *(*select)(const yprof_host *host, const yprof_selection *selection,
                                 yprof_error *error);
    /* Starts at the first row; a query can be read any number of times. The host closes what is
     * still open when the callback returns. */
    yprof_cursor *(*read)(const yprof_host *host, const yprof_query *query, yprof_error *error);
    /* The batch lives until the next call. One without rows is the end, and still has columns. */
    const yprof_batch *(*next)(yprof_cursor *cursor, yprof_error *error);
    void (*close)(const yprof_host *host, yprof_cursor *cursor);

    /* ---- The roles of tables ---- */

    /* Sources: as `table`, and says what the rows are. Of several declarations of one table, the
     * first to set a field holds, and two different roles are an error. */
    yprof_table *(*declare)(const yprof_host *host, const yprof_table_info *info,
                            yprof_error *error);
    /* Sinks and exporters: a source's table, or NULL if the trace has none of that name. The role
     * is never YPROF_TABLE_AUTO, and only `preferred_origin` may be NULL. Lives until the callback
     * returns. */
    const yprof_table_info *(*describe)(const yprof_host *host, const char *table);

    /* ---- Hooks ---- */

    /* Whether this processor and kernel let yprof/hooks.h work. */
    bool (*can_hook)(const yprof_host *host);

    /* ---- Sources: a running program ---- */

    /* About how much of a process's resident shared memory is yprof's rings. */
    int64_t (*ring_bytes)(const yprof_host *host, int64_t pid);

    /* ---- Names ---- */

    /* That of a location's module, in hexadecimal; "" if it has none. */
    const char *(*build_id)(yprof_names *names, uint32_t location);
    /* Where the search for a stack's site starts. That is the generated function for which a JIT
     * compiler's runtime did the work, or else `stack` itself. */
    yprof_cell (*skip_runtime)(yprof_names *names, yprof_cell stack);
};

#endif
