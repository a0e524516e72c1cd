/* A memory timeline: samples that the program takes itself, say one for each stage of a pipeline.
 * One thread at a time. A NULL timeline is switched off: it takes nothing and is empty. */
#ifndef YPROF_CLIENT_TIMELINE_H
#define YPROF_CLIENT_TIMELINE_H

#include <stdio.h>
#include <yprof/client/link.h>

typedef struct yprof_sample {
    const char *label, *stage, *device, *note;
    int64_t bytes, peak, delta, reused;
} yprof_sample;

/* Samples and their texts never move, so they lie in a chain of pages. */
typedef struct yprof__page {
    struct yprof__page *next;
    size_t used;
    int64_t words[1 << 13];
} yprof__page;

typedef struct yprof__totals {
    size_t count;
    int64_t peak, delta, reused;
} yprof__totals;

/* Use the functions, not the fields. */
typedef struct yprof_timeline {
    yprof__totals totals;
    const yprof_sample **samples;
    size_t capacity;
    yprof__page *first, *page;
    const char *note;
    char label[2 * (YPROF_MAX_TEXT + 1) + YPROF_MESSAGE_END]; /* and after it, the note */
} yprof_timeline;

/* NULL if a text is too long, or without memory. Texts are copied, here and below. */
static inline yprof_timeline *yprof_timeline_create(const char *label, const char *note)
{
    yprof_timeline *self = (yprof_timeline *)yprof__reallocate(NULL, sizeof *self);
    if (!self)
        return NULL;
    memset(self, 0, offsetof(yprof_timeline, label));
    char *second = yprof__put(self->label, label);
    char *end = yprof__put(second, note);
    if (!end) {
        free(self);
        return NULL;
    }
    self->note = second;
    yprof__send(self->label, end, YPROF_MESSAGE_TIMELINE, NULL, 0, NULL);
    return self;
}

static inline void yprof_timeline_destroy(yprof_timeline *self)
{
    if (!self)
        return;
    while (self->first) {
        yprof__page *page = self->first;
        self->first = page->next;
        free(page);
    }
    free((void *)self->samples);
    free(self);
}

/* Forgets the samples, and keeps their memory for the next ones. The trace keeps all. */
static inline void yprof_timeline_clear(yprof_timeline *self)
{
    if (self) {
        memset(&self->totals, 0, sizeof self->totals);
        self->page = NULL;
    }
}

/* Where the next sample goes, with room after it for any message. NULL without memory. */
static inline yprof_sample *yprof__timeline_place(yprof_timeline *self)
{
    if (self->totals.count == self->capacity) {
        const size_t capacity = self->capacity * 2 + 64;
        void *grown = yprof__reallocate((void *)self->samples, capacity * sizeof *self->samples);
        if (!grown)
            return NULL;
        self->samples = (const yprof_sample **)grown;
        self->capacity = capacity;
    }
    if (!self->page || self->page->used * 8 + sizeof(yprof_sample) + YPROF_MESSAGE_MAX >
                           sizeof self->page->words) {
        yprof__page **next = self->page ? &self->page->next : &self->first;
        if (!*next) {
            *next = (yprof__page *)yprof__reallocate(NULL, sizeof **next);
            if (!*next)
                return NULL;
            (*next)->next = NULL;
        }
        self->page = *next;
        self->page->used = 0;
    }
    return (yprof_sample *)(void *)&self->page->words[self->page->used];
}

/* False for a text that is too long, a negative size other than `delta`, or a total past 2^63. */
YPROF__INLINE bool yprof_timeline_add(yprof_timeline *self, const char *label, const char *stage,
                                      const char *device, int64_t bytes, int64_t peak,
                                      int64_t delta, int64_t reused, const char *note)
{
    if (!self || (bytes | peak | reused) < 0 || delta == YPROF_NIL)
        return false;
    yprof__totals totals = self->totals;
    yprof_sample *sample = yprof__timeline_place(self);
    if (!sample || __builtin_add_overflow(totals.delta, delta, &totals.delta) ||
        __builtin_add_overflow(totals.reused, reused, &totals.reused))
        return false;
    char *at_label = (char *)(sample + 1);
    char *at_stage = yprof__put(at_label, label);
    char *at_device = yprof__put(at_stage, stage);
    char *at_note = yprof__put(at_device, device);
    char *end = yprof__put(at_note, note);
    if (!end)
        return false;
    const yprof_sample added = {at_label, at_stage, at_device, at_note, bytes, peak, delta, reused};
    *sample = added;
    self->page->used += ((size_t)(end - (char *)sample) + 7) / 8;
    self->samples[totals.count++] = sample;
    totals.peak = bytes > totals.peak ? bytes : totals.peak;
    totals.peak = peak > totals.peak ? peak : totals.peak;
    self->totals = totals;

    if (yprof_attached()) {
        const int64_t values[] = {bytes, peak, delta, reused};
        const size_t name_size = (size_t)(self->note - self->label);
        memcpy(end, self->label, name_size);
        yprof__send(at_label, end + name_size, YPROF_MESSAGE_SAMPLE, values, 4, NULL);
    }
    return true;
}

static inline const char *yprof_timeline_label(const yprof_timeline *self)
{
    return self ? self->label : "";
}

static inline const char *yprof_timeline_note(const yprof_timeline *self)
{
    return self ? self->note : "";
}

static inline size_t yprof_timeline_count(const yprof_timeline *self)
{
    return self ? self->totals.count : 0;
}

/* From 0, oldest first; NULL past the end. It lives until the timeline is cleared. */
static inline const yprof_sample *yprof_timeline_sample(const yprof_timeline *self, size_t index)
{
    return index < yprof_timeline_count(self) ? self->samples[index] : NULL;
}

/* The largest `bytes` or `peak` of any sample. */
static inline int64_t yprof_timeline_peak_bytes(const yprof_timeline *self)
{
    return self ? self->totals.peak : 0;
}

static inline int64_t yprof_timeline_total_delta_bytes(const yprof_timeline *self)
{
    return self ? self->totals.delta : 0;
}

static inline int64_t yprof_timeline_total_reused_bytes(const yprof_timeline *self)
{
    return self ? self->totals.reused : 0;
}

/* Writes one line, cut to fit, and returns `text`:
 * "decode: 3 samples, peak 4096 bytes, delta +1024 bytes, reused 512 bytes". */
static inline const char *yprof_timeline_describe(const yprof_timeline *self, char *text,
                                                  size_t size)
{
    const size_t count = yprof_timeline_count(self);
    if (size == 0 ||
        snprintf(text, size,
                 "%s: %zu sample%s, peak %lld bytes, delta %+lld bytes, reused %lld bytes",
                 yprof_timeline_label(self), count, count == 1 ? "" : "s",
                 (long long)yprof_timeline_peak_bytes(self),
                 (long long)yprof_timeline_total_delta_bytes(self),
                 (long long)yprof_timeline_total_reused_bytes(self)) < 0)
        return "";
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    return text;
}

#endif
