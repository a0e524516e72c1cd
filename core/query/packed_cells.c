#include "query/packed_cells.h"

#include <endian.h>

#include "trace/vectors.h"

/* One word holds a code of this many bits wherever in a byte it starts. */
enum { MAX_SHARED_BITS = 56 };

/* A cell is `min + (code << shift)`, or nil if its code is `nil_code`. */
typedef struct packed_run {
    uint8_t *codes; /* with a spare word at the end */
    uint64_t mask, nil_code;
    yprof_cell min, max;
    uint8_t bits, shift;
} packed_run;

WIDE_VECTORS static packed_run measure(const yprof_cell *cells, size_t count)
{
    yprof_cell min = INT64_MAX;
    yprof_cell max = YPROF_NIL;
    uint64_t nils = 0;
    for (size_t i = 0; i < count; i++) {
        min = YPROF_MIN(min, cells[i] == YPROF_NIL ? INT64_MAX : cells[i]);
        max = YPROF_MAX(max, cells[i]);
        nils += cells[i] == YPROF_NIL;
    }
    uint64_t used = 0;
    for (size_t i = 0; i < count; i++)
        used |= cells[i] == YPROF_NIL ? 0 : (uint64_t)cells[i] - (uint64_t)min;
    const unsigned shift = used ? (unsigned)__builtin_ctzll(used) : 0;
    const uint64_t nil_code = nils == count ? 0 : (((uint64_t)max - (uint64_t)min) >> shift) + 1;
    const uint64_t top = nil_code - (nils == 0);
    unsigned bits = top ? 64 - (unsigned)__builtin_clzll(top) : 0;
    bits = bits > MAX_SHARED_BITS ? 64 : bits;
    return (packed_run){NULL,          bits == 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1,
                        nil_code,      min,
                        max,           (uint8_t)bits,
                        (uint8_t)shift};
}

static void add_run(packed_cells *self, const yprof_cell *cells, size_t count)
{
    packed_run run = measure(cells, count);
    const size_t size = count * run.bits / 8 + sizeof(uint64_t);
    uint8_t *out = run.codes = yprof_zeroed(size, 1);
    uint64_t word = 0;
    for (size_t i = 0, used = 0; run.bits > 0 && i < count; i++) {
        const uint64_t code = ((uint64_t)cells[i] - (uint64_t)run.min) >> run.shift;
        word |= (cells[i] == YPROF_NIL ? run.nil_code : code) << used;
        used += run.bits;
        const uint64_t stored = htole64(word);
        memcpy(out, &stored, sizeof stored);
        out += used / 8;
        word = used == 64 ? 0 : word >> (used & ~(size_t)7);
        used %= 8;
    }
    self->bytes += size;
    YPROF_PUSH(&self->runs, run);
}

void packed_add(packed_cells *self, const yprof_cell *cells, size_t count)
{
    self->count += count;
    if (self->waiting.count == 0 && count == CHUNK_ROWS) {
        add_run(self, cells, count);
        return;
    }
    for (size_t taken = 0; count > 0; cells += taken, count -= taken) {
        taken = YPROF_MIN(count, CHUNK_ROWS - self->waiting.count);
        YPROF_EXTEND(&self->waiting, cells, taken);
        if (self->waiting.count == CHUNK_ROWS) {
            add_run(self, self->waiting.items, CHUNK_ROWS);
            self->waiting.count = 0;
        }
    }
}

void packed_finish(packed_cells *self)
{
    if (self->waiting.count > 0)
        add_run(self, self->waiting.items, self->waiting.count);
    YPROF_RELEASE(&self->waiting);
    self->range = (cell_range){INT64_MAX, YPROF_NIL};
    YPROF_EACH (run, &self->runs)
        range_widen(&self->range, run->min, run->max);
}

void packed_read(const packed_cells *self, const uint32_t *rows, size_t first, size_t count,
                 yprof_cell *cells)
{
    const packed_run *runs = self->runs.items;
    for (size_t i = 0; i < count; i++) {
        const size_t row = rows ? rows[first + i] : first + i;
        const packed_run *run = &runs[row / CHUNK_ROWS];
        const size_t bit = row % CHUNK_ROWS * run->bits;
        uint64_t word = 0;
        memcpy(&word, run->codes + bit / 8, sizeof word);
        const uint64_t code = le64toh(word) >> bit % 8 & run->mask;
        const yprof_cell cell = (yprof_cell)((uint64_t)run->min + (code << run->shift));
        cells[i] = code == run->nil_code ? YPROF_NIL : cell;
    }
}

void packed_release(packed_cells *self)
{
    YPROF_EACH (run, &self->runs)
        free(run->codes);
    YPROF_RELEASE(&self->runs);
    YPROF_RELEASE(&self->waiting);
    *self = (packed_cells){0};
}
