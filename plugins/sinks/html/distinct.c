#include "distinct.h"

#include <ctype.h>

static int by_form_and_name(const void *left, const void *right)
{
    const alike_name *a = *(alike_name *const *)left;
    const alike_name *b = *(alike_name *const *)right;
    return a->form != b->form ? (a->form > b->form) - (a->form < b->form)
                              : strcmp(a->whole, b->whole);
}

static bool is_in_word(char letter)
{
    return isalnum((uint8_t)letter) || letter & 0x80 || (letter && strchr("_*&", letter));
}

/* Adds the word around a byte, or the two around a gap, from `done` on. Returns the next `done`. */
static size_t add_word(alike_name *name, size_t at, size_t done)
{
    size_t start = at;
    size_t end = at;
    while (start > 0 && is_in_word(name->whole[start - 1]))
        start--;
    end += strspn(name->whole + end, ", ");
    while (is_in_word(name->whole[end]))
        end++;
    if (end <= YPROF_MAX(start, done))
        return done;
    yprof_append(&name->words, name->words.count && start >= done ? ", " : "");
    start = YPROF_MAX(start, done);
    YPROF_EXTEND(&name->words, name->whole + start, end - start);
    return end;
}

/* Those sorted names that have the same form and the same bytes before `at`. */
typedef struct name_range {
    alike_name **first, **end;
    size_t at;
} name_range;

void find_distinct_words(alike_name *names, size_t count)
{
    alike_name **sorted = YPROF_NEW(alike_name *, count + 1);
    size_t *done = YPROF_NEW(size_t, count + 1);
    YPROF_ARRAY(name_range) ranges = {0};
    for (size_t i = 0; i < count; i++)
        sorted[i] = &names[i];
    qsort((void *)sorted, count, sizeof *sorted, by_form_and_name);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sorted[i]->form != sorted[i - 1]->form)
            YPROF_PUSH(&ranges, {sorted + i, sorted + i});
        YPROF_LAST(&ranges).end++;
    }
    while (ranges.count > 0) {
        const name_range range = ranges.items[--ranges.count];
        if (range.end - range.first < 2)
            continue;
        size_t at = range.at;
        while (range.first[0]->whole[at] == range.end[-1]->whole[at])
            at++;
        for (alike_name **each = range.first; each < range.end; each++) {
            done[each - sorted] = add_word(*each, at, done[each - sorted]);
            if (each == range.first || each[0]->whole[at] != each[-1]->whole[at])
                YPROF_PUSH(&ranges, {each, each, at + 1});
            YPROF_LAST(&ranges).end++;
        }
    }
    YPROF_RELEASE(&ranges);
    free(done);
    free((void *)sorted);
}
