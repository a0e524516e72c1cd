/* Statistics of the frames since the last row of them, in bounded memory. */
#ifndef CLICKHOUSE_FRAME_STATS_H
#define CLICKHOUSE_FRAME_STATS_H

#include <yprof/host.h>
#include <yprof/support/map.h>

#include "send_queue.h"

typedef struct frame_times {
    int64_t count, total, slowest, gpu_count, gpu_total;
    yprof_map counts; /* by duration, to three digits */
} frame_times;

/* A zeroed one is empty. */
typedef struct frame_stats {
    frame_times marked, others; /* of the preferred origin, and of the rest */
    bool has_marked;            /* once the program marks its own frames, those are the frames */
} frame_stats;

/* Takes any table's rows, and counts those of `frames`. */
void frame_stats_add(frame_stats *self, const yprof_host *host, const yprof_batch *rows);
bool frame_stats_waiting(const frame_stats *self);
/* Writes their row, and starts afresh. */
void frame_stats_write(frame_stats *self, send_queue *out);
void frame_stats_release(frame_stats *self);

#endif
