/* Pairs the begins and ends of each thread's spans. */
#include "client.h"

/* Deeper than a thread can recurse, so only a program that never ends its spans reaches it. */
enum { MAX_DEPTH = 1 << 20 };

typedef struct open_spans {
    YPROF_ARRAY(span_row) rows; /* innermost last */
    uint64_t too_deep;
} open_spans;

void span_begin(client_source *self, client_image *image, const message *received)
{
    uint64_t *known = yprof_map_slot(&image->spans, received->record->thread);
    if (!*known)
        *known = (uintptr_t)YPROF_NEW(open_spans, 1);
    open_spans *open = (open_spans *)*known;
    if (open->rows.count == MAX_DEPTH) {
        open->too_deep++;
        self->host->incomplete(self->host, "a thread has more than 1,048,576 open spans", 1);
        return;
    }
    YPROF_PUSH(&open->rows, {.id = ++self->spans_begun,
                             .name = text_cell(self, received->texts[0]),
                             .time = received->record->time,
                             .parent = open->rows.count ? YPROF_LAST(&open->rows).id : YPROF_NIL,
                             .thread = received->record->thread});
}

static void close_innermost(client_source *self, open_spans *open, int64_t time, bool unfinished)
{
    span_row *row = &open->rows.items[--open->rows.count];
    row->duration = YPROF_MAX(time - row->time, 0);
    row->unfinished = unfinished;
    append_rows(self, TABLE_SPANS, row, 1);
}

void span_end(client_source *self, client_image *image, const message *received)
{
    open_spans *open = (open_spans *)yprof_map_get(&image->spans, received->record->thread);
    if (open && open->too_deep)
        open->too_deep--;
    else if (open && open->rows.count)
        close_innermost(self, open, received->record->time, false);
}

void spans_end_all(client_source *self, client_image *image, int64_t time)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&image->spans, each));)
        for (open_spans *open = (open_spans *)each->value; open->rows.count;)
            close_innermost(self, open, time, true);
}

void spans_release(client_image *image)
{
    for (yprof_map_entry *each = NULL; (each = yprof_map_next(&image->spans, each));) {
        open_spans *open = (open_spans *)each->value;
        YPROF_RELEASE(&open->rows);
        free(open);
    }
    yprof_map_release(&image->spans);
}
