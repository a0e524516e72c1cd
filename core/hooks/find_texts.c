#include "hooks/find_texts.h"

#include <string.h>
#include <yprof/support/array.h>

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

uint32_t find_texts(const uint8_t *bytes, size_t size, const char *const *texts, size_t count)
{
    uint32_t found = 0;
    uint32_t candidates[1 << HASH_BITS] = {0};
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(texts[i]);
        if (length && length < SHORTEST && memmem(bytes, size, texts[i], length))
            found |= 1U << i;
        for (size_t at = 0; length >= SHORTEST && at < STRIDE; at++)
            candidates[hash_at(texts[i] + at)] |= 1U << i;
    }
    for (size_t at = 0; at + WORD <= size; at += STRIDE)
        for (uint32_t left = candidates[hash_at(bytes + at)]; left; left &= left - 1)
            if (lies_around(bytes, size, at, texts[__builtin_ctz(left)]))
                found |= left & -left;
    return found;
}
