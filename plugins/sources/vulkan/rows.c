/* The rows of `frames` and `passes`. */
#include "frame_sorter.h"

typedef struct interval {
    int64_t start, end;
} interval;

typedef YPROF_ARRAY(interval) interval_list;

bool declare_tables(frame_tables *tables, const yprof_host *host, yprof_error *error)
{
    static const yprof_column frames[] = {
        {"index", YPROF_INT},
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"origin", YPROF_STRING},
        {"thread", YPROF_THREAD},
    };
    static const yprof_column passes[] = {
        {"frame", YPROF_INT},
        {"view", YPROF_STRING},
        {"id", YPROF_INT},
        {"label", YPROF_STRING},
        {"kind", YPROF_STRING},
        {"origin", YPROF_STRING},
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
        {"thread", YPROF_THREAD},
        {"submitted", YPROF_INT, YPROF_UNIT_TIME},
        {"serialized", YPROF_BOOL},
        {"pipeline", YPROF_STRING},
    };
    static const yprof_table_info frames_info = {sizeof frames_info, "frames", frames,
                                                 YPROF_COUNT(frames), YPROF_TABLE_FRAMES};
    static const yprof_table_info passes_info = {sizeof passes_info, "passes", passes,
                                                 YPROF_COUNT(passes), YPROF_TABLE_PASSES};
    tables->host = host;
    tables->frames = host->declare(host, &frames_info, error);
    tables->passes = tables->frames ? host->declare(host, &passes_info, error) : NULL;
    return tables->passes;
}

static uint32_t string_of(const yprof_host *host, const char *text)
{
    return host->string(host, text, strlen(text));
}

/* Empty if it was not measured, or was shorter than a tick. */
static interval interval_of(const pass *self)
{
    const submission *from = self->submission;
    if (from->waiting || self->begin >= from->times.count || self->end >= from->times.count)
        return (interval){0};
    const interval span = {from->times.items[self->begin], from->times.items[self->end]};
    return span.start != YPROF_NIL && span.end > span.start ? span : (interval){0};
}

static int by_start(const void *left, const void *right)
{
    const interval *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int64_t union_length(interval_list *busy)
{
    if (busy->count == 0)
        return YPROF_NIL;
    qsort(busy->items, busy->count, sizeof *busy->items, by_start);
    int64_t length = 0;
    int64_t covered = INT64_MIN;
    YPROF_EACH (each, busy) {
        if (each->end > covered)
            length += each->end - YPROF_MAX(each->start, covered);
        covered = YPROF_MAX(covered, each->end);
    }
    return length;
}

/* Dynamic rendering has no object that lasts from frame to frame, so instances that look alike
 * are told apart by their order in the frame. */
static uint32_t ordinal_in_frame(yprof_map *seen, const pass *self)
{
    if (self->command != COMMAND_RENDERING)
        return 1;
    /* The ordinal is part of a plain name, which must differ whatever the pipelines are. */
    const uint64_t pipeline = self->named ? yprof_hash(self->pipeline) : 0;
    uint64_t *count =
        yprof_map_slot(seen, (uint64_t)self->label << 48 ^ (uintptr_t)self->plain_name ^ pipeline);
    return (uint32_t)++ * count;
}

static uint32_t label_of(const yprof_host *host, const pass *self, uint32_t ordinal)
{
    if (self->named || ordinal == 1)
        return self->label;
    char text[MAX_TEXT];
    snprintf(text, sizeof text, "%s #%u", self->plain_name, ordinal);
    return string_of(host, text);
}

void write_frame(const frame_tables *tables, yprof_interner *identities, const frame *written)
{
#define COMMAND_KIND(constant, kind, text) kind,
    static const char *const kinds[] = {PASS_COMMANDS(COMMAND_KIND)};
    const yprof_host *host = tables->host;
    const uint32_t origin = string_of(host, "layer");
    interval_list busy = {0};
    yprof_map seen = {0};
    bool complete = true;
    YPROF_EACH (each, &written->passes) {
        const submission *from = each->submission;
        const interval span = interval_of(each);
        const bool measured = span.end > span.start;
        const int64_t length = measured ? span.end - span.start : YPROF_NIL;
        const uint32_t ordinal = ordinal_in_frame(&seen, each);
        const uint64_t identity[] = {each->label, (uintptr_t)each->plain_name, ordinal,
                                     each->pipeline};
        const yprof_cell row[] = {written->index,
                                  from->view,
                                  yprof_intern(identities, identity, sizeof identity) + 1,
                                  label_of(host, each, ordinal),
                                  string_of(host, kinds[each->command]),
                                  origin,
                                  measured ? span.start : YPROF_NIL,
                                  length,
                                  length,
                                  each->bytes > 0 ? each->bytes : YPROF_NIL,
                                  from->thread,
                                  from->time,
                                  from->serialized,
                                  each->pipeline_name};
        host->append(tables->passes, row, 1);
        if (measured)
            YPROF_PUSH(&busy, span);
        complete &= !from->waiting && !from->lost;
    }
    if (written->index != YPROF_NIL) {
        const yprof_cell row[] = {written->index,
                                  written->start,
                                  written->end.time - written->start,
                                  complete ? union_length(&busy) : YPROF_NIL,
                                  origin,
                                  written->end.thread};
        host->append(tables->frames, row, 1);
    }
    YPROF_RELEASE(&busy);
    yprof_map_release(&seen);
}
