/* The page's data, which page/data.js reads: JSON in which each name and each frame is written
 * once, in lists at the end, and is elsewhere its index there. */
#ifndef HTML_DATA_H
#define HTML_DATA_H

#include <yprof/support/intern.h>
#include <yprof/support/rows.h>

#include "names.h"

typedef struct page_data {
    const yprof_host *host;
    FILE *out;
    yprof_error *error;
    uint64_t max_rows;
    uint64_t max_points;

    page_names names;
    yprof_interner frames;
    uint64_t size; /* about how many bytes the rows and frames so far take */
    yprof_buffer text;
    yprof_frames stack;
} page_data;

typedef enum row_limit { NO_LIMIT, TABLE_LIMIT, BREAKDOWN_LIMIT } row_limit;

/* The index of a name. */
uint32_t data_name(page_data *self, const char *name);
const char *data_unit(yprof_unit unit);
/* The value of a cell that holds no stack. */
void data_cell(page_data *self, const yprof_rows *rows, const yprof_column *column,
               yprof_cell cell);

/* These write members of the enclosing object, each after a comma. */
void data_text(page_data *self, const char *member, const char *text);
/* `columns`, the first `rows`, their `total` number, and `unheld`: the amounts of the rest. */
bool data_rows(page_data *self, const yprof_query *query, row_limit limit);
/* `cells`, of a flame over time. */
bool data_cells(page_data *self, const yprof_query *query);
/* `unit`, `link`, `points`, `total`, `step` (0 unless thinned) and `hidden` (names left out). */
bool data_series(page_data *self, const yprof_section *section);
/* `names` and `frames`. */
void data_lists(page_data *self);

void data_release(page_data *self);

#endif
