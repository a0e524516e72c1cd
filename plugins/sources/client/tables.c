#include "client.h"

/* clang-format off */
#define ID(name) {name, YPROF_INT}
#define TEXT(name) {name, YPROF_STRING}
#define FLAG(name) {name, YPROF_BOOL}
#define COUNT(name) {name, YPROF_INT, YPROF_UNIT_COUNT}
#define LEVEL(name) {name, YPROF_INT, YPROF_UNIT_BYTES}
#define BYTES(name) {name, YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT}
#define DURATION(name) {name, YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT}
#define TIME {"time", YPROF_INT, YPROF_UNIT_TIME}
#define THREAD {"thread", YPROF_THREAD}

static const yprof_column frames[WIDTH(frame_row)] = {
    ID("index"), TIME, DURATION("duration"), DURATION("gpu_time"), TEXT("origin"), THREAD,
    FLAG("unfinished"), DURATION("open_for"),
    ID("width"), ID("height"), ID("max_bounces"), ID("scene_revision"),
    ID("flags"), COUNT("shapes"), COUNT("lights"), ID("scene_pipeline"), ID("game_pipeline"),
    FLAG("scene_batched"), FLAG("game_batched"), TEXT("scene_effects"), TEXT("game_effects")};
static const yprof_column passes[WIDTH(pass_row)] = {
    ID("frame"), TEXT("view"), ID("id"), TEXT("label"), TEXT("kind"), TEXT("origin"), TIME,
    DURATION("duration"), DURATION("gpu_time"), BYTES("bytes"), THREAD, TEXT("source"),
    TEXT("symbol")};
static const yprof_column batches[WIDTH(batch_row)] = {
    ID("frame"), TEXT("view"), ID("first"), {"passes", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
    DURATION("duration"), DURATION("gpu_time"), BYTES("bytes"), THREAD};
static const yprof_column timelines[WIDTH(timeline_row)] = {
    TEXT("label"), TEXT("note"), TIME, THREAD};
static const yprof_column samples[WIDTH(sample_row)] = {
    {"timeline", YPROF_STRING, .flags = YPROF_LABEL}, TIME, TEXT("label"), TEXT("stage"),
    TEXT("device"), {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_VALUE}, LEVEL("peak"),
    BYTES("delta"), BYTES("reused"), TEXT("note"), THREAD};
static const yprof_column spans[WIDTH(span_row)] = {
    ID("id"), TEXT("name"), TIME, DURATION("duration"), ID("parent"), FLAG("unfinished"), THREAD};
static const yprof_column marks[WIDTH(mark_row)] = {
    ID("id"), TEXT("name"), TIME, THREAD};

#define LAYOUT(table, ...) {sizeof(yprof_table_info), #table, table, YPROF_COUNT(table), __VA_ARGS__}
/* clang-format on */

static const yprof_table_info layouts[TABLE_COUNT] = {
    LAYOUT(frames, YPROF_TABLE_FRAMES, .preferred_origin = CLIENT_ORIGIN),
    LAYOUT(passes, YPROF_TABLE_PASSES, .preferred_origin = CLIENT_ORIGIN),
    LAYOUT(batches, YPROF_TABLE_LIST),
    LAYOUT(timelines, YPROF_TABLE_INSTANTS, .track = "Memory timelines"),
    LAYOUT(samples, YPROF_TABLE_COUNTER),
    LAYOUT(spans, YPROF_TABLE_SPANS, YPROF_PER_THREAD),
    LAYOUT(marks, YPROF_TABLE_INSTANTS, YPROF_PER_THREAD),
};

yprof_cell text_cell(const client_source *self, const char *text)
{
    return *text ? self->host->string(self->host, text, strlen(text)) : YPROF_NIL;
}

bool declare_frames(client_source *self, yprof_error *error)
{
    if (self->frame_columns.count == 0)
        YPROF_EXTEND(&self->frame_columns, frames, YPROF_COUNT(frames));
    yprof_table_info info = layouts[TABLE_FRAMES];
    info.columns = self->frame_columns.items;
    info.column_count = self->frame_columns.count;
    yprof_table *table = self->host->declare(self->host, &info, error);
    if (table)
        self->tables[TABLE_FRAMES] = table;
    return table;
}

void append_rows(client_source *self, client_table table, const void *rows, size_t count)
{
    if (count == 0 || self->failed)
        return;
    if (!self->tables[table])
        self->tables[table] = self->host->declare(self->host, &layouts[table], &self->failure);
    self->failed = !self->tables[table];
    if (!self->failed)
        self->host->append(self->tables[table], rows, count);
}
