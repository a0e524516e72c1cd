/* Frames and passes from any source, as one table each. In a process image that marks its own
 * frames, those define the boundaries, and the frames of other origins are replaced. */
#include "query/scan.h"

enum { FRAME_BITS = 40, PAGE_FRAMES = 64 };

static uint64_t frame_key(yprof_cell image, yprof_cell index)
{
    return (uint64_t)image << FRAME_BITS ^ (uint64_t)index;
}

static size_t find_int(const yprof_query *query, const char *name)
{
    return query_find_typed(query, name, YPROF_INT);
}

static size_t find_origin(const yprof_query *query)
{
    return query_find_typed(query, "origin", YPROF_STRING);
}

/* Puts a derived column in the place of its first source. */
static void override_column(yprof_query *query, query_column derived)
{
    for (size_t i = 0; i < derived.from_count; i++)
        if (derived.from[i] == NO_COLUMN)
            return;
    const size_t stored = derived.from[0];
    derived.is = *column_of(query, stored);
    query->columns.items[stored].internal = true;
    const size_t added = query_add(query, derived, false);
    YPROF_EACH (shown, &query->shown)
        if (*shown == stored)
            *shown = added;
}

/* ---- The columns that a source left out ---- */

static bool derive_nil(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = YPROF_NIL;
    return true;
}

/* Reports can then name the usual columns, and read "not measured". */
static yprof_query *scan_with_usual_columns(dataset *data, const stored_table *table)
{
    static const struct {
        yprof_column is;
        yprof_table_role only_for;
        bool shown;
    } usual[] = {
        {{"index"}, YPROF_TABLE_FRAMES, true},
        {{"frame"}, YPROF_TABLE_PASSES, true},
        {{"view", YPROF_STRING}, YPROF_TABLE_PASSES},
        {{"label", YPROF_STRING}, YPROF_TABLE_PASSES},
        {{"time", YPROF_INT, YPROF_UNIT_TIME}},
        {{"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT}},
        {{"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT}},
        {{"origin", YPROF_STRING}},
        {{"pid"}},
        {{"image"}},
    };
    yprof_query *query = scan_table(data, table);
    if (table->info.role == YPROF_TABLE_PASSES)
        query = query_replace(query, add_enclosing_columns(query, table));
    for (size_t i = 0; i < YPROF_COUNT(usual); i++)
        if ((!usual[i].only_for || usual[i].only_for == table->info.role) &&
            query_find(query, usual[i].is.name) == NO_COLUMN)
            query_add(query, (query_column){usual[i].is, .missing = true, .derive = derive_nil},
                      usual[i].shown);
    return query;
}

static int compare_starts(const void *left, const void *right)
{
    const frame_start *a = left;
    const frame_start *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->duration, b->duration);
}

static bool add_unnumbered(void *context, yprof_cursor *cursor, yprof_error *error)
{
    enum { INDEX, IMAGE, TIME, DURATION };
    frame_numbering *self = context;
    const yprof_query *frames = cursor->query;
    const size_t columns[] = {find_int(frames, "index"), find_int(frames, "image"),
                              find_int(frames, "time"), find_int(frames, "duration")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; i < cursor->rows; i++) {
        if (cells[INDEX][i] != YPROF_NIL)
            continue;
        uint64_t *known = yprof_map_slot(&self->images, (uint64_t)cells[IMAGE][i]);
        if (!*known) {
            YPROF_PUSH(&self->starts, {0});
            *known = self->starts.count;
        }
        YPROF_PUSH(&self->starts.items[*known - 1], {cells[TIME][i], cells[DURATION][i]});
    }
    return true;
}

static void release_numbering(frame_numbering *self)
{
    yprof_map_release(&self->images);
    YPROF_EACH (starts, &self->starts)
        YPROF_RELEASE(starts);
    YPROF_RELEASE(&self->starts);
}

static bool load_numbering(dataset *data, yprof_error *error)
{
    frame_numbering *self = &data->origins.numbering;
    if (self->loaded)
        return true;
    release_numbering(self);
    yprof_query *frames =
        scan_with_usual_columns(data, trace_table_in_role(data->source, YPROF_TABLE_FRAMES));
    self->loaded = query_scan(frames, (read_mode){0}, add_unnumbered, self, error);
    query_release(frames);
    YPROF_EACH (starts, &self->starts)
        sort_if_needed(starts->items, starts->count, sizeof(frame_start), compare_starts);
    return self->loaded;
}

static size_t count_before(const frame_starts *starts, frame_start start, size_t guess)
{
    if (guess > 0 && guess < starts->count &&
        compare_starts(&starts->items[guess - 1], &start) < 0 &&
        compare_starts(&starts->items[guess], &start) >= 0)
        return guess;
    size_t low = 0;
    for (size_t high = starts->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_starts(&starts->items[middle], &start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* From the stored `index`, `image`, `time` and `duration`. Each image counts its frames from 1. */
static bool derive_index(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    if (!load_numbering(batch->data, error))
        return false;
    const frame_numbering *numbering = &batch->data->origins.numbering;
    size_t index = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        cells[i] = batch->from[0][i];
        if (cells[i] != YPROF_NIL)
            continue;
        const size_t image = yprof_map_get(&numbering->images, (uint64_t)batch->from[1][i]);
        const frame_start start = {batch->from[2][i], batch->from[3][i]};
        index = count_before(&numbering->starts.items[image - 1], start, index) + 1;
        cells[i] = (yprof_cell)index;
    }
    return true;
}

static yprof_query *scan_numbered_frames(dataset *data, const stored_table *table)
{
    yprof_query *frames = scan_with_usual_columns(data, table);
    if (data->origins.has_unnumbered)
        override_column(
            frames, (query_column){.derive = derive_index,
                                   .from = {find_int(frames, "index"), find_int(frames, "image"),
                                            find_int(frames, "time"), find_int(frames, "duration")},
                                   .from_count = 4});
    return frames;
}

/* ---- Origins ---- */

/* From `open_for` and `duration`. */
static bool derive_extent(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = batch->from[batch->from[0][i] == YPROF_NIL][i];
    return true;
}

/* A program can give a frame any `duration`, so events belong to it by the time that it was open.
 */
yprof_query *frame_intervals(yprof_query *frames, interval_columns *columns)
{
    frames = query_replace(frames, query_view(frames));
    const query_column extent = {
        {"extent", YPROF_INT},
        .internal = true,
        .derive = derive_extent,
        .from = {find_int(frames, "open_for"), find_int(frames, "duration")},
        .from_count = 2};
    const bool has_both = extent.from[0] != NO_COLUMN && extent.from[1] != NO_COLUMN;
    *columns = (interval_columns){find_int(frames, "time"),
                                  has_both ? query_add(frames, extent, false) : extent.from[1],
                                  find_int(frames, "image"), find_int(frames, "index"), NO_COLUMN};
    return frames;
}

/* A row without a thread is in every image. */
static bool is_replaced(const frame_origins *origins, yprof_cell origin, yprof_cell image)
{
    return origin != origins->preferred &&
           (origins->only_replaced == YPROF_NIL || origin == origins->only_replaced) &&
           (image == YPROF_NIL || yprof_map_get(&origins->marking_images, (uint64_t)image));
}

/* From `origin` and `image`. */
static bool derive_replaced(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = is_replaced(&batch->data->origins, batch->from[0][i], batch->from[1][i]);
    return true;
}

/* Adds whether a row's origin is replaced in its image. NO_COLUMN if none is. */
static size_t add_replaced(yprof_query *query)
{
    const query_column replaced = {{"replaced", YPROF_BOOL},
                                   .internal = true,
                                   .derive = derive_replaced,
                                   .from = {find_origin(query), find_int(query, "image")},
                                   .from_count = 2};
    if (replaced.from[0] == NO_COLUMN || replaced.from[1] == NO_COLUMN ||
        query->data->origins.marking_images.count == 0)
        return NO_COLUMN;
    return query_add(query, replaced, false);
}

/* Notes the images that mark their own frames, and whether any frame has no index. */
static bool find_origins(void *context, yprof_cursor *cursor, yprof_error *error)
{
    enum { IMAGE, ORIGIN, INDEX };
    frame_origins *origins = context;
    const yprof_query *frames = cursor->query;
    const size_t columns[] = {find_int(frames, "image"), find_origin(frames),
                              find_int(frames, "index")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; cells[IMAGE] && i < cursor->rows; i++) {
        if (cells[ORIGIN] && cells[ORIGIN][i] != YPROF_NIL &&
            cells[ORIGIN][i] == origins->preferred)
            *yprof_map_slot(&origins->marking_images, (uint64_t)cells[IMAGE][i]) = 1;
        origins->has_unnumbered |= cells[INDEX] && cells[INDEX][i] == YPROF_NIL;
    }
    return true;
}

static yprof_cell origin_cell(dataset *data, const char *origin)
{
    return origin ? names_intern(data->names, origin) : YPROF_NIL;
}

static void release_gpu_times(gpu_times *self)
{
    yprof_map_release(&self->images);
    yprof_map_release(&self->pages);
    YPROF_RELEASE(&self->times);
}

void frame_origins_release(frame_origins *self)
{
    yprof_map_release(&self->marking_images);
    interval_index_release(&self->marked_frames);
    release_gpu_times(&self->gpu);
    release_numbering(&self->numbering);
}

static bool load_origins(dataset *data, yprof_error *error)
{
    frame_origins *origins = &data->origins;
    const stored_table *table = trace_table_in_role(data->source, YPROF_TABLE_FRAMES);
    if (origins->loaded || !table)
        return true;
    origins->preferred = origin_cell(data, table->info.preferred_origin);
    origins->only_replaced = origin_cell(data, table->only_replaced_origin);
    yprof_query *frames = scan_with_usual_columns(data, table);
    origins->loaded = query_scan(frames, (read_mode){0}, find_origins, origins, error);
    query_release(frames);
    return origins->loaded;
}

/* ---- Passes of a replaced origin ---- */

static yprof_query *open_marked_frames(dataset *data, const stored_table *table,
                                       interval_columns *columns, yprof_error *error)
{
    (void)error;
    yprof_query *all = scan_numbered_frames(data, table);
    yprof_query *marked = query_where_equal(all, find_origin(all), data->origins.preferred);
    return frame_intervals(query_replace(all, marked), columns);
}

/* From the stored `frame`, `image`, `submitted` and whether it is replaced. */
static bool derive_pass_frame(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    const yprof_cell *replaced = batch->from[3];
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = replaced[i] ? batch->from[2][i] : YPROF_NIL;
    const interval_lookup lookup = {data,
                                    trace_table_in_role(data->source, YPROF_TABLE_FRAMES),
                                    open_marked_frames,
                                    .scopes = batch->from[1],
                                    .times = cells,
                                    .count = batch->rows,
                                    .scattered = batch->scattered};
    if (!interval_index_find(&data->origins.marked_frames, &lookup, cells, error))
        return false;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = replaced[i] && batch->from[2][i] != YPROF_NIL ? cells[i] : batch->from[0][i];
    return true;
}

/* Also gives the column of add_replaced. */
static yprof_query *scan_framed_passes(dataset *data, const stored_table *table, size_t *replaced)
{
    yprof_query *passes = scan_with_usual_columns(data, table);
    *replaced = add_replaced(passes);
    override_column(passes,
                    (query_column){.derive = derive_pass_frame,
                                   .from = {find_int(passes, "frame"), find_int(passes, "image"),
                                            find_int(passes, "submitted"), *replaced},
                                   .from_count = 4});
    return passes;
}

static yprof_cell *gpu_time_slot(gpu_times *self, uint64_t frame)
{
    uint64_t *end = yprof_map_slot(&self->pages, frame / PAGE_FRAMES);
    if (!*end) {
        for (size_t i = 0; i < PAGE_FRAMES; i++)
            YPROF_PUSH(&self->times, YPROF_NIL);
        *end = self->times.count;
    }
    return &self->times.items[*end - PAGE_FRAMES + frame % PAGE_FRAMES];
}

/* Passes come in time order, so each adds to its frame what lies after the frame's earlier passes.
 * `context` has that end for each frame still on the GPU, xor nil so that a missing one is nil. */
static bool add_gpu_work(void *context, yprof_cursor *cursor, yprof_error *error)
{
    enum { IMAGE, FRAME, TIME, GPU_TIME };
    yprof_map *ends = context;
    const yprof_query *passes = cursor->query;
    gpu_times *gpu = &passes->data->origins.gpu;
    const size_t columns[] = {find_int(passes, "image"), find_int(passes, "frame"),
                              find_int(passes, "time"), find_int(passes, "gpu_time")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    int64_t now = YPROF_NIL;
    for (size_t i = 0; cells[FRAME] && cells[TIME] && cells[GPU_TIME] && i < cursor->rows; i++) {
        if (i == 0 || cells[IMAGE][i] != cells[IMAGE][i - 1])
            *yprof_map_slot(&gpu->images, (uint64_t)cells[IMAGE][i]) = 1;
        if (cells[FRAME][i] == YPROF_NIL || cells[TIME][i] == YPROF_NIL ||
            cells[GPU_TIME][i] == YPROF_NIL)
            continue;
        const uint64_t frame = frame_key(cells[IMAGE][i], cells[FRAME][i]);
        yprof_cell *total = gpu_time_slot(gpu, frame);
        *total = *total == YPROF_NIL ? 0 : *total;
        now = cells[TIME][i];
        const int64_t start = YPROF_MAX(now, (int64_t)yprof_map_get(ends, frame) ^ YPROF_NIL);
        const yprof_cell end = interval_end(now, cells[GPU_TIME][i]);
        if (end > start) {
            *total = (yprof_cell)((uint64_t)*total + (uint64_t)end - (uint64_t)start);
            *yprof_map_slot(ends, frame) = (uint64_t)(end ^ YPROF_NIL);
        }
    }
    yprof_map later = {0};
    for (const yprof_map_entry *each = NULL; (each = yprof_map_next(ends, each));)
        if (((int64_t)each->value ^ YPROF_NIL) > now)
            *yprof_map_slot(&later, each->key) = each->value;
    yprof_map_release(ends);
    *ends = later;
    return true;
}

static bool load_gpu_times(dataset *data, yprof_error *error)
{
    gpu_times *gpu = &data->origins.gpu;
    const stored_table *table = trace_table_in_role(data->source, YPROF_TABLE_PASSES);
    if (gpu->loaded || !table)
        return true;
    release_gpu_times(gpu);
    size_t replaced = NO_COLUMN;
    yprof_query *passes = scan_framed_passes(data, table, &replaced);
    const condition submitted[] = {
        {find_int(passes, "submitted"), .min = YPROF_NIL, .max = INT64_MAX},
        {replaced, .min = true, .max = true}};
    const bool possible = replaced != NO_COLUMN && submitted[0].column != NO_COLUMN;
    passes = query_replace(
        passes, possible ? query_where(passes, submitted, YPROF_COUNT(submitted), false) : NULL);
    yprof_map ends = {0};
    const bool ok =
        !passes || query_scan(passes, (read_mode){.ordered = true}, add_gpu_work, &ends, error);
    yprof_map_release(&ends);
    query_release(passes);
    return gpu->loaded = ok;
}

/* From the stored `gpu_time`, `image` and `index`. */
static bool derive_gpu_time(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    if (!load_gpu_times(batch->data, error))
        return false;
    const gpu_times *gpu = &batch->data->origins.gpu;
    for (size_t i = 0; i < batch->rows; i++) {
        const yprof_cell image = batch->from[1][i];
        cells[i] = batch->from[0][i];
        if (!yprof_map_get(&gpu->images, (uint64_t)image))
            continue;
        const uint64_t frame = frame_key(image, batch->from[2][i]);
        const uint64_t end = yprof_map_get(&gpu->pages, frame / PAGE_FRAMES);
        cells[i] = end ? gpu->times.items[end - PAGE_FRAMES + frame % PAGE_FRAMES] : YPROF_NIL;
    }
    return true;
}

/* ---- The two tables ---- */

yprof_query *scan_frames(dataset *data, const stored_table *table, yprof_error *error)
{
    if (!load_origins(data, error))
        return NULL;
    yprof_query *frames = scan_numbered_frames(data, table);
    const size_t replaced = add_replaced(frames);
    if (replaced == NO_COLUMN)
        return frames;
    override_column(frames,
                    (query_column){.derive = derive_gpu_time,
                                   .from = {find_int(frames, "gpu_time"), find_int(frames, "image"),
                                            find_int(frames, "index")},
                                   .from_count = 3});
    return query_replace(frames, query_where_equal(frames, replaced, false));
}

yprof_query *scan_passes(dataset *data, const stored_table *table, yprof_error *error)
{
    size_t replaced = NO_COLUMN;
    return load_origins(data, error) ? scan_framed_passes(data, table, &replaced) : NULL;
}
