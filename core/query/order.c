#include "query/order.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static int compare_texts(const void *left, const void *right, void *names)
{
    return strcmp(names_text(names, *(const yprof_cell *)left),
                  names_text(names, *(const yprof_cell *)right));
}

void order_texts(yprof_names *names, keyed_row *rows, size_t count)
{
    yprof_map ranks = {0};
    cell_array texts = {0};
    for (size_t i = 0; i < count; i++) {
        const yprof_cell text = (yprof_cell)(rows[i].key - INT64_MAX);
        if (text == YPROF_NIL || yprof_map_get(&ranks, rows[i].key))
            continue;
        *yprof_map_slot(&ranks, rows[i].key) = 1;
        YPROF_PUSH(&texts, text);
    }
    if (texts.count > 1)
        qsort_r(texts.items, texts.count, sizeof *texts.items, compare_texts, names);
    for (size_t i = 0; i < texts.count; i++)
        *yprof_map_slot(&ranks, order_key(YPROF_STRING, false, texts.items[i])) = i + 1;
    for (size_t i = 0; i < count; i++) {
        const uint64_t rank = yprof_map_get(&ranks, rows[i].key);
        rows[i].key = rank ? rank : texts.count + 1;
    }
    YPROF_RELEASE(&texts);
    yprof_map_release(&ranks);
}

static void sort_by_digit(const keyed_row *from, keyed_row *to, size_t count, uint64_t min,
                          unsigned shift)
{
    size_t offsets[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        offsets[((from[i].key - min) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        offsets[digit] += offsets[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[offsets[((from[i].key - min) >> shift) % DIGITS]++] = from[i];
}

bool order_sort(keyed_row *rows, size_t count, yprof_error *error)
{
    bool sorted = true;
    uint64_t min = UINT64_MAX;
    uint64_t max = 0;
    for (size_t i = 0; i < count; i++) {
        sorted &= rows[i].key >= max;
        min = YPROF_MIN(min, rows[i].key);
        max = YPROF_MAX(max, rows[i].key);
    }
    if (sorted)
        return true;
    keyed_row *spare = yprof_reallocate(NULL, count, sizeof *spare);
    keyed_row *sides[] = {rows, spare};
    size_t passes = 0;
    bool ok = true;
    for (unsigned shift = 0; ok && shift < 64 && (max - min) >> shift; shift += DIGIT_BITS) {
        sort_by_digit(sides[passes % 2], sides[(passes + 1) % 2], count, min, shift);
        passes++;
        ok = query_check_interrupt(error);
    }
    if (passes % 2)
        memcpy(rows, spare, count * sizeof *rows);
    free(spare);
    return ok;
}
