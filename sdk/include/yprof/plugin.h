/* A plugin is a shared library that exports one constant and links against nothing of the host's:
 *
 *     YPROF_EXPORT const yprof_plugin yprof_entry = {
 *         .abi = YPROF_ABI,
 *         .size = sizeof(yprof_plugin),
 *         .name = "count",
 *         ...
 *     };
 *
 * Structs that start with `size` grow only at their end, within one ABI version. A callback may be
 * NULL unless it says otherwise. One that returns false ends the session with its error. */
#ifndef YPROF_PLUGIN_H
#define YPROF_PLUGIN_H

#include <yprof/host.h>

#define YPROF_ABI 1

#ifdef __cplusplus
#define YPROF_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define YPROF_EXPORT __attribute__((visibility("default")))
#endif

/* ---- Options ---- */

typedef enum yprof_option_type {
    YPROF_OPT_BOOL,  /* bool */
    YPROF_OPT_INT,   /* int64_t */
    YPROF_OPT_FLOAT, /* double */
    YPROF_OPT_BYTES, /* int64_t, from "64MiB" */
    YPROF_OPT_TIME,  /* int64_t nanoseconds, from "16.6ms" */
    YPROF_OPT_TEXT,  /* const char *, which lives until `close` returns */
} yprof_option_type;

typedef struct yprof_option {
    const char *name;
    yprof_option_type type;
    const char *fallback; /* the default, as a user types it; NULL leaves NULL, false or nil */
    size_t offset;        /* of the value in the plugin's state */
    const char *help;
    const char *choices; /* for text: "a|b|c", or NULL for any */
} yprof_option;

/* ---- Sources ---- */

/* One program image: a process from its start, fork or exec to its exit or next exec. */
typedef struct yprof_image {
    uint32_t id;
    uint32_t thread; /* its first thread */
    int64_t pid;
    int64_t time; /* of the start or end that is being announced */
    const char *command;
} yprof_image;

typedef struct yprof_progress {
    uint64_t done;
    uint64_t total; /* `read` is called until done reaches it */
} yprof_progress;

/* Loop thread. A source either watches a program or, if it has `read`, reads a file. */
typedef struct yprof_source {
    size_t size;
    /* Before the program starts: declare tables and heaps, inject libraries, set timers. */
    bool (*start)(void *self, yprof_error *error);
    /* Does the next few milliseconds of an import. */
    bool (*read)(void *self, yprof_progress *progress, yprof_error *error);
    /* Before an image's first record, and after its last. */
    bool (*image_began)(void *self, const yprof_image *image, yprof_error *error);
    bool (*image_ended)(void *self, const yprof_image *image, yprof_error *error);
    /* After the last record: append whatever is still held. */
    bool (*stop)(void *self, yprof_error *error);

    /* What it can record, so that a query on a trace without it can name the source to add. Each
     * list is NULL-terminated, or NULL. The heap "*" stands for names that the program chooses. */
    const char *const *tables;
    const char *const *heaps;
    const char *requirement; /* what else the user must do, as in "use its API in the program" */

    /* The image stands still for a snapshot, as it does at its exit: /proc has its last state. */
    bool (*image_paused)(void *self, const yprof_image *image, yprof_error *error);
} yprof_source;

/* ---- Batch sinks ---- */

/* Loop thread, while recording. Never block: the program waits when its rings are full. */
typedef struct yprof_sink {
    size_t size;
    bool (*start)(void *self, yprof_error *error);
    /* Rows as sources append them; a YPROF_THREAD cell is an opaque id here. The batch is gone once
     * this returns. */
    bool (*write)(void *self, const yprof_batch *batch, yprof_error *error);
    /* The same for heaps, as tables "allocs" and "frees" of `time`, `bytes`, `address`, `stack`,
     * `thread` and `weight`. It costs time per event, so leave it NULL unless you need it. */
    bool (*write_heap)(void *self, const yprof_batch *batch, yprof_error *error);
    /* After the last batch, with every name known. This one may block. */
    bool (*stop)(void *self, yprof_error *error);
} yprof_sink;

/* ---- Stores ---- */

typedef struct yprof_key {
    uint64_t stream;
    uint64_t index;
} yprof_key;

typedef struct yprof_chunk {
    yprof_key key;
    const void *data;
    size_t size;
} yprof_chunk;

typedef bool yprof_chunk_fn(void *context, const yprof_chunk *chunk, yprof_error *error);

/* What one call of `put`, `remove` or `commit` may take of `room`, beyond a chunk's bytes. */
#define YPROF_STORE_CALL_COST 16384

/* Keeps opaque chunks; the host owns their encoding and checksums. A store has the options `path`
 * and `overwrite`, which the host sets from -o and --force. `room`, `list` and `remove` may be
 * NULL. Errors reach the user as they are. */
typedef struct yprof_store {
    size_t size;
    /* Loop thread, before the program starts. Not called when a store is only read. */
    bool (*create)(void *self, yprof_error *error);

    /* One writer thread. `put` replaces a chunk of the same key, which is always the last of its
     * stream. A commit is atomic, and a failure of either call drops all since the last commit. */
    bool (*put)(void *self, const yprof_chunk *chunk, yprof_error *error);
    bool (*commit)(void *self, yprof_error *error);
    /* How many more bytes surely fit, after all calls so far. The host stays within that, counting
     * its chunks and YPROF_STORE_CALL_COST, and stops recording cleanly. */
    uint64_t (*room)(void *self);

    /* Any thread, also beside the writer; one thread at a time for each snapshot. A snapshot shows
     * the last commit, and a chunk's bytes live until the next call on it. */
    void *(*snapshot)(void *self, yprof_error *error);
    /* Fills in `data` and `size` for chunk->key. A missing chunk is an error. */
    bool (*get)(void *snapshot, yprof_chunk *chunk, yprof_error *error);
    /* Visits every chunk, in the order of their keys. Only `yprof symbolize` needs it. */
    bool (*list)(void *snapshot, yprof_chunk_fn *visit, void *context, yprof_error *error);
    void (*release)(void *snapshot);

    /* The writer thread, as part of the next commit. Takes any chunk that was put, which may be put
     * again. With it, a stream's indices may have gaps, and small commits write far less. */
    bool (*remove)(void *self, yprof_key key, yprof_error *error);
} yprof_store;

/* ---- Report sinks and exporters ---- */

typedef enum yprof_section_kind {
    YPROF_SECTION_TEXT,      /* `text` alone: a sentence for a person; the first is the answer */
    YPROF_SECTION_VALUE,     /* one row of one column */
    YPROF_SECTION_TABLE,     /* any columns */
    YPROF_SECTION_HISTOGRAM, /* `low`, `high` (inclusive), `count`, then any amounts */
    YPROF_SECTION_SERIES,    /* `time` and a value; with a string `name`, one series a name */
    YPROF_SECTION_FLAME,     /* a call tree: see `inverted` */
    YPROF_SECTION_CHECK,     /* `ok` and `text` */
} yprof_section_kind;

typedef struct yprof_section {
    yprof_section_kind kind;
    const char *key;   /* for programs; "" for text and checks */
    const char *title; /* for people */
    const char *text;
    bool ok;
    /* True for what a person needs only on request: sinks with little room leave it out. */
    bool detail;
    /* Sections of one group belong together: flames to switch between, series on one chart, or
     * tables whose rows belong to the rows of the first, by their shared first column. Or "". */
    const char *group;
    /* Series: "line", "stack" (the names add up), "bars" or "marks". Otherwise "". */
    const char *style;
    const yprof_query *rows;
    /* Flames: `rows` grows from the outermost callers, this from the sites. Both list parents
     * before children: `parent` (a row, from 1; 0 at the top), `function`, `file`, `line`,
     * `module`, `value` (with the children's), `self`, and in a comparison `old`. */
    const yprof_query *inverted;

    /* Release 0.1.0 has none of what follows: see YPROF_SECTION_HAS. */

    /* Tables that were cut: one row about the rest, with their number as `rows`, then the sums of
     * their main amounts. Otherwise NULL. A sink for people must say so. */
    const yprof_query *omitted;
    /* Checks: NULL, or one row for programs, such as `metric`, `value` and `limit`. */
    const yprof_query *facts;
    /* Above 0, a sink may leave it out to fit a screen: the higher, the sooner. */
    int64_t optional;

    /* The rest is only for sinks with YPROF_INTERACTIVE, as docs/lua-api.md describes it. */
    /* Tables: the key of the section whose rows this one breaks down. Or "". */
    const char *of;
    /* How to ask in text for what a reader chooses; a second line is for a moment. Or "". */
    const char *command;
    /* Flames: the rows of `name_totals`; and for a flame over time, those of `history`. Or NULL. */
    const yprof_query *name_totals, *moments, *cells;
} yprof_section;

typedef struct yprof_report {
    size_t size;
    const char *name;
    const char *summary;
    const yprof_section *const *sections;
    size_t section_count;
    size_t section_size;
} yprof_report;

/* Whether the host is new enough to give its sections this member. */
#define YPROF_SECTION_HAS(report, member)                                                          \
    ((report)->size > offsetof(yprof_report, section_size) &&                                      \
     (report)->section_size > offsetof(yprof_section, member))

/* Where the `path` option that every report sink and exporter is given leads. The host checks the
 * stream for errors, and puts a file in place only once it is whole. */
typedef struct yprof_output {
    FILE *stream;
    bool terminal;
    int width; /* in columns, on a terminal */
} yprof_output;

enum {
    YPROF_INTERACTIVE = 1,  /* a reader can explore: reports add flames and finer series */
    YPROF_FOR_TERMINAL = 2, /* for a person to read: beside a program, it goes to standard error */
};

typedef struct yprof_report_sink {
    size_t size;
    uint32_t flags;
    /* Required. Any one thread. All reports of one output at once; gone when this returns. */
    bool (*render)(void *self, const yprof_report *const *reports, size_t count,
                   const yprof_output *output, yprof_error *error);
} yprof_report_sink;

typedef struct yprof_exporter {
    size_t size;
    /* Required. Once, on a stored trace. */
    bool (*write)(void *self, const yprof_output *output, yprof_error *error);
} yprof_exporter;

/* ---- The entry ---- */

typedef struct yprof_plugin {
    uint32_t abi; /* YPROF_ABI; first in every version */
    size_t size;
    const char *name;
    const char *summary;
    /* The host allocates this much zeroed state for each use of the plugin, fills in the options,
     * and passes it to every callback as `self`. */
    size_t state_size;
    const yprof_option *options; /* ends at an entry with no name */
    /* Loop thread, first of all: keep `host`, check the options. */
    bool (*open)(void *self, const yprof_host *host, yprof_error *error);
    /* Loop thread, last of all, whatever failed, `open` included. */
    void (*close)(void *self);

    /* At least one role. */
    const yprof_source *source;
    const yprof_sink *sink;
    const yprof_store *store;
    const yprof_report_sink *report_sink;
    const yprof_exporter *exporter;
} yprof_plugin;

#endif
