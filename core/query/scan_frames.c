/* Frames and passes from any source, as one table each. In a process image that marks its own
 * frames, those define the boundaries, and the frames of other origins are replaced. */
#include "query/scan.h"

enum { FRAME_BITS = 40 };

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
    if (a->image != b->image)
        return COMPARE(a->image, b->image);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->duration, b->duration);
}

static size_t count_unnumbered_before(const frame_origins *origins, frame_start start)
{
    size_t low = 0;
    for (size_t high = origins->unnumbered.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_starts(&origins->unnumbered.items[middle], &start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* From the stored `index`, `image`, `time` and `duration`. Each image counts its frames from 1. */
static bool derive_index(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const frame_origins *origins = &batch->data->origins;
    for (size_t i = 0; i < batch->rows; i++) {
        const frame_start start = {batch->from[1][i], batch->from[2][i], batch->from[3][i]};
        const frame_start first = {start.image, YPROF_NIL, YPROF_NIL};
        cells[i] = batch->from[0][i];
        if (cells[i] == YPROF_NIL)
            cells[i] = (yprof_cell)(count_unnumbered_before(origins, start) + 1 -
                                    count_unnumbered_before(origins, first));
    }
    return true;
}

static yprof_query *scan_numbered_frames(dataset *data, const stored_table *table)
{
    yprof_query *frames = scan_with_usual_columns(data, table);
    if (data->origins.unnumbered.count > 0)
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
bool read_frame_intervals(intervals *into, yprof_query *all, yprof_error *error)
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

/* Notes the images that mark their own frames, and the frames that have no index. */
static bool find_origins(void *context, yprof_cursor *cursor, yprof_error *error)
{
    enum { IMAGE, ORIGIN, INDEX, TIME, DURATION };
    frame_origins *origins = context;
    const yprof_query *frames = cursor->query;
    const size_t columns[] = {find_int(frames, "image"), find_origin(frames),
                              find_int(frames, "index"), find_int(frames, "time"),
                              find_int(frames, "duration")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; cells[IMAGE] && i < cursor->rows; i++) {
        if (cells[ORIGIN] && cells[ORIGIN][i] != YPROF_NIL &&
            cells[ORIGIN][i] == origins->preferred)
            *yprof_map_slot(&origins->marking_images, (uint64_t)cells[IMAGE][i]) = 1;
        if (cells[INDEX] && cells[TIME] && cells[DURATION] && cells[INDEX][i] == YPROF_NIL)
            YPROF_PUSH(&origins->unnumbered, {cells[IMAGE][i], cells[TIME][i], cells[DURATION][i]});
    }
    return true;
}

/* Adds each pass's time on the GPU, in the scope of the frame that submitted it. */
static bool add_gpu_work(void *context, yprof_cursor *cursor, yprof_error *error)
{
    enum { IMAGE, SUBMITTED, TIME, GPU_TIME };
    const yprof_query *passes = cursor->query;
    frame_origins *origins = &passes->data->origins;
    const size_t columns[] = {find_int(passes, "image"), find_int(passes, "submitted"),
                              find_int(passes, "time"), find_int(passes, "gpu_time")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    size_t hint = 0;
    for (size_t i = 0; cells[SUBMITTED] && cells[TIME] && cells[GPU_TIME] && i < cursor->rows;
         i++) {
        if (cells[SUBMITTED][i] == YPROF_NIL)
            continue;
        *yprof_map_slot(&origins->timed_images, (uint64_t)cells[IMAGE][i]) = 1;
        const interval *frame =
            intervals_find(&origins->marked_frames, cells[IMAGE][i], cells[SUBMITTED][i], &hint);
        if (!frame || cells[TIME][i] == YPROF_NIL || cells[GPU_TIME][i] == YPROF_NIL)
            continue;
        const uint64_t key = frame_key(frame->scope, frame->id);
        *yprof_map_slot(&origins->gpu_times, key) = 1;
        intervals_add(context, (interval){(yprof_cell)key, cells[TIME][i]}, cells[GPU_TIME][i]);
    }
    return true;
}

static bool sum_gpu_times(dataset *data, yprof_error *error)
{
    const stored_table *table = trace_table_in_role(data->source, YPROF_TABLE_PASSES);
    if (!table)
        return true;
    yprof_query *passes = scan_with_usual_columns(data, table);
    const size_t replaced = add_replaced(passes);
    passes = query_replace(
        passes, replaced == NO_COLUMN ? NULL : query_where_equal(passes, replaced, true));
    intervals work = {0};
    const bool ok = !passes || query_scan(passes, (read_mode){0}, add_gpu_work, &work, error);
    intervals_flatten(&work);
    YPROF_EACH (piece, &work.pieces)
        *yprof_map_slot(&data->origins.gpu_times, (uint64_t)piece->scope) +=
            (uint64_t)(piece->end - piece->start);
    intervals_release(&work);
    query_release(passes);
    return ok;
}

static bool load_marked_frames(dataset *data, const stored_table *table, yprof_error *error)
{
    frame_origins *origins = &data->origins;
    yprof_query *frames = scan_numbered_frames(data, table);
    frames =
        query_replace(frames, query_where_equal(frames, find_origin(frames), origins->preferred));
    const bool ok = read_frame_intervals(&origins->marked_frames, frames, error);
    query_release(frames);
    return ok && sum_gpu_times(data, error);
}

static yprof_cell origin_cell(dataset *data, const char *origin)
{
    return origin ? names_intern(data->names, origin) : YPROF_NIL;
}

static bool load_origins(dataset *data, yprof_error *error)
{
    frame_origins *origins = &data->origins;
    const stored_table *table = trace_table_in_role(data->source, YPROF_TABLE_FRAMES);
    if (origins->loaded || !table)
        return true;
    origins->preferred = origin_cell(data, table->info.preferred_origin);
    origins->only_replaced = origin_cell(data, table->only_replaced_origin);
    origins->unnumbered.count = 0;
    yprof_query *frames = scan_with_usual_columns(data, table);
    const bool surveyed = query_scan(frames, (read_mode){0}, find_origins, origins, error);
    query_release(frames);
    if (origins->unnumbered.count > 1)
        qsort(origins->unnumbered.items, origins->unnumbered.count, sizeof(frame_start),
              compare_starts);
    origins->loaded =
        surveyed && (origins->marking_images.count == 0 || load_marked_frames(data, table, error));
    return origins->loaded;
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
        if (yprof_map_get(&origins->timed_images, (uint64_t)image))
            cells[i] = known ? (yprof_cell)(known - 1) : YPROF_NIL;
        else
            cells[i] = batch->from[0][i];
    }
    return true;
}

/* From the stored `frame`, `image`, `submitted` and whether it is replaced. */
static bool derive_pass_frame(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    size_t hint = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        cells[i] = batch->from[0][i];
        if (!batch->from[3][i] || batch->from[2][i] == YPROF_NIL)
            continue;
        const interval *frame = intervals_find(&batch->data->origins.marked_frames,
                                               batch->from[1][i], batch->from[2][i], &hint);
        cells[i] = frame ? frame->id : YPROF_NIL;
    }
    return true;
}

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
    if (!load_origins(data, error))
        return NULL;
    yprof_query *passes = scan_with_usual_columns(data, table);
    const size_t replaced = add_replaced(passes);
    override_column(passes,
                    (query_column){.derive = derive_pass_frame,
                                   .from = {find_int(passes, "frame"), find_int(passes, "image"),
                                            find_int(passes, "submitted"), replaced},
                                   .from_count = 4});
    return passes;
}
