/* The cells of a flame over time, as one string for page/history.js. Each cell is five numbers:
 * the change in its place, the change in its first step, the steps that it lasts, its count and its
 * value. A place is 8 * row + 4 * inverted + 2 * carried + smaller. */
#include "data.h"

enum { INVERTED, ROW, SMALLER, CARRIED, FIRST, ENDED, COUNT, VALUE };
enum { DIGIT_BITS = 5, GOES_ON = 1 << DIGIT_BITS, FIRST_CHARACTER = '?' };

/* The lowest bit is the sign. A character holds five bits, the lowest first, and a sixth that says
 * whether more follow. A backslash would need an escape, so "!" stands for it. */
static void write_number(FILE *out, int64_t number)
{
    uint64_t bits = number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
    do {
        const int character = FIRST_CHARACTER + (int)(bits % GOES_ON) + (bits >= GOES_ON) * GOES_ON;
        putc_unlocked(character == '\\' ? '!' : character, out);
        bits >>= DIGIT_BITS;
    } while (bits);
}

bool data_cells(page_data *self, const yprof_query *query)
{
    yprof_rows rows = yprof_rows_open(self->host, query, self->error);
    int64_t last_place = 0;
    int64_t last_first = 0;
    fputs(",\"cells\":\"", self->out);
    while (yprof_rows_next(&rows)) {
        const int64_t place = 8 * yprof_rows_at(&rows, ROW) + 4 * yprof_rows_at(&rows, INVERTED) +
                              2 * yprof_rows_at(&rows, CARRIED) + yprof_rows_at(&rows, SMALLER);
        const int64_t first = yprof_rows_at(&rows, FIRST) - 1;
        write_number(self->out, place - last_place);
        write_number(self->out, first - last_first);
        write_number(self->out, yprof_rows_at(&rows, ENDED) - 1 - first);
        write_number(self->out, yprof_rows_at(&rows, COUNT));
        write_number(self->out, yprof_rows_at(&rows, VALUE));
        last_place = place;
        last_first = first;
    }
    fputc('"', self->out);
    return yprof_rows_close(&rows);
}
