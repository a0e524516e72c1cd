/* Cuts a text so that it keeps what tells it from the others of its column. */
#include "shorten.h"

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void text_list_sort(text_list *self)
{
    if (self->count > 0)
        qsort((void *)self->items, self->count, sizeof *self->items, by_text);
}

void text_list_release(text_list *self)
{
    YPROF_EACH (text, self)
        free(*text);
    YPROF_RELEASE(self);
}

/* The first of these texts whose byte at `at` is `byte` or above. */
static size_t lower_bound(const text_list *texts, size_t first, size_t end, size_t at, int byte)
{
    while (first < end) {
        const size_t middle = first + (end - first) / 2;
        if ((uint8_t)texts->items[middle][at] < byte)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

typedef YPROF_ARRAY(size_t) offset_list;

/* The bytes at which other texts part from this one, which is among them, in rising order. */
static offset_list find_forks(const text_list *texts, const char *text)
{
    offset_list forks = {0};
    size_t first = 0;
    size_t end = texts->count;
    for (size_t at = 0; end - first > 1 && (at == 0 || text[at - 1]); at++) {
        if (texts->items[first][at] == texts->items[end - 1][at])
            continue;
        YPROF_PUSH(&forks, at);
        first = lower_bound(texts, first, end, at, (uint8_t)text[at]);
        end = lower_bound(texts, first, end, at, (uint8_t)text[at] + 1);
    }
    return forks;
}

typedef struct letter {
    const char *start;
    int width;
    bool kept;
} letter;

/* Some characters of a text. An ellipsis stands for each run of the others. */
typedef struct excerpt {
    YPROF_ARRAY(letter) letters;
    int room;
} excerpt;

/* False if there is no room for it. */
static bool keep(excerpt *self, size_t index)
{
    letter *added = &self->letters.items[index];
    const int gap_before = index > 0 && !added[-1].kept;
    const int gap_after = index + 1 < self->letters.count && !added[1].kept;
    const int cost = added->kept ? 0 : added->width + gap_before + gap_after - 1;
    if (cost > self->room)
        return false;
    self->room -= cost;
    return added->kept = true;
}

static bool is_in_word(const excerpt *self, size_t index)
{
    return index < self->letters.count && !strchr(" /", *self->letters.items[index].start);
}

static void keep_word(excerpt *self, size_t index)
{
    for (size_t at = index; is_in_word(self, at) && keep(self, at);)
        at++;
    for (size_t at = index; at > 0 && is_in_word(self, at - 1) && keep(self, at - 1);)
        at--;
}

/* The forks first, then the words around them, then the text from its start. */
static void choose_letters(excerpt *self, const char *text, offset_list *forks)
{
    size_t index = 0;
    YPROF_EACH (fork, forks) {
        while (index + 1 < self->letters.count &&
               self->letters.items[index + 1].start <= text + *fork)
            index++;
        *fork = index;
    }
    for (size_t i = forks->count; i-- > 0;)
        keep(self, forks->items[i]);
    for (size_t i = forks->count; i-- > 0;)
        keep_word(self, forks->items[i]);
    for (size_t at = 0; at < self->letters.count && keep(self, at);)
        at++;
}

static void put_excerpt(page *self, text_style style, const char *text, int width,
                        offset_list *forks)
{
    excerpt part = {.room = width - 1};
    for (const char *at = text; *at;) {
        const char *start = at;
        YPROF_PUSH(&part.letters, {start, character_width(yprof_utf8_next(&at))});
    }
    if (part.letters.count > 0)
        choose_letters(&part, text, forks);
    self->scratch.count = 0;
    YPROF_EACH (each, &part.letters) {
        const char *end = each->start;
        yprof_utf8_next(&end);
        if (each->kept)
            YPROF_EXTEND(&self->scratch, each->start, (size_t)(end - each->start));
        else if (each == part.letters.items || each[-1].kept)
            yprof_append(&self->scratch, ELLIPSIS);
    }
    page_put(self, style, yprof_buffer_text(&self->scratch));
    YPROF_RELEASE(&part.letters);
}

void put_distinct(page *self, text_style style, const char *text, int width,
                  const text_list *column)
{
    offset_list forks = text_width(text) > width ? find_forks(column, text) : (offset_list){0};
    if (forks.count > 0 && YPROF_LAST(&forks) >= text_fitting(text, width - 1))
        put_excerpt(self, style, text, width, &forks);
    else
        put_truncated(self, style, text, width);
    YPROF_RELEASE(&forks);
}
