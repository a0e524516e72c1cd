#include "snapshot/reach/scanner.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "snapshot/reach/glibc.h"
#include "snapshot/reach/range_sets.h"

enum {
    WORD = sizeof(uint64_t),
    GROUP = 64,                /* bytes that are looked at together, with a bit for each */
    BUFFER_BYTES = 112 * 1024, /* it stays in the cache, and malloc does not map it anew */
    MAX_GAP = 2048,            /* reading this much costs less than starting another range */
    BATCH = 256,
    DOUBTFUL_DEPTH = 1 << 20, /* other words often fall into a block this large */
};

#define ALIGNED_POSITIONS 0x0101010101010101U

/* A part of the buffer that was asked for. */
typedef struct piece {
    uint64_t origin; /* the address that position 0 would have */
    uint32_t source;
    uint32_t start, requested_end, end;
} piece;

typedef struct candidate {
    uint64_t address;
    const uint32_t *bucket;
    uint32_t position;
    bool doubtful;
} candidate;

struct scanner {
    scanned_process *target;
    found_fn *found;
    void *context;

    size_t next_written; /* where the last range began, in the written pages */
    memory_ranges reads;
    YPROF_ARRAY(piece) pieces;
    uint32_t filled;
    uint8_t *buffer;

    const piece *next_piece;
    size_t candidate_count;
    candidate candidates[BATCH + GROUP + GROUP];
    found_pointer pointers[BATCH + GROUP + GROUP];
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Pages that still equal their file hold no address, and reading a device can disturb it. */
static bool can_hold_pointers(const process_mapping *mapping, const page_run *run)
{
    if (starts_with(mapping->name, "[v"))
        return false;
    if (!mapping->shared)
        return !(run->flags & PAGES_FILE) &&
               !(mapping->executable && !mapping->writable && mapping->inode);
    if (starts_with(mapping->name, "/dev/zero") || starts_with(mapping->name, "/dev/shm/") ||
        starts_with(mapping->name, "/memfd:") || starts_with(mapping->name, "/SYSV"))
        return true;
    return mapping->writable && !starts_with(mapping->name, "/dev/") &&
           !starts_with(mapping->name, "/sys/");
}

void find_written_pages(scanned_process *self)
{
    YPROF_EACH (run, &self->process->pages) {
        if (!can_hold_pointers(&self->process->mappings.items[run->mapping], run))
            continue;
        if (self->written.count && YPROF_LAST(&self->written).end == run->start)
            YPROF_LAST(&self->written).end = run->end;
        else
            YPROF_PUSH(&self->written, {run->start, run->end});
    }
}

scanner *scanner_new(scanned_process *process)
{
    scanner *self = YPROF_NEW(scanner, 1);
    self->target = process;
    self->buffer = yprof_reallocate(NULL, BUFFER_BYTES + 2 * GROUP, 1);
    return self;
}

void scanner_free(scanner *self)
{
    YPROF_RELEASE(&self->reads);
    YPROF_RELEASE(&self->pieces);
    free(self->buffer);
    free(self);
}

/* ---- From candidates to pointers ---- */

/* Keeps those that lie in a piece and near a block, and returns how many. */
static size_t place_candidates(scanner *self)
{
    const piece *in = self->next_piece, *last = &YPROF_LAST(&self->pieces);
    size_t kept = 0;
    for (size_t i = 0; i < self->candidate_count; i++) {
        const candidate each = self->candidates[i];
        const uint32_t end = each.position + WORD;
        while (in->end < end && in < last)
            in++;
        if (each.position < in->start || in->end < end)
            continue;
        const uint32_t *bucket = block_index_bucket(&self->target->index, each.address);
        if (!bucket)
            continue;
        __builtin_prefetch(bucket);
        self->pointers[kept] = (found_pointer){in->origin + each.position, in->source};
        self->candidates[kept++] = (candidate){each.address, bucket, each.position,
                                               each.doubtful || end > in->requested_end};
    }
    self->next_piece = in;
    self->candidate_count = 0;
    return kept;
}

static void resolve_candidates(scanner *self)
{
    const block_index *index = &self->target->index;
    const size_t count = place_candidates(self);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&index->blocks[self->candidates[i].bucket[0]]);
        __builtin_prefetch(&index->blocks[self->candidates[i].bucket[1]]);
    }
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const candidate *each = &self->candidates[i];
        const uint32_t block = block_index_search(index, each->bucket, each->address);
        if (block == NO_BLOCK)
            continue;
        const uint64_t depth = each->address - index->blocks[block].address;
        if (depth && each->position % WORD && each->address < HIGH_ADDRESSES)
            continue;
        const bool is_far =
            depth >= YPROF_MIN(index->blocks[block].block.bytes ?: 1, DOUBTFUL_DEPTH);
        self->pointers[found++] = (found_pointer){self->pointers[i].at, self->pointers[i].source,
                                                  block, each->doubtful || is_far};
    }
    if (found)
        self->found(self->context, self->pointers, found);
}

/* ---- From bytes to candidates ---- */

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A bit for each byte of a group that has none of these bits. */
static inline uint64_t bytes_without(const uint8_t *group, uint8_t bits)
{
    uint64_t found = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned i = 0; i < GROUP; i += sizeof(__m128i)) {
        const __m128i some =
            _mm_and_si128(_mm_loadu_si128((const __m128i *)(group + i)), _mm_set1_epi8((char)bits));
        found |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128())) << i;
    }
#else
    for (unsigned i = 0; i < GROUP; i++)
        found |= (uint64_t) !(group[i] & bits) << i;
#endif
    return found;
}

/* A bit for each byte of a group that lies in this range. */
static inline uint64_t bytes_between(const uint8_t *group, uint8_t least, uint8_t most)
{
    uint64_t found = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned i = 0; i < GROUP; i += sizeof(__m128i)) {
        const __m128i above =
            _mm_sub_epi8(_mm_loadu_si128((const __m128i *)(group + i)), _mm_set1_epi8((char)least));
        const __m128i excess = _mm_subs_epu8(above, _mm_set1_epi8((char)(most - least)));
        found |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) << i;
    }
#else
    for (unsigned i = 0; i < GROUP; i++)
        found |= (uint64_t)(least <= group[i] && group[i] <= most) << i;
#endif
    return found;
}

/* The positions where an unaligned address may start, told by its zero bytes and its top one. A
 * low one must be the start of a block, and so a multiple of 8. */
static inline uint64_t unaligned_positions(const block_index *index, const uint8_t *group,
                                           uint64_t zeros, uint64_t next_zeros)
{
#define ZERO_AT(byte) (zeros >> (byte) | next_zeros << (GROUP - (byte)))
    const uint64_t short_enough = ZERO_AT(6) & ZERO_AT(7) & ~ALIGNED_POSITIONS;
    uint64_t found =
        short_enough & ~ZERO_AT(5) & ~(ZERO_AT(1) & ZERO_AT(2) & ZERO_AT(3) & ZERO_AT(4));
    if (found)
        found &= bytes_between(group + HIGH_BITS / 8, index->least_top, index->most_top);
    if (!index->low_starts_end)
        return found;
    uint64_t low = short_enough & ZERO_AT(5) & ~(ZERO_AT(2) & ZERO_AT(3) & ZERO_AT(4));
    if (index->low_starts_end <= UINT32_MAX)
        low &= ZERO_AT(4);
    for (low &= bytes_without(group, WORD - 1); low; low &= low - 1)
        found |= low & -low &
                 -(uint64_t)block_index_may_start_low(index, word_at(group + __builtin_ctzll(low)));
    return found;
#undef ZERO_AT
}

static inline uint64_t aligned_positions(const scanned_process *target, const uint8_t *group)
{
    const block_index *index = &target->index;
    uint64_t found = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < GROUP; i += WORD) {
        const uint64_t word = word_at(group + i);
        const uint64_t zone = (word & index->address_mask) >> ZONE_BITS;
        found |= ((index->filter[zone / 64 % FILTER_WORDS] >> zone % 64 & 1) |
                  looks_mangled(word, target->pointer_guard))
                 << i;
    }
    return found;
}

static inline void add_candidate(scanner *self, uint32_t position, uint64_t address, bool doubtful)
{
    self->candidates[self->candidate_count] = (candidate){address, NULL, position, doubtful};
    self->candidate_count += block_index_may_have(&self->target->index, address);
}

static void search_buffer(scanner *self)
{
    const scanned_process *target = self->target;
    memset(self->buffer + self->filled, 0, (size_t)2 * GROUP);
    self->next_piece = self->pieces.items;
    uint64_t next_zeros = bytes_without(self->buffer, UINT8_MAX);
    for (uint32_t start = 0; start < self->filled; start += GROUP) {
        const uint8_t *group = self->buffer + start;
        const uint64_t zeros = next_zeros;
        next_zeros = bytes_without(group + GROUP, UINT8_MAX);
        uint64_t positions = unaligned_positions(&target->index, group, zeros, next_zeros);
        if (~zeros)
            positions |= aligned_positions(target, group);
        for (; positions; positions &= positions - 1) {
            const uint32_t position = start + (uint32_t)__builtin_ctzll(positions);
            const uint64_t word = word_at(self->buffer + position);
            const uint64_t address = word & target->index.address_mask;
            add_candidate(self, position, address, address != word || position % WORD);
            if (__builtin_expect(looks_mangled(word, target->pointer_guard), false))
                add_candidate(self, position, demangled(word, target->pointer_guard), true);
        }
        if (self->candidate_count >= BATCH)
            resolve_candidates(self);
    }
    resolve_candidates(self);
}

/* ---- Reading ---- */

/* The kernel refuses some shared memory, such as a driver's. Private memory it gives. */
static void note_unreadable(scanner *self)
{
    const stopped_process *process = self->target->process;
    uint8_t *to = self->buffer;
    YPROF_EACH (range, &self->reads) {
        for (uint64_t start = range->start, end = 0; start < range->end; start = end) {
            const process_mapping *mapping = process_mapping_at(process, start);
            end = mapping ? YPROF_MIN(mapping->end, range->end) : range->end;
            if (!process_read(process, start, to, end - start) && mapping && !mapping->shared)
                self->target->unreadable = true;
            to += end - start;
        }
    }
}

void scanner_finish(scanner *self)
{
    if (self->filled && !self->target->unreadable) {
        if (!process_read_ranges(self->target->process, self->reads.items, self->reads.count,
                                 self->buffer))
            note_unreadable(self);
        search_buffer(self);
    }
    self->reads.count = self->pieces.count = self->filled = 0;
}

/* Adds as much of a range of written pages as fits, and returns where that ends. A gap is shorter
 * than a page, so reading it touches no other page. */
static uint64_t add_piece(scanner *self, uint32_t source, memory_range range,
                          uint64_t requested_end)
{
    if (self->filled > BUFFER_BYTES - 2 * MAX_GAP)
        scanner_finish(self);
    const uint64_t first_word = range.start / WORD * WORD;
    if (!self->reads.count || first_word - YPROF_LAST(&self->reads).end > MAX_GAP)
        YPROF_PUSH(&self->reads, {first_word, first_word});
    memory_range *read = &YPROF_LAST(&self->reads);
    const uint64_t origin = read->end - self->filled;
    const uint64_t end = YPROF_MIN(range.end, origin + BUFFER_BYTES);
    read->end = (end + WORD - 1) / WORD * WORD;
    self->filled = (uint32_t)(read->end - origin);
    requested_end = YPROF_MIN(YPROF_MAX(requested_end, range.start), end);
    YPROF_PUSH(&self->pieces, {origin, source, (uint32_t)(range.start - origin),
                               (uint32_t)(requested_end - origin), (uint32_t)(end - origin)});
    return end;
}

void scanner_begin(scanner *self, found_fn *found, void *context)
{
    self->found = found;
    self->context = context;
}

void scanner_add(scanner *self, uint32_t source, memory_range range, uint64_t requested_end)
{
    const memory_ranges *written = &self->target->written;
    if (self->next_written >= written->count ||
        !range_has(written->items[self->next_written], range.start))
        self->next_written = ranges_from(written, range.start);
    for (size_t i = self->next_written; i < written->count && written->items[i].start < range.end;
         i++) {
        memory_range part = {YPROF_MAX(range.start, written->items[i].start),
                             YPROF_MIN(range.end, written->items[i].end)};
        /* Pieces of one range overlap, since an unaligned pointer may lie across their border. */
        while (part.start + WORD <= part.end)
            part.start = add_piece(self, source, part, requested_end) - (WORD - 1);
    }
}
