#include "names.h"

#include <inttypes.h>
#include <yprof/support/json.h>
#include <yprof/support/shorten.h>

enum {
    MAX_NAME = 2000,
    /* Once a page holds this much in names, further ones are cut much shorter. */
    NAME_BUDGET = 1 << 20,
    MAX_NAME_OVER_BUDGET = 120,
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
    while (yprof_intern(&self->held, yprof_buffer_text(text), text->count) != index) {
        char number[24];
        snprintf(number, sizeof number, " #%u", index);
        yprof_append(text, number);
    }
    self->bytes += text->count;
    return index;
}

/* The page takes the first form that fits. */
static void write_name(page_names *self, const char *name, FILE *out)
{
    static const int widths[] = {YPROF_READABLE_NAME, 40, 12};
    size_t forms = 0;
    size_t previous = strlen(name);
    for (size_t i = 0; i < YPROF_COUNT(widths); i++) {
        self->text.count = 0;
        yprof_append(&self->text, name);
        yprof_shorten_function(&self->text, widths[i], widths[i], count_characters);
        if (self->text.count >= previous)
            continue;
        previous = self->text.count;
        if (forms++ == 0) {
            fputc('[', out);
            yprof_json_text(out, name);
        }
        fputc(',', out);
        yprof_json_text(out, yprof_buffer_text(&self->text));
    }
    if (forms > 0)
        fputc(']', out);
    else
        yprof_json_text(out, name);
}

void page_names_write(page_names *self, FILE *out)
{
    fprintf(out, ",\"cutNames\":%" PRIu64 ",\n\"names\":[", self->cut);
    YPROF_EACH (name, &self->held.entries) {
        fputs(name == self->held.entries.items ? "" : ",\n", out);
        write_name(self, name->bytes, out);
    }
    fputc(']', out);
}

void page_names_release(page_names *self)
{
    yprof_interner_release(&self->whole);
    yprof_interner_release(&self->held);
    YPROF_RELEASE(&self->text);
}
