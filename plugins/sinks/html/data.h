/* The page's data, which page/data.js reads: JSON in which each name and each frame is written
 * once, in lists at the end, and is elsewhere its index there. */
#ifndef HTML_DATA_H
#define HTML_DATA_H

#include <yprof/support/intern.h>
#include <yprof/support/rows.h>

typedef struct page_data {
    const yprof_host *host;
    FILE *out;
    yprof_error *error;
    uint64_t max_rows;
    uint64_t max_points;

    yprof_interner names;
    yprof_interner frames;
    uint64_t name_bytes;
    uint64_t size; /* about how many bytes the rows, names and frames so far take */
    yprof_buffer text;
    yprof_frames stack;
} page_data;

/* The index of a name, made plain and cut if it is very long. */
uint32_t data_name(page_data *self, const char *name);
const char *data_unit(yprof_unit unit);
/* The value of a cell that holds no stack. */
void data_cell(page_data *self, const yprof_rows *rows, const yprof_column *column,
               yprof_cell cell);

/* These write members of the enclosing object, each after a comma. */
void data_text(page_data *self, const char *member, const char *text);
/* `columns`, `rows` and `total`. If `bounded`, only the first rows of a large table. */
bool data_rows(page_data *self, const yprof_query *query, bool bounded);
/* `unit`, `link`, `points`, `total`, `step` (0 unless thinned) and `hidden` (names left out). */
bool data_series(page_data *self, const yprof_section *section);
/* `names` and `frames`. */
void data_lists(page_data *self);

void data_release(page_data *self);

#endif
