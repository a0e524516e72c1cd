/* What exporters share: the options that choose blocks or rows, and reading them by stack. */
#ifndef YPROF_SUPPORT_EXPORT_H
#define YPROF_SUPPORT_EXPORT_H

#include <yprof/support/rows.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An exporter's state, or its first member. Open it with yprof_keep_host. */
typedef struct yprof_export {
    const yprof_host *host;
    const char *heap;
    const char *process;
    const char *weight;
    const char *table;
} yprof_export;

/* Entries for the plugin's options. */
/* clang-format off */
#define YPROF_HEAP_OPTION                                                                          \
    {"heap", YPROF_OPT_TEXT, NULL, offsetof(yprof_export, heap), "a heap other than the default"}
#define YPROF_PROCESS_OPTION                                                                       \
    {"process", YPROF_OPT_TEXT, NULL, offsetof(yprof_export, process),                             \
     "only this pid, or commands that contain this text"}
#define YPROF_WEIGHT_OPTION(fallback, help)                                                        \
    {"weight", YPROF_OPT_TEXT, fallback, offsetof(yprof_export, weight), help,                     \
     "allocations|bytes|peak|leaked|lost"}
/* In place of YPROF_WEIGHT_OPTION, for any table with stacks. Open with yprof_export_open. */
#define YPROF_TABLE_OPTIONS(weight_help)                                                           \
    {"table", YPROF_OPT_TEXT, NULL, offsetof(yprof_export, table),                                 \
     "a table with stacks, in place of a heap"},                                                   \
    {"weight", YPROF_OPT_TEXT, NULL, offsetof(yprof_export, weight), weight_help}
/* clang-format on */

/* Keeps the host. For a heap it also checks `weight`, and makes it `fallback` if it is not set. */
bool yprof_export_open(yprof_export *self, const yprof_host *host, const char *fallback,
                       yprof_error *error);
/* Whether the options name a source's table, and not a heap. */
bool yprof_export_has_table(const yprof_export *self);

/* A row for each stack of that table. The stack is the first column, and `count` the second.
 * `weight` becomes the index of the column that the option names, or else of the table's own. */
yprof_rows yprof_export_table_stacks(const yprof_export *self, size_t *weight, yprof_error *error);

/* The blocks that the `weight` option stands for; all of them if it is not set. */
yprof_blocks yprof_export_blocks(const yprof_export *self);

/* A row for each stack of these blocks: `stack`, `count` and `bytes`. */
yprof_rows yprof_export_stacks(const yprof_export *self, yprof_blocks blocks, yprof_error *error);

/* The chosen heap, or NULL if the trace has none of that name. */
const yprof_heap_info *yprof_export_heap(const yprof_export *self);

/* What a reader must know about the figures (sampled, incomplete), as one line or "". */
void yprof_export_caveats(const yprof_export *self, yprof_buffer *line);
/* Tells the user the same, for formats with no place for it. */
void yprof_export_warn(const yprof_export *self);

#ifdef __cplusplus
}
#endif

#endif
