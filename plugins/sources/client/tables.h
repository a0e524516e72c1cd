/* The rows of each table, in the order of its columns in tables.c. */
#ifndef CLIENT_TABLES_H
#define CLIENT_TABLES_H

#include <yprof/client/messages.h>

typedef enum client_table {
    TABLE_FRAMES,
    TABLE_PASSES,
    TABLE_BATCHES,
    TABLE_TIMELINES,
    TABLE_SAMPLES,
    TABLE_SPANS,
    TABLE_MARKS,
    TABLE_COUNT,
} client_table;

#define WIDTH(row) (sizeof(row) / sizeof(yprof_cell))

typedef struct frame_row {
    yprof_cell index, time, duration, gpu_time, origin, thread, unfinished, open_for;
    yprof_cell width, height, max_bounces, scene_revision, flags, shapes, lights;
    yprof_cell pipeline[YPROF_VIEW_COUNT], batched[YPROF_VIEW_COUNT], effects[YPROF_VIEW_COUNT];
} frame_row;

typedef struct pass_row {
    yprof_cell frame, view, id, label, kind, origin, time, duration, gpu_time, bytes;
    yprof_cell thread, source, symbol;
} pass_row;

typedef struct batch_row {
    yprof_cell frame, view, first, passes, duration, gpu_time, bytes, thread;
} batch_row;

typedef struct timeline_row {
    yprof_cell label, note, time, thread;
} timeline_row;

typedef struct sample_row {
    yprof_cell timeline, time, label, stage, device, bytes, peak, delta, reused, note, thread;
} sample_row;

typedef struct span_row {
    yprof_cell id, name, time, duration, parent, unfinished, thread;
} span_row;

typedef struct mark_row {
    yprof_cell id, name, time, thread;
} mark_row;

#endif
