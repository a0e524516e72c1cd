/* Finds a program's own wrappers by how its heaps use them. A wrapper has several callers, who
 * choose the size, and it allocates in one place. The less its name says, the more it must show. */
#include "query/node.h"
#include "trace/wrappers.h"

enum {
    MAX_CHUNKS = 128, /* that are read of a heap without totals */
    MAX_CHAIN = 8,    /* wrappers around one another */
    TELLING_LOCATIONS = 4,
    MAX_MALLOC_PLACES = 3,
    /* Without a name: */
    FEW = 3,
    MANY = 8,
    MAX_CALL_OFFSET = 256, /* bytes from the function's start */
    MIN_INSIDE_PERCENT = 90,
};

/* ---- Reading ---- */

static void read_totals(const stored_table *totals, yprof_cell *cells, heap_stacks *into)
{
    yprof_cell *counts = cells;
    yprof_cell *bytes = counts + CHUNK_ROWS;
    yprof_cell *stacks = bytes + CHUNK_ROWS;
    yprof_error error;
    for (size_t chunk = 0; chunk < chunk_count(totals->rows); chunk++) {
        if (!table_read(totals, chunk, COLUMN(totals_row, count), counts, &error) ||
            !table_read(totals, chunk, COLUMN(totals_row, bytes), bytes, &error) ||
            !table_read(totals, chunk, COLUMN(totals_row, key), stacks, &error))
            return;
        for (size_t i = 0; i < chunk_rows(totals->rows, chunk); i++)
            if (stacks[i] > 0 && counts[i] > 0)
                YPROF_PUSH(into, {(uint32_t)stacks[i], counts[i], bytes[i]});
    }
}

static void read_blocks(const stored_heap *heap, yprof_cell *cells, heap_stacks *into)
{
    yprof_cell *weights = cells;
    yprof_cell *bytes = weights + CHUNK_ROWS;
    yprof_cell *stacks = bytes + CHUNK_ROWS;
    yprof_map indices = {0}; /* by stack, + 1 */
    yprof_error error;
    const size_t chunks = chunk_count(heap->rows);
    for (size_t chunk = 0; chunk < chunks; chunk += (chunks + MAX_CHUNKS - 1) / MAX_CHUNKS) {
        if (!heap_read(heap, chunk, HEAP_WEIGHT, weights, &error) ||
            !heap_read(heap, chunk, HEAP_BYTES, bytes, &error) ||
            !heap_read(heap, chunk, HEAP_STACK, stacks, &error))
            break;
        for (size_t i = 0; i < chunk_rows(heap->rows, chunk); i++) {
            if (stacks[i] <= 0 || weights[i] <= 0)
                continue;
            uint64_t *index = yprof_map_slot(&indices, (uint64_t)stacks[i]);
            if (!*index || !into->items) {
                YPROF_PUSH(into, {(uint32_t)stacks[i]});
                *index = into->count;
            }
            heap_stack *sum = &into->items[*index - 1];
            if (__builtin_add_overflow(sum->count, weights[i], &sum->count))
                sum->count = INT64_MAX;
            sum->bytes =
                (int64_t)((uint64_t)sum->bytes + (uint64_t)bytes[i] * (uint64_t)weights[i]);
        }
    }
    yprof_map_release(&indices);
}

/* Damage is left for the queries that read those chunks to report. */
heap_stacks read_heap_stacks(const trace *source)
{
    heap_stacks found = {0};
    yprof_cell *cells = new_cells(3 * (size_t)CHUNK_ROWS);
    YPROF_EACH (heap, &source->heaps) {
        if (heap->info.flags & YPROF_HEAP_COLLECTED)
            continue;
        const stored_table *totals = heap->totals[TOTALS_BY_STACK][TOTALS_ALL];
        if (totals)
            read_totals(totals, cells, &found);
        else
            read_blocks(heap, cells, &found);
    }
    free(cells);
    return found;
}

/* ---- Frames ---- */

typedef struct frame_at {
    uint32_t stack; /* 0 past the outermost */
    uint32_t depth;
} frame_at;

static uint32_t location_at(const yprof_names *names, frame_at at)
{
    return names->nodes.items[at.stack].location;
}

static uint32_t module_at(const yprof_names *names, frame_at at)
{
    return names->locations.items[location_at(names, at)].module;
}

static uint32_t function_at(yprof_names *names, frame_at at)
{
    size_t count = 0;
    return names_unmarked(names,
                          names_symbols(names, location_at(names, at), &count)[at.depth].function);
}

static const function_verdict *verdict_at(yprof_names *names, frame_at at)
{
    return names_verdict(names, function_at(names, at));
}

static bool is_unnamed(yprof_names *names, frame_at at)
{
    return is_address_name(names_text(names, function_at(names, at)),
                           names_text(names, module_at(names, at)));
}

static frame_at caller_of(yprof_names *names, frame_at at)
{
    size_t count = 0;
    names_symbols(names, location_at(names, at), &count);
    return at.depth + 1 < count ? (frame_at){at.stack, at.depth + 1}
                                : (frame_at){names->nodes.items[at.stack].parent};
}

/* ---- Evidence ---- */

/* Counts up to MANY. */
typedef struct distinct {
    uint64_t values[MANY];
    size_t count;
} distinct;

static void distinct_add(distinct *self, uint64_t value)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->values[i] == value)
            return;
    if (self->count < MANY)
        self->values[self->count++] = value;
}

typedef struct candidate {
    uint32_t function;
    bool unnamed;
    bool inferred; /* as a wrapper without a name, from its callers and sizes */
    uint8_t level; /* the fewest such wrappers between it and the allocator */
    uint64_t start;
    distinct callers, calls, sizes;
    size_t stacks, inside_stacks;

    /* Its calls that lead to any allocation, however far away. */
    distinct places;
    uint64_t max_offset;
} candidate;

/* A stack, as far as its frames are known to be wrappers. */
typedef struct walk {
    frame_at at;
    uint64_t mean_size;
    uint8_t level;
    bool counted; /* as evidence of the function at `at` */
} walk;

enum { UNSEEN, NO_CANDIDATE, FIRST_CANDIDATE };

typedef struct inference {
    yprof_names *names;
    YPROF_ARRAY(walk) walks;
    YPROF_ARRAY(candidate) candidates;
    YPROF_ARRAY(uint32_t) by_function; /* from FIRST_CANDIDATE on */
    string_ids used_locations;
} inference;

static bool is_like_wrapper(const function_verdict *verdict)
{
    return verdict->name != NAME_PLAIN;
}

static candidate *find_candidate(const inference *self, uint32_t function)
{
    const uint32_t index =
        function < self->by_function.count ? self->by_function.items[function] : UNSEEN;
    return index >= FIRST_CANDIDATE ? &self->candidates.items[index - FIRST_CANDIDATE] : NULL;
}

/* NULL if the function is surely a site. The system's libraries keep their own caches, which are
 * told from leaks by their sites. */
static candidate *candidate_at(inference *self, frame_at at)
{
    yprof_names *names = self->names;
    const uint32_t function = function_at(names, at);
    if (function >= self->by_function.count)
        YPROF_RESIZE(&self->by_function, (size_t)function + 1);
    uint32_t *index = &self->by_function.items[function];
    if (*index == UNSEEN) {
        const bool unnamed = is_unnamed(names, at);
        const function_verdict *verdict = names_verdict(names, function);
        *index = NO_CANDIDATE;
        if ((unnamed || is_like_wrapper(verdict)) && verdict->use == USE_UNKNOWN &&
            !is_system_module(names_text(names, module_at(names, at)))) {
            const char *start = unnamed ? strrchr(names_text(names, function), '+') + 1 : "0";
            *index = FIRST_CANDIDATE + (uint32_t)self->candidates.count;
            YPROF_PUSH(&self->candidates,
                       {function, unnamed, .level = UINT8_MAX, .start = strtoull(start, NULL, 16)});
        }
    }
    return find_candidate(self, function);
}

/* Whether code without a name is the inside of a known wrapper. A library of containers may have
 * been left by a tail call, so that the wrapper's own frame is missing. */
static bool is_inside_wrapper(yprof_names *names, frame_at at)
{
    static const char *const container_libraries[] = {"libglib-2.0.so*", "libQt*Core.so*", NULL};
    const uint32_t module = module_at(names, at);
    for (int i = 0; i < FEW + 1; i++) {
        at = caller_of(names, at);
        if (!at.stack)
            return false;
        if (module_at(names, at) != module)
            return name_matches_any(container_libraries, basename(names_text(names, module))) &&
                   !is_system_module(names_text(names, module_at(names, at)));
        if (!is_unnamed(names, at))
            return verdict_at(names, at)->name == NAME_KNOWN;
    }
    return false;
}

static void add_evidence(yprof_names *names, candidate *to, const walk *from)
{
    frame_at caller = caller_of(names, from->at);
    /* One wrapper may be used only through another. */
    for (int i = 0; i < MAX_CHAIN && caller.stack && is_like_wrapper(verdict_at(names, caller));
         i++)
        caller = caller_of(names, caller);
    if (caller.stack) {
        distinct_add(&to->callers, function_at(names, caller));
        distinct_add(&to->calls, location_at(names, caller));
    }
    distinct_add(&to->sizes, from->mean_size);
    to->level = YPROF_MIN(to->level, from->level);
    to->stacks++;
    to->inside_stacks += to->unnamed && is_inside_wrapper(names, from->at);
}

/* Returns whether the stack has come to a function that may yet prove to be a wrapper. */
static bool advance(inference *self, walk *each)
{
    while (each->at.stack && wraps_by_default(verdict_at(self->names, each->at))) {
        const candidate *passed = find_candidate(self, function_at(self->names, each->at));
        each->level = (uint8_t)YPROF_MIN(each->level + (passed && passed->inferred), MAX_CHAIN);
        each->at = caller_of(self->names, each->at);
        each->counted = false;
    }
    candidate *next = each->at.stack ? candidate_at(self, each->at) : NULL;
    if (next && !each->counted)
        add_evidence(self->names, next, each);
    each->counted = true;
    return next;
}

static string_ids find_used_locations(const yprof_names *names, const heap_stacks *stacks)
{
    string_ids found = {0};
    bool *used = YPROF_NEW(bool, names->nodes.count);
    bool *listed = YPROF_NEW(bool, names->locations.count);
    YPROF_EACH (each, stacks)
        used[each->stack] = true;
    for (size_t stack = names->nodes.count; stack-- > 1;) {
        const yprof_node node = names->nodes.items[stack];
        used[node.parent] |= used[stack];
        if (used[stack] && !listed[node.location])
            YPROF_PUSH(&found, node.location);
        listed[node.location] |= used[stack];
    }
    free(used);
    free(listed);
    return found;
}

/* By line, since an inlined function has a location for each caller. */
static void count_places(inference *self)
{
    YPROF_EACH (id, &self->used_locations) {
        size_t count = 0;
        const symbol *frames = names_symbols(self->names, *id, &count);
        const uint64_t address = self->names->locations.items[*id].address;
        for (const symbol *frame = frames; frame < frames + count; frame++) {
            candidate *found = find_candidate(self, names_unmarked(self->names, frame->function));
            if (!found)
                continue;
            distinct_add(&found->places, frame->line ? frame->line : address);
            found->max_offset = YPROF_MAX(found->max_offset, address - found->start);
        }
    }
}

/* ---- Verdicts ---- */

static bool is_thin_by_name(const candidate *self, name_kind kind)
{
    const bool sized_by_caller =
        self->places.count == 1 && self->calls.count > 1 && self->sizes.count > 1;
    if (kind == NAME_LIKE_ALLOC)
        return sized_by_caller && self->callers.count > 1;
    return sized_by_caller || (self->callers.count > 1 && self->places.count <= MAX_MALLOC_PLACES);
}

static bool is_thin_without_name(const candidate *self)
{
    if (self->max_offset > MAX_CALL_OFFSET || self->places.count > 2 || self->level > 1)
        return false;
    const size_t needed = self->places.count == 1 && self->level == 0 ? FEW : MANY;
    return self->callers.count >= needed && self->sizes.count >= needed;
}

/* Returns whether it found a new wrapper. */
static bool judge(inference *self)
{
    bool found = false;
    YPROF_EACH (each, &self->candidates) {
        function_verdict *verdict = names_verdict(self->names, each->function);
        if (verdict->use == USE_THIN)
            continue;
        const bool inside = each->inside_stacks * 100 >= each->stacks * MIN_INSIDE_PERCENT;
        each->inferred = each->unnamed && !inside && is_thin_without_name(each);
        const bool thin =
            each->unnamed ? inside || each->inferred : is_thin_by_name(each, verdict->name);
        verdict->use = thin ? USE_THIN : USE_WORKS;
        found |= thin;
    }
    return found;
}

/* ---- Choosing the stacks to walk ---- */

typedef enum location_kind { NOT_LOOKED_AT, ALL_WRAPPERS, HAS_SITE, HAS_CANDIDATE } location_kind;

static location_kind kind_of_location(inference *self, uint32_t stack)
{
    for (frame_at at = {stack}; at.stack == stack; at = caller_of(self->names, at))
        if (!wraps_by_default(verdict_at(self->names, at)))
            return candidate_at(self, at) ? HAS_CANDIDATE : HAS_SITE;
    return ALL_WRAPPERS;
}

static uint64_t hash_inner_locations(const yprof_names *names, uint32_t stack)
{
    uint64_t hash = 0;
    for (int i = 0; i < TELLING_LOCATIONS && stack; i++, stack = names->nodes.items[stack].parent)
        hash = (hash + names->nodes.items[stack].location + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

/* There may be millions of stacks. Of those that differ only far from the candidate, a few will do.
 */
static void start_walks(inference *self, const heap_stacks *stacks)
{
    const yprof_node *nodes = self->names->nodes.items;
    uint8_t *kinds = YPROF_NEW(uint8_t, self->names->locations.count);
    yprof_map taken = {0};
    YPROF_EACH (each, stacks) {
        location_kind kind = ALL_WRAPPERS;
        uint32_t stack = each->stack;
        for (; stack; stack = nodes[stack].parent) {
            uint8_t *known = &kinds[nodes[stack].location];
            *known = *known ?: kind_of_location(self, stack);
            kind = *known;
            if (kind != ALL_WRAPPERS)
                break;
        }
        if (kind != HAS_CANDIDATE ||
            ++*yprof_map_slot(&taken, hash_inner_locations(self->names, stack)) > MANY)
            continue;
        walk first = {{stack}, (uint64_t)(each->bytes / each->count)};
        if (advance(self, &first))
            YPROF_PUSH(&self->walks, first);
    }
    yprof_map_release(&taken);
    free(kinds);
}

void find_thin_wrappers(yprof_names *names, const heap_stacks *stacks)
{
    inference self = {names};
    start_walks(&self, stacks);
    if (self.walks.count > 0)
        self.used_locations = find_used_locations(names, stacks);
    for (int round = 0; round < MAX_CHAIN && self.walks.count > 0; round++) {
        count_places(&self);
        if (!judge(&self))
            break;
        size_t kept = 0;
        YPROF_EACH (each, &self.walks)
            if (advance(&self, each))
                self.walks.items[kept++] = *each;
        self.walks.count = kept;
    }
    YPROF_RELEASE(&self.walks);
    YPROF_RELEASE(&self.candidates);
    YPROF_RELEASE(&self.by_function);
    YPROF_RELEASE(&self.used_locations);
}
