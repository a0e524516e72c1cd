#include <yprof/support/intern.h>

enum { WORD = sizeof(uint64_t), MIN_BLOCK_SIZE = 1024, MAX_DOUBLINGS = 8 };

static uint64_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size + 1;
    uint64_t word = 0;
    for (; size >= WORD; bytes += WORD, size -= WORD) {
        memcpy(&word, bytes, WORD);
        hash = yprof_hash(hash) + word;
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return yprof_hash(hash) + word;
}

/* Strings with equal hashes take the following keys. Leaves `key` at the first unused one. */
static uint32_t find(const yprof_interner *interner, const void *bytes, size_t size, uint64_t *key)
{
    for (*key = hash_bytes(bytes, size);; ++*key) {
        const uint64_t found = yprof_map_get(&interner->ids, *key);
        if (!found)
            return YPROF_NOT_INTERNED;
        const yprof_interned *entry = &interner->entries.items[found - 1];
        if (entry->size == size && (size == 0 || memcmp(entry->bytes, bytes, size) == 0))
            return (uint32_t)(found - 1);
    }
}

static const char *keep(yprof_interner *interner, const void *bytes, size_t size)
{
    const size_t padded = (size + WORD) / WORD * WORD;
    if (padded > interner->spare_size) {
        const size_t usual = MIN_BLOCK_SIZE << YPROF_MIN(interner->blocks.count, MAX_DOUBLINGS);
        interner->spare_size = YPROF_MAX(padded, usual);
        interner->spare = YPROF_NEW(char, interner->spare_size);
        YPROF_PUSH(&interner->blocks, interner->spare);
    }
    char *copy = interner->spare;
    if (size)
        memcpy(copy, bytes, size);
    interner->spare += padded;
    interner->spare_size -= padded;
    return copy;
}

uint32_t yprof_intern(yprof_interner *interner, const void *bytes, size_t size)
{
    uint64_t key = 0;
    const uint32_t known = find(interner, bytes, size, &key);
    if (known != YPROF_NOT_INTERNED)
        return known;
    YPROF_PUSH(&interner->entries, {keep(interner, bytes, size), size});
    *yprof_map_slot(&interner->ids, key) = interner->entries.count;
    return (uint32_t)(interner->entries.count - 1);
}

uint32_t yprof_intern_find(const yprof_interner *interner, const void *bytes, size_t size)
{
    uint64_t key = 0;
    return find(interner, bytes, size, &key);
}

void yprof_interner_release(yprof_interner *interner)
{
    YPROF_EACH (block, &interner->blocks)
        free(*block);
    YPROF_RELEASE(&interner->blocks);
    YPROF_RELEASE(&interner->entries);
    yprof_map_release(&interner->ids);
    *interner = (yprof_interner){0};
}
