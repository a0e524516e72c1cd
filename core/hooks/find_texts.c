#include "hooks/find_texts.h"

#include <stdatomic.h>
#include <string.h>
#include <yprof/support/array.h>

#include "base/parallel.h"

/* A text of SHORTEST bytes has a whole word at some multiple of STRIDE, wherever it lies. So only
 * those words are read, and unlike memmem's, the loads do not depend on each other. */
enum { WORD = sizeof(uint32_t), STRIDE = 16, SHORTEST = STRIDE + WORD - 1, HASH_BITS = 12 };

static size_t hash_at(const void *bytes)
{
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word * 0x9e3779b1U >> (32 - HASH_BITS);
}

static bool lies_around(const uint8_t *bytes, size_t size, size_t at, const char *text)
{
    const size_t start = at - YPROF_MIN(at, (size_t)STRIDE);
    return memmem(bytes + start, YPROF_MIN(size, at + strlen(text)) - start, text, strlen(text));
}

/* The program waits for the search, so threads share a long one. */
enum { PART_BYTES = 2 << 20 };

typedef struct text_search {
    const uint8_t *bytes;
    size_t size;
    const char *const *texts;
    uint32_t candidates[1 << HASH_BITS];
    _Atomic uint32_t found;
} text_search;

static void search_part(void *context, size_t part)
{
    text_search *self = context;
    const uint8_t *bytes = self->bytes;
    const size_t end = YPROF_MIN(self->size, (part + 1) * PART_BYTES);
    for (size_t at = part * PART_BYTES; at + WORD <= end; at += STRIDE)
        for (uint32_t left = self->candidates[hash_at(bytes + at)]; left; left &= left - 1)
            if (lies_around(bytes, self->size, at, self->texts[__builtin_ctz(left)]))
                self->found |= left & -left;
}

uint32_t find_texts(const uint8_t *bytes, size_t size, const char *const *texts, size_t count)
{
    text_search search = {bytes, size, texts};
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(texts[i]);
        if (length && length < SHORTEST && memmem(bytes, size, texts[i], length))
            search.found |= 1U << i;
        for (size_t at = 0; length >= SHORTEST && at < STRIDE; at++)
            search.candidates[hash_at(texts[i] + at)] |= 1U << i;
    }
    parallel_for((size + PART_BYTES - 1) / PART_BYTES, search_part, &search);
    return search.found;
}
