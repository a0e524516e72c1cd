#include "names.h"

#include <inttypes.h>
#include <yprof/support/json.h>
#include <yprof/support/shorten.h>

#include "distinct.h"

enum {
    MAX_NAME = 2000,
    /* Once a page holds this much in names, further ones are cut much shorter. */
    NAME_BUDGET = 1 << 20,
    MAX_NAME_OVER_BUDGET = 120,
    MAX_DISTINCT_WORDS = 32, /* bytes */
};

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void cut_name(page_names *self, size_t max)
{
    yprof_buffer *text = &self->text;
    yprof_shorten_function(text, (int)max, (int)max, count_characters);
    if (text->count > max) {
        text->count = max;
        while ((text->items[text->count] & 0xc0) == 0x80)
            text->count--;
        yprof_append(text, "…");
    }
    self->cut++;
}

uint32_t page_names_add(page_names *self, const char *name)
{
    const uint32_t index = yprof_intern(&self->whole, name, strlen(name));
    if (index < self->held.entries.count)
        return index;
    yprof_buffer *text = &self->text;
    text->count = 0;
    yprof_append_plain(text, name, "");
    const size_t max = self->bytes > NAME_BUDGET ? MAX_NAME_OVER_BUDGET : MAX_NAME;
    if (text->count > max)
        cut_name(self, max);
    YPROF_PUSH(&self->lengths, (uint32_t)text->count);
    while (yprof_intern(&self->held, yprof_buffer_text(text), text->count) != index) {
        char number[24];
        snprintf(number, sizeof number, " #%u", index);
        yprof_append(text, number);
    }
    self->bytes += text->count;
    return index;
}

static void shorten_held(page_names *self, uint32_t index, int width)
{
    self->text.count = 0;
    YPROF_EXTEND(&self->text, self->held.entries.items[index].bytes, self->lengths.items[index]);
    yprof_shorten_function(&self->text, width, width, count_characters);
}

/* Whether its words are short, and no name of its form has taken them. */
static bool takes_words(alike_name *name, yprof_interner *taken)
{
    if (name->words.count == 0 || name->words.count > MAX_DISTINCT_WORDS)
        return false;
    char key[MAX_DISTINCT_WORDS + 16];
    snprintf(key, sizeof key, "%u %s", name->form, yprof_buffer_text(&name->words));
    const size_t before = taken->entries.count;
    return yprof_intern(taken, key, strlen(key)) == before;
}

/* What follows each short form of a name that reads like others: " [map]", or else a number. */
static void append_suffix(yprof_buffer *suffix, alike_name *name, uint32_t index,
                          yprof_interner *taken)
{
    char number[24];
    snprintf(number, sizeof number, "#%u", index);
    const char *words = takes_words(name, taken) ? yprof_buffer_text(&name->words) : number;
    yprof_append(suffix, " [");
    yprof_append_plain(suffix, words, "");
    yprof_append(suffix, "]");
}

/* The page takes the first form that fits. */
static void write_name(page_names *self, uint32_t index, const char *suffix, FILE *out)
{
    static const int widths[] = {YPROF_READABLE_NAME, 40, 12};
    const char *name = self->held.entries.items[index].bytes;
    size_t forms = 0;
    size_t previous = *suffix ? SIZE_MAX : strlen(name);
    for (size_t i = 0; i < YPROF_COUNT(widths); i++) {
        shorten_held(self, index, YPROF_MAX(widths[i] - count_characters(suffix), 1));
        if (self->text.count >= previous)
            continue;
        previous = self->text.count;
        if (forms++ == 0) {
            fputc('[', out);
            yprof_json_text(out, name);
        }
        fputc(',', out);
        yprof_append(&self->text, suffix);
        yprof_json_text(out, yprof_buffer_text(&self->text));
    }
    if (forms > 0)
        fputc(']', out);
    else
        yprof_json_text(out, name);
}

void page_names_write(page_names *self, FILE *out)
{
    const uint32_t count = (uint32_t)self->held.entries.count;
    alike_name *names = YPROF_NEW(alike_name, count + 1);
    uint32_t *sharers = YPROF_NEW(uint32_t, count + 1); /* by form */
    yprof_interner forms = {0};
    yprof_interner taken = {0};
    for (uint32_t i = 0; i < count; i++) {
        shorten_held(self, i, YPROF_READABLE_NAME);
        names[i].whole = self->whole.entries.items[i].bytes;
        names[i].form = yprof_intern(&forms, yprof_buffer_text(&self->text), self->text.count);
        sharers[names[i].form]++;
    }
    find_distinct_words(names, count);
    fprintf(out, ",\"cutNames\":%" PRIu64 ",\n\"names\":[", self->cut);
    for (uint32_t i = 0; i < count; i++) {
        yprof_buffer suffix = {0};
        if (sharers[names[i].form] > 1)
            append_suffix(&suffix, &names[i], i, &taken);
        fputs(i ? ",\n" : "", out);
        write_name(self, i, yprof_buffer_text(&suffix), out);
        YPROF_RELEASE(&suffix);
        YPROF_RELEASE(&names[i].words);
    }
    fputc(']', out);
    yprof_interner_release(&taken);
    yprof_interner_release(&forms);
    free(sharers);
    free(names);
}

void page_names_release(page_names *self)
{
    yprof_interner_release(&self->whole);
    yprof_interner_release(&self->held);
    YPROF_RELEASE(&self->lengths);
    YPROF_RELEASE(&self->text);
}
