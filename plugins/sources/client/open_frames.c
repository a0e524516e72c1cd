/* Holds each frame until it ends, since a later call may replace any of its parts. */
#include "client.h"

typedef struct open_frame {
    YPROF_ARRAY(yprof_cell) cells; /* a frame_row, then attributes */
    YPROF_ARRAY(pass_row) passes;
} open_frame;

static frame_row *row_of(const open_frame *frame)
{
    return (frame_row *)frame->cells.items;
}

static void widen(open_frame *frame, size_t columns)
{
    while (frame->cells.count < columns)
        YPROF_PUSH(&frame->cells, YPROF_NIL);
}

static void free_frame(open_frame *frame)
{
    YPROF_RELEASE(&frame->cells);
    YPROF_RELEASE(&frame->passes);
    free(frame);
}

/* Without a wall time, the frame lasts until `time`. */
static void write_frame(client_source *self, open_frame *frame, int64_t time, int64_t wall)
{
    widen(frame, self->frame_columns.count);
    frame_row *row = row_of(frame);
    row->unfinished = wall < 0;
    row->open_for = YPROF_MAX(time - row->time, 0);
    row->duration = wall < 0 ? row->open_for : wall;
    YPROF_EACH (pass, &frame->passes)
        if (pass->gpu_time != YPROF_NIL)
            row->gpu_time = YPROF_MAX(row->gpu_time, 0) + pass->gpu_time;
    append_rows(self, TABLE_FRAMES, row, 1);
    append_rows(self, TABLE_PASSES, frame->passes.items, frame->passes.count);
}

static void end_frame(client_source *self, client_image *image, const message *received,
                      int64_t wall)
{
    open_frame *frame = (open_frame *)yprof_map_remove(&image->frames, received->values[0]);
    if (frame) {
        write_frame(self, frame, received->record->time, wall);
        free_frame(frame);
    }
}

static void begin_frame(client_source *self, client_image *image, const message *received)
{
    end_frame(self, image, received, YPROF_NIL);
    if (!self->tables[TABLE_FRAMES] && !declare_frames(self, &self->failure))
        self->failed = true;
    open_frame *frame = YPROF_NEW(open_frame, 1);
    *yprof_map_slot(&image->frames, received->values[0]) = (uintptr_t)frame;
    widen(frame, WIDTH(frame_row));
    frame_row *row = row_of(frame);
    row->index = ++image->frames_begun;
    row->time = received->record->time;
    row->origin = text_cell(self, CLIENT_ORIGIN);
    row->thread = received->record->thread;
    row->width = received->values[1];
    row->height = received->values[2];
    row->max_bounces = received->values[3];
    row->scene_revision = received->values[4];
}

static bool is_view(int64_t view)
{
    return (uint64_t)view < YPROF_VIEW_COUNT;
}

static yprof_cell view_cell(const client_source *self, int64_t view)
{
    return text_cell(self, view == YPROF_VIEW_SCENE ? "scene" : "game");
}

/* Short enough that a frame's passes add up without overflow. */
static bool is_pass_time(int64_t time)
{
    return time == YPROF_NIL || (uint64_t)time <= INT64_MAX / YPROF_MAX_PASSES;
}

static bool handle_pass(client_source *self, open_frame *frame, const message *received)
{
    static const char *const kinds[] = {
        [YPROF_PASS_BUILTIN] = "builtin", [YPROF_PASS_CUSTOM] = "custom", [YPROF_PASS_CPU] = "cpu"};
    struct {
        int64_t profiler, index, view, kind, id, wall, gpu, bytes;
    } pass;
    memcpy(&pass, received->values, sizeof pass);
    if ((uint64_t)pass.index > frame->passes.count || pass.index == YPROF_MAX_PASSES ||
        !is_view(pass.view) || (uint64_t)pass.kind >= YPROF_COUNT(kinds) ||
        !is_pass_time(pass.wall) || !is_pass_time(pass.gpu))
        return false;
    const bool has_id = pass.kind == YPROF_PASS_BUILTIN;
    const char *label = received->texts[0];
    char numbered[32];
    if (has_id && !*label) {
        snprintf(numbered, sizeof numbered, "pass %lld", (long long)pass.id);
        label = numbered;
    }
    if ((size_t)pass.index == frame->passes.count)
        YPROF_PUSH(&frame->passes, {0});
    frame->passes.items[pass.index] =
        (pass_row){.frame = row_of(frame)->index,
                   .view = view_cell(self, pass.view),
                   .id = has_id ? pass.id : YPROF_NIL,
                   .label = text_cell(self, label),
                   .kind = text_cell(self, kinds[pass.kind]),
                   .origin = row_of(frame)->origin,
                   .time = received->record->time - YPROF_MAX(pass.wall, 0),
                   .duration = pass.wall,
                   .gpu_time = pass.gpu,
                   .bytes = pass.kind == YPROF_PASS_CPU && !pass.bytes ? YPROF_NIL : pass.bytes,
                   .thread = received->record->thread,
                   .source = text_cell(self, received->texts[1]),
                   .symbol = text_cell(self, received->texts[2])};
    return true;
}

static bool handle_attribute(client_source *self, open_frame *frame, const message *received)
{
    const int64_t type = received->values[1];
    if (!*received->texts[0] || (type != YPROF_INT && type != YPROF_FLOAT && type != YPROF_STRING))
        return false;
    const size_t column = attribute_column(self, received->texts[0], (yprof_type)type);
    if (!column) {
        self->host->incomplete(self->host, "frames have more than 256 different attributes", 1);
        return true;
    }
    widen(frame, column + 1);
    frame->cells.items[column] =
        type == YPROF_STRING ? text_cell(self, received->texts[1]) : received->values[2];
    return true;
}

static bool handle_view_message(client_source *self, frame_row *row, const message *received)
{
    const int64_t *values = received->values;
    const int64_t view = values[1];
    if (!is_view(view))
        return false;
    if (received->kind == YPROF_MESSAGE_BATCHED)
        row->batched[view] = values[2];
    else if (received->kind == YPROF_MESSAGE_EFFECTS)
        row->effects[view] = text_cell(self, received->texts[0]);
    else
        append_rows(self, TABLE_BATCHES,
                    &(batch_row){row->index, view_cell(self, view), values[2], values[3], values[4],
                                 values[5], values[6], received->record->thread},
                    1);
    return true;
}

bool frames_handle(client_source *self, client_image *image, const message *received)
{
    if (received->kind == YPROF_MESSAGE_FRAME_BEGIN)
        begin_frame(self, image, received);
    open_frame *frame = (open_frame *)yprof_map_get(&image->frames, received->values[0]);
    if (!frame) /* it began before a fork, and belongs to the parent */
        return true;
    frame_row *row = row_of(frame);
    switch (received->kind) {
    case YPROF_MESSAGE_FRAME_BEGIN:
        return true;
    case YPROF_MESSAGE_FRAME_END:
        end_frame(self, image, received, received->values[1]);
        return true;
    case YPROF_MESSAGE_CONTEXT:
        row->flags = received->values[1];
        row->shapes = received->values[2];
        row->lights = received->values[3];
        return true;
    case YPROF_MESSAGE_PIPELINES:
        memcpy(row->pipeline, &received->values[1], sizeof row->pipeline);
        return true;
    case YPROF_MESSAGE_ATTRIBUTE:
        return handle_attribute(self, frame, received);
    case YPROF_MESSAGE_PASS:
        return handle_pass(self, frame, received);
    default:
        return handle_view_message(self, row, received);
    }
}

void frames_end_all(client_source *self, client_image *image, int64_t time)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&image->frames, each));)
        write_frame(self, (open_frame *)each->value, time, YPROF_NIL);
}

void frames_release(client_image *image)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&image->frames, each));)
        free_frame((open_frame *)each->value);
    yprof_map_release(&image->frames);
}
