/* Lazy queries over a trace, run a chunk at a time. */
#ifndef CORE_QUERY_QUERY_H
#define CORE_QUERY_QUERY_H

#include "trace/read/trace.h"

/* A trace with what queries derive from it and keep, such as each stack's site. */
typedef struct dataset dataset;

/* Takes the trace. `closed` runs after the last reference has closed it, to free its store. */
dataset *dataset_new(trace *source, void (*closed)(void *context), void *context);
dataset *dataset_retain(dataset *self);
void dataset_release(dataset *self);
trace *dataset_trace(const dataset *self);

/* Names the sources that record a table or a heap, to follow "record with the source". NULL if
 * there is none; release with free(). */
typedef char *source_hint_fn(bool is_heap, const char *name);
void dataset_set_source_hint(dataset *self, source_hint_fn *hint);

/* Queries are immutable and counted; each keeps its dataset alive. */
yprof_query *query_select(dataset *data, const yprof_selection *selection, yprof_error *error);
yprof_query *query_retain(yprof_query *query);
void query_release(yprof_query *query);

/* As yprof_host.read, next and close. */
yprof_cursor *cursor_open(const yprof_query *query, yprof_error *error);
const yprof_batch *cursor_next(yprof_cursor *cursor, yprof_error *error);
void cursor_close(yprof_cursor *cursor);

/* Safe in a signal handler. While it is set, every query fails with "interrupted" at its next
 * chunk. */
void query_interrupt(bool interrupted);

#endif
