/* Frames and spans as the surroundings of other rows. Both the Vulkan layer and the client API
 * record frames; in an image that has client frames, those define the boundaries. */
#include "query/scan.h"

enum { FRAME_BITS = 40 };

static uint64_t frame_key(yprof_cell image, yprof_cell index)
{
    return (uint64_t)image << FRAME_BITS ^ (uint64_t)index;
}

/* NO_COLUMN also if a plugin gave that name to something else. */
static size_t find_typed(const yprof_query *query, const char *name, yprof_type type)
{
    const size_t column = query_find(query, name);
    return column != NO_COLUMN && column_of(query, column)->type == type ? column : NO_COLUMN;
}

static size_t find_int(const yprof_query *query, const char *name)
{
    return find_typed(query, name, YPROF_INT);
}

static size_t find_origin(const yprof_query *query)
{
    return find_int(query, "image") == NO_COLUMN ? NO_COLUMN
                                                 : find_typed(query, "origin", YPROF_STRING);
}

/* The rows of one origin, or NULL if the table does not tell. */
static yprof_query *scan_origin(dataset *data, const char *name, const char *origin)
{
    const stored_table *table = trace_table(data->source, name);
    if (!table)
        return NULL;
    yprof_query *all = scan_table(data, table);
    const size_t column = find_origin(all);
    const yprof_cell wanted = names_intern(data->names, origin);
    return query_replace(all, column == NO_COLUMN ? NULL : query_where_equal(all, column, wanted));
}

/* From `open_for` and `duration`. */
static bool derive_extent(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = batch->from[batch->from[0][i] == YPROF_NIL][i];
    return true;
}

/* A client frame's `duration` is the program's word. It holds what happened while it was open. */
static bool read_frames(intervals *into, yprof_query *all, yprof_error *error)
{
    yprof_query *frames = query_view(all);
    const query_column extent = {
        {"extent", YPROF_INT},
        .internal = true,
        .derive = derive_extent,
        .from = {find_int(frames, "open_for"), find_int(frames, "duration")},
        .from_count = 2};
    const bool has_both = extent.from[0] != NO_COLUMN && extent.from[1] != NO_COLUMN;
    const interval_columns columns = {
        find_int(frames, "time"), has_both ? query_add(frames, extent, false) : extent.from[1],
        find_int(frames, "image"), find_int(frames, "index"), NO_COLUMN};
    const bool ok = intervals_read(into, frames, columns, error);
    query_release(frames);
    return ok;
}

static bool note_images(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const yprof_cell *images = cursor_cells(cursor, find_int(cursor->query, "image"), error);
    for (size_t i = 0; images && i < cursor->rows; i++)
        *yprof_map_slot(context, (uint64_t)images[i]) = 1;
    return images != NULL;
}

/* Adds each pass's time on the GPU, in the scope of the frame that submitted it. */
static bool add_gpu_work(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const yprof_query *passes = cursor->query;
    frame_origins *origins = &passes->data->origins;
    const size_t columns[] = {find_int(passes, "image"), find_int(passes, "submitted"),
                              find_int(passes, "time"), find_int(passes, "gpu_time")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!note_images(&origins->layer_images, cursor, error) ||
        !cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    size_t hint = 0;
    for (size_t i = 0; cells[1] && cells[2] && cells[3] && i < cursor->rows; i++) {
        const interval *frame =
            intervals_find(&origins->client_frames, cells[0][i], cells[1][i], &hint);
        if (!frame || cells[2][i] == YPROF_NIL || cells[3][i] == YPROF_NIL)
            continue;
        const uint64_t key = frame_key(frame->scope, frame->id);
        *yprof_map_slot(&origins->gpu_times, key) = 1;
        intervals_add(context, (interval){(yprof_cell)key, cells[2][i]}, cells[3][i]);
    }
    return true;
}

static bool sum_gpu_times(dataset *data, yprof_error *error)
{
    yprof_query *passes = scan_origin(data, "passes", "layer");
    intervals work = {0};
    const bool ok = !passes || query_scan(passes, (reading){0}, add_gpu_work, &work, error);
    intervals_flatten(&work);
    YPROF_EACH (piece, &work.pieces)
        *yprof_map_slot(&data->origins.gpu_times, (uint64_t)piece->scope) +=
            (uint64_t)(piece->end - piece->start);
    intervals_release(&work);
    query_release(passes);
    return ok;
}

static bool load_origins(dataset *data, yprof_error *error)
{
    frame_origins *origins = &data->origins;
    if (origins->loaded)
        return true;
    yprof_query *frames = scan_origin(data, "frames", "client");
    origins->loaded =
        !frames || query_scan(frames, (reading){0}, note_images, &origins->client_images, error);
    if (frames && origins->loaded && origins->client_images.count > 0)
        origins->loaded =
            read_frames(&origins->client_frames, frames, error) && sum_gpu_times(data, error);
    query_release(frames);
    return origins->loaded;
}

/* From `origin` and `image`: whether a row is the layer's, in an image with its own frames. */
static bool derive_overruled(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const yprof_cell layer = names_intern(batch->data->names, "layer");
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = batch->from[0][i] == layer &&
                   yprof_map_get(&batch->data->origins.client_images, (uint64_t)batch->from[1][i]);
    return true;
}

/* From the stored `gpu_time`, `image` and `index`. */
static bool derive_gpu_time(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const frame_origins *origins = &batch->data->origins;
    for (size_t i = 0; i < batch->rows; i++) {
        const yprof_cell image = batch->from[1][i];
        const uint64_t known =
            yprof_map_get(&origins->gpu_times, frame_key(image, batch->from[2][i]));
        if (yprof_map_get(&origins->client_images, (uint64_t)image) &&
            yprof_map_get(&origins->layer_images, (uint64_t)image))
            cells[i] = known ? (yprof_cell)(known - 1) : YPROF_NIL;
        else
            cells[i] = batch->from[0][i];
    }
    return true;
}

/* From the stored `frame`, `image`, `submitted` and whether it is overruled. */
static bool derive_pass_frame(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    size_t hint = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        cells[i] = batch->from[0][i];
        if (!batch->from[3][i])
            continue;
        const interval *frame = intervals_find(&batch->data->origins.client_frames,
                                               batch->from[1][i], batch->from[2][i], &hint);
        cells[i] = frame ? frame->id : YPROF_NIL;
    }
    return true;
}

/* NO_COLUMN if the stored values stand. */
static size_t add_overruled(yprof_query *query)
{
    const size_t origin = find_origin(query);
    if (origin == NO_COLUMN || query->data->origins.client_images.count == 0)
        return NO_COLUMN;
    const query_column overruled = {{"overruled", YPROF_BOOL},
                                    .internal = true,
                                    .derive = derive_overruled,
                                    .from = {origin, find_int(query, "image")},
                                    .from_count = 2};
    return query_add(query, overruled, false);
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

yprof_query *scan_frames(dataset *data, const stored_table *table, yprof_error *error)
{
    if (!load_origins(data, error))
        return NULL;
    yprof_query *frames = scan_table(data, table);
    const size_t overruled = add_overruled(frames);
    if (overruled == NO_COLUMN)
        return frames;
    override_column(frames,
                    (query_column){.derive = derive_gpu_time,
                                   .from = {find_int(frames, "gpu_time"), find_int(frames, "image"),
                                            find_int(frames, "index")},
                                   .from_count = 3});
    return query_replace(frames, query_where_equal(frames, overruled, false));
}

yprof_query *scan_passes(dataset *data, const stored_table *table, yprof_error *error)
{
    if (!load_origins(data, error))
        return NULL;
    yprof_query *passes = scan_table(data, table);
    const size_t overruled = add_overruled(passes);
    override_column(passes,
                    (query_column){.derive = derive_pass_frame,
                                   .from = {find_int(passes, "frame"), find_int(passes, "image"),
                                            find_int(passes, "submitted"), overruled},
                                   .from_count = 4});
    return passes;
}

static bool read_spans(intervals *into, yprof_query *spans, yprof_error *error)
{
    const interval_columns columns = {find_int(spans, "time"), find_int(spans, "duration"),
                                      query_find_type(spans, YPROF_THREAD), find_int(spans, "id"),
                                      find_typed(spans, "name", YPROF_STRING)};
    return columns.scope == NO_COLUMN || intervals_read(into, spans, columns, error);
}

static bool load_intervals(dataset *data, const char *name, intervals *into,
                           bool (*read)(intervals *, yprof_query *, yprof_error *),
                           yprof_error *error)
{
    if (into->ready || !dataset_has(data, name))
        return true;
    yprof_query *table = dataset_table(data, name, error);
    const bool ok = table && read(into, table, error);
    query_release(table);
    return ok;
}

bool derive_frame(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    if (!load_intervals(data, "frames", &data->frames, read_frames, error))
        return false;
    size_t hint = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        const yprof_cell image = data->source->threads.items[batch->from[1][i]].image + 1;
        const interval *frame = intervals_find(&data->frames, image, batch->from[0][i], &hint);
        cells[i] = frame ? frame->id : YPROF_NIL;
    }
    return true;
}

bool derive_span(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    if (!load_intervals(data, "spans", &data->spans, read_spans, error))
        return false;
    size_t hint = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        const interval *span =
            intervals_find(&data->spans, batch->from[1][i], batch->from[0][i], &hint);
        if (span)
            cells[i] = batch->variant == SPAN_ID ? span->id : span->name;
        else
            cells[i] = YPROF_NIL;
    }
    return true;
}
