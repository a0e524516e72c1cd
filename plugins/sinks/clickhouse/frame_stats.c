#include "frame_stats.h"

static const remote_table frames_table = {"frames",
                                          "frames,total_ns,p50_ns,p95_ns,p99_ns,slowest_ns,"
                                          "gpu_frames,gpu_total_ns,durations_ns,counts"};

typedef YPROF_ARRAY(yprof_map_entry) histogram;

static uint64_t three_digits(uint64_t duration)
{
    uint64_t unit = 1;
    while (duration / unit >= 1000)
        unit *= 10;
    return (duration + unit / 2) / unit * unit;
}

/* A program can claim any time at all. */
static void add_capped(int64_t *sum, int64_t time)
{
    if (__builtin_add_overflow(*sum, time, sum))
        *sum = INT64_MAX;
}

static void add_frame(frame_times *times, int64_t duration, int64_t gpu_time)
{
    times->count++;
    add_capped(&times->total, duration);
    times->slowest = YPROF_MAX(times->slowest, duration);
    ++*yprof_map_slot(&times->counts, three_digits((uint64_t)duration));
    if (gpu_time >= 0) {
        times->gpu_count++;
        add_capped(&times->gpu_total, gpu_time);
    }
}

void frame_stats_add(frame_stats *self, const yprof_host *host, const yprof_batch *rows)
{
    const yprof_cell *durations = yprof_batch_cells(rows, "duration");
    const yprof_cell *gpu_times = yprof_batch_cells(rows, "gpu_time");
    const yprof_cell *origins = yprof_batch_cells(rows, "origin");
    const yprof_table_info *table = durations ? host->describe(host, rows->table) : NULL;
    if (!table || table->role != YPROF_TABLE_FRAMES)
        return;
    const char *preferred = table->preferred_origin;
    for (size_t row = 0; row < rows->rows; row++) {
        const bool marked =
            origins && preferred && strcmp(host->text(rows->names, origins[row]), preferred) == 0;
        self->has_marked |= marked;
        if (durations[row] >= 0)
            add_frame(marked ? &self->marked : &self->others, durations[row],
                      gpu_times ? gpu_times[row] : YPROF_NIL);
    }
}

bool frame_stats_waiting(const frame_stats *self)
{
    return (self->has_marked ? self->marked.count : self->others.count) > 0;
}

static int shortest_first(const void *left, const void *right)
{
    const yprof_map_entry *a = left;
    const yprof_map_entry *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static histogram sorted_counts(const yprof_map *counts)
{
    histogram sorted = {0};
    for (const yprof_map_entry *each = NULL; (each = yprof_map_next(counts, each));)
        YPROF_PUSH(&sorted, *each);
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof(yprof_map_entry), shortest_first);
    return sorted;
}

/* By nearest rank. */
static int64_t percentile(const histogram *sorted, const frame_times *times, int64_t percent)
{
    int64_t reached = 0;
    YPROF_EACH (each, sorted) {
        reached += (int64_t)each->value;
        if (reached * 100 >= times->count * percent)
            return (int64_t)YPROF_MIN(each->key, (uint64_t)times->slowest);
    }
    return times->slowest;
}

void frame_stats_write(frame_stats *self, send_queue *out)
{
    const frame_times *times = self->has_marked ? &self->marked : &self->others;
    /* The layer measures the GPU better than the program does, whoever marks the frames. */
    const bool gpu_from_layer = self->has_marked && self->others.gpu_count > 0;
    histogram sorted = sorted_counts(&times->counts);
    send_queue_row(out, &frames_table);
    send_queue_int(out, times->count);
    send_queue_int(out, times->total);
    send_queue_int(out, percentile(&sorted, times, 50));
    send_queue_int(out, percentile(&sorted, times, 95));
    send_queue_int(out, percentile(&sorted, times, 99));
    send_queue_int(out, times->slowest);
    send_queue_int(out, gpu_from_layer ? times->count : times->gpu_count);
    send_queue_int(out, gpu_from_layer ? self->others.gpu_total : times->gpu_total);
    send_queue_length(out, sorted.count);
    YPROF_EACH (each, &sorted)
        send_queue_int(out, (int64_t)each->key);
    send_queue_length(out, sorted.count);
    YPROF_EACH (each, &sorted)
        send_queue_int(out, (int64_t)each->value);
    YPROF_RELEASE(&sorted);
    frame_stats_release(self);
    *self = (frame_stats){.has_marked = self->has_marked};
}

void frame_stats_release(frame_stats *self)
{
    yprof_map_release(&self->marked.counts);
    yprof_map_release(&self->others.counts);
}
