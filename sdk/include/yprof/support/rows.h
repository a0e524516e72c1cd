/* Reading queries and stacks in report sinks and exporters:
 *
 *     yprof_rows rows = yprof_rows_open(host, section->rows, error);
 *     while (yprof_rows_next(&rows))
 *         total += yprof_rows_cell(&rows, "bytes");
 *     return yprof_rows_close(&rows);
 */
#ifndef YPROF_SUPPORT_ROWS_H
#define YPROF_SUPPORT_ROWS_H

#include <yprof/plugin.h>
#include <yprof/support/text.h>
#include <yprof/support/units.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct yprof_rows {
    const yprof_host *host;
    const yprof_batch *batch; /* has the columns from the start; none after a failure */
    size_t at;                /* the current row, within the batch */
    uint64_t seen;            /* rows so far, the current one included */
    yprof_cursor *cursor;
    yprof_error *error;
    bool failed;
} yprof_rows;

/* A failure, or a NULL query whose error is set already, reads as no rows until `close`. */
yprof_rows yprof_rows_open(const yprof_host *host, const yprof_query *query, yprof_error *error);
yprof_rows yprof_rows_select(const yprof_host *host, yprof_selection selection, yprof_error *error);
bool yprof_rows_next(yprof_rows *rows);
/* False if anything failed since `open`. */
bool yprof_rows_close(yprof_rows *rows);

/* The named column, or NULL. */
const yprof_column *yprof_rows_column(const yprof_rows *rows, const char *name);
/* Of the current row: nil, or "", if there is no such column. */
yprof_cell yprof_rows_cell(const yprof_rows *rows, const char *name);
const char *yprof_rows_text(const yprof_rows *rows, const char *name);

static inline yprof_cell yprof_rows_at(const yprof_rows *rows, size_t column)
{
    return rows->batch->cells[column][rows->at];
}

/* A number or a boolean with nothing rounded: "1048576", "0.25", "0x7f00", "true". Not for nil. */
yprof_label yprof_label_exact(yprof_cell cell, const yprof_column *column);

/* Appends the digits of a number, with zeros in front if it has fewer than `min_digits` (up to 20).
 */
void yprof_append_digits(yprof_buffer *buffer, uint64_t value, size_t min_digits);
void yprof_append_integer(yprof_buffer *buffer, int64_t value);

/* A zeroed one is empty; free it with YPROF_RELEASE. */
typedef YPROF_ARRAY(yprof_frame) yprof_frames;

/* These replace the contents of `frames`, innermost first, inlined ones included. In a stack, the
 * frames that yprof_host.skip_runtime passes are wrappers too. */
void yprof_location_frames(const yprof_host *host, yprof_names *names, uint32_t location,
                           yprof_frames *frames);
void yprof_stack_frames(const yprof_host *host, yprof_names *names, yprof_cell stack,
                        yprof_frames *frames);

/* Appends what a section's `omitted` says, such as "38 rows, 1.20 MiB". It must have one. */
bool yprof_append_omitted(yprof_buffer *buffer, const yprof_host *host,
                          const yprof_section *section, yprof_error *error);

/* The one section of what `yprof query` prints, or NULL if these are ordinary reports. */
const yprof_section *yprof_query_answer(const yprof_report *const *reports, size_t count);

/* A yprof_plugin.open for a state whose first member is the host. */
bool yprof_keep_host(void *self, const yprof_host *host, yprof_error *error);

#ifdef __cplusplus
}
#endif

#endif
