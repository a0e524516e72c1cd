/* A histogram, as bars. */
#include "figures.h"
#include "sections.h"

enum { BAR = 30 };

typedef struct bucket {
    yprof_cell low, high, count, bytes;
} bucket;

static void put_bar(page *self, int eighths)
{
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    for (; eighths > 0; eighths -= EIGHTHS)
        page_put(self, ACCENT, parts[YPROF_MIN(eighths, EIGHTHS)]);
}

void print_histogram(page *self, yprof_rows *rows)
{
    const yprof_unit unit = unit_of(rows, "low");
    YPROF_ARRAY(bucket) buckets = {0};
    yprof_cell max = 0;
    while (yprof_rows_next(rows)) {
        YPROF_PUSH(&buckets, {yprof_rows_cell(rows, "low"), yprof_rows_cell(rows, "high"),
                              yprof_rows_cell(rows, "count"), yprof_rows_cell(rows, "bytes")});
        max = YPROF_MAX(max, YPROF_LAST(&buckets).count);
    }
    const int count_width = text_width(yprof_label_int(max, YPROF_UNIT_COUNT).text);
    YPROF_EACH (each, &buckets) {
        page_put_right(self, PLAIN, yprof_label_int(each->low, unit).text, INDENT + LABEL - 1);
        page_put(self, DIM, " to");
        page_put_right(self, PLAIN, yprof_label_int(each->high, unit).text, LABEL);
        page_put_right(self, PLAIN, yprof_label_int(each->count, YPROF_UNIT_COUNT).text,
                       GAP + count_width);
        if (each->bytes != YPROF_NIL)
            page_put_right(self, DIM, yprof_label_int(each->bytes, YPROF_UNIT_BYTES).text, LABEL);
        page_move(self, self->column + GAP);
        const int space = YPROF_MIN(BAR, self->width - self->column);
        put_bar(self, filled((double)each->count, (double)max, space * EIGHTHS));
        page_end_line(self);
    }
    if (buckets.count == 0)
        print_none(self);
    YPROF_RELEASE(&buckets);
}
