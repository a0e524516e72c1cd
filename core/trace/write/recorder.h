/* Writes a trace. Calls come from one thread at a time; chunks are encoded and stored on another.
 */
#ifndef CORE_TRACE_WRITE_RECORDER_H
#define CORE_TRACE_WRITE_RECORDER_H

#include "trace/format.h"
#include "trace/names.h"

typedef struct recorder recorder;

typedef enum recorder_state {
    RECORDER_OK,
    RECORDER_FULL,   /* later events are dropped: stop recording, then finish as usual */
    RECORDER_FAILED, /* the store keeps its last commit; recorder_finish gives the cause */
} recorder_state;

typedef void batch_fn(void *context, const yprof_batch *batch);

/* The store is already created, and outlives the recorder. `started` is the wall clock at time 0,
 * in nanoseconds since 1970. The store holds no trace until the first commit. */
recorder *recorder_open(store target, const char *command, int64_t started);
void recorder_close(recorder *self);

yprof_names *recorder_names(recorder *self);
/* Lets one thread add to the names while another is in heap_apply, which takes this lock for its
 * own few uses of them. */
void recorder_lock_names(recorder *self);
void recorder_unlock_names(recorder *self);

/* Lets this many threads encode chunks, at least 1. */
void recorder_set_encoders(recorder *self, size_t threads);

/* For batch sinks, as yprof_sink.write and write_heap; either may be NULL. Set before any data. */
void recorder_set_sinks(recorder *self, batch_fn *tables, batch_fn *heaps, void *context);
bool recorder_has_heap_sink(const recorder *self);

/* As yprof_host.declare, describe, table, append and incomplete. Ids that name nothing are stored
 * as nil. A reason may repeat; it is kept once. */
yprof_table *recorder_declare(recorder *self, const yprof_table_info *info, yprof_error *error);
const yprof_table_info *recorder_describe(recorder *self, const char *name);
yprof_table *recorder_table(recorder *self, const char *name, const yprof_column *columns,
                            size_t column_count, yprof_error *error);
void table_append(yprof_table *table, const yprof_cell *cells, size_t rows);
void recorder_incomplete(recorder *self, const char *reason, int64_t lost_events);
/* The same, for what `yprof symbolize` can make good. */
void recorder_cut_naming(recorder *self);
bool recorder_has_rows(recorder *self, const char *table);

/* Images and threads are numbered from 0. `pid`, `parent` (a pid), `tid` and `status` may be nil.
 */
uint32_t recorder_begin_image(recorder *self, int64_t pid, int64_t parent, const char *command,
                              int64_t time);
/* Apply the image's last heap events first. A later call corrects only `ending` and `status`. */
void recorder_end_image(recorder *self, uint32_t image, int64_t time, image_ending ending,
                        int64_t status);
uint32_t recorder_add_thread(recorder *self, uint32_t image, int64_t tid);
uint32_t recorder_thread_image(const recorder *self, uint32_t thread);
/* The last name holds for the whole trace. Without one, a thread is "main" or "thread TID". */
void recorder_name_thread(recorder *self, uint32_t thread, const char *name);

/* Cheap; ask after every round of events. */
recorder_state recorder_check(recorder *self);
/* Whether so much awaits a commit that one should come early, so that the last one is quick. */
bool recorder_commit_due(recorder *self);
/* Commits all so far, as a trace that lasts until `time` (or its latest event) and is not finished.
 * Returns at once unless `wait`. */
void recorder_commit(recorder *self, int64_t time, bool wait);
/* The same without waiting, but seldom if only the time has changed. */
void recorder_commit_changes(recorder *self, int64_t time);
/* Adds the totals and commits for the last time. Describe the locations first. */
bool recorder_finish(recorder *self, int64_t time, yprof_error *error);

#endif
