#include "symbols/jumps.h"

#include "symbols/machine_code.h"

#include <Zydis/Zydis.h>

enum { MAX_VISITS = 256, MAX_CODE = 1 << 30, SHORT_JUMP_REACH = 130 };
enum { OPCODE_JUMP = 0xe9, OPCODE_INDIRECT = 0xff, JUMP_VIA_RIP = 0x25, OPCODE_LEA = 0x8d };

typedef YPROF_ARRAY(uint64_t) function_list;

void jumps_release(jump_index *self)
{
    YPROF_RELEASE(&self->targets);
    yprof_map_release(&self->decoded);
    free(self->starts);
    free(self->taken);
    YPROF_RELEASE(&self->sources);
    yprof_map_release(&self->first_source);
    *self = (jump_index){0};
}

/* For [endbr64] [bnd] jmp *slot(%rip), as in a linkage table; else 0. */
static uint64_t slot_of_jump(const code_file *code, uint64_t address)
{
    const uint8_t *bytes = code_file_bytes(code, address, 4);
    address += bytes && memcmp(bytes, ENDBR64, 4) == 0 ? 4 : 0;
    bytes = code_file_bytes(code, address, 1);
    address += bytes && *bytes == 0xf2;
    bytes = code_file_bytes(code, address, 6);
    return bytes && bytes[0] == OPCODE_INDIRECT && bytes[1] == JUMP_VIA_RIP
               ? follow_distance(bytes + 2, address + 2)
               : 0;
}

static bool jumps_to_allocator(code_file *code, uint64_t address)
{
    return code_file_is_allocator_slot(code, slot_of_jump(code, address));
}

static bool is_listed(const uint64_t *list, size_t count, uint64_t function)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == function)
            return true;
    return false;
}

/* A jump to a function's own part is no call. `next` is what follows the chain. */
static jump_chain without_parts(code_file *code, jump_chain chain, uint64_t next)
{
    const uint32_t count = chain.count;
    chain.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t reached = i + 1 < count ? chain.functions[i + 1] : next;
        if (reached <= ELSEWHERE || !code_file_is_part_of(code, reached, chain.functions[i]))
            chain.functions[chain.count++] = chain.functions[i];
    }
    return chain;
}

/* ---- Forward, by decoding one function ---- */

static uint64_t function_reached(code_file *code, uint64_t target)
{
    if (slot_of_jump(code, target))
        return jumps_to_allocator(code, target) ? ANY_ALLOCATOR : ELSEWHERE;
    return unwind_table_function(&code->functions, target) == target ? target : 0;
}

static void decode_function(jump_index *self, code_file *code, uint64_t start)
{
    const uint64_t size = unwind_table_size(&code->functions, start);
    const uint8_t *bytes = code_file_bytes(code, start, size);
    const size_t first = self->targets.count;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction is;
    for (uint64_t at = 0;
         bytes &&
         ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at, size - at, &is));
         at += is.length) {
        if (is.meta.category != ZYDIS_CATEGORY_UNCOND_BR &&
            is.meta.category != ZYDIS_CATEGORY_COND_BR)
            continue;
        const uint64_t target = at + is.length + is.raw.imm[0].value.u;
        uint64_t reached = 0;
        if (!is.raw.imm[0].is_relative)
            reached = jumps_to_allocator(code, start + at) ? ANY_ALLOCATOR : ELSEWHERE;
        else if (target >= size)
            reached = function_reached(code, start + target);
        bool is_new = reached != 0;
        for (size_t i = first; is_new && i < self->targets.count; i++)
            is_new = self->targets.items[i] != reached;
        if (is_new)
            YPROF_PUSH(&self->targets, reached);
    }
    YPROF_PUSH(&self->targets, 0);
}

/* An index into `targets`. */
static size_t targets_of(jump_index *self, code_file *code, uint64_t function)
{
    uint64_t *known = yprof_map_slot(&self->decoded, function);
    if (!*known) {
        *known = self->targets.count + 1;
        decode_function(self, code, function);
    }
    return *known - 1;
}

typedef struct path_search {
    jump_index *index;
    code_file *code;
    uint64_t goal;
    jump_chain path, shared; /* the latter is how all paths found so far begin */
    size_t found, visits;
} path_search;

static void add_path(path_search *search)
{
    if (search->found++ == 0) {
        search->shared = search->path;
        return;
    }
    uint32_t same = 0;
    while (same < YPROF_MIN(search->shared.count, search->path.count) &&
           search->shared.functions[same] == search->path.functions[same])
        same++;
    search->shared.unknown_after |= same < YPROF_MAX(search->shared.count, search->path.count);
    search->shared.count = same;
}

static void search_from(path_search *search, uint64_t function)
{
    jump_chain *path = &search->path;
    if (function == search->goal || (function == ANY_ALLOCATOR && search->goal == ELSEWHERE))
        add_path(search);
    if (function == search->goal || function <= ELSEWHERE || path->count == MAX_CHAIN ||
        is_listed(path->functions, path->count, function) || search->visits++ > MAX_VISITS)
        return;
    path->functions[path->count++] = function;
    for (size_t at = targets_of(search->index, search->code, function);
         search->index->targets.items[at]; at++)
        search_from(search, search->index->targets.items[at]);
    path->count--;
}

jump_chain jumps_from(jump_index *self, code_file *code, uint64_t callee, uint64_t goal)
{
    path_search search = {self, code, goal, .shared = {{callee}, 1}};
    search_from(&search, callee);
    return without_parts(code, search.shared, search.shared.unknown_after ? 0 : goal);
}

/* ---- Backward, by scanning all bytes. What only looks like an instruction hardly ever leads to
 * the very start of a function, and a jump counts only once its function has been decoded. ---- */

static bool has_bit(const jump_index *self, const uint8_t *bits, uint64_t address)
{
    const uint64_t at = address - self->low;
    return at < self->size && bits[at / 8] >> at % 8 & 1;
}

static void set_bit(const jump_index *self, uint8_t *bits, uint64_t address)
{
    const uint64_t at = address - self->low;
    if (at < self->size)
        bits[at / 8] |= (uint8_t)(1U << at % 8);
}

/* `bytes` are a match and the five after it. */
typedef void match_fn(jump_index *self, code_file *code, const uint8_t *bytes, uint64_t address);

static void scan_code(jump_index *self, code_file *code, int byte, match_fn *match)
{
    enum { FOLLOWING = 5 };
    YPROF_EACH (segment, &code->segments) {
        if (!(segment->p_flags & PF_X) || segment->p_filesz <= FOLLOWING)
            continue;
        const uint8_t *first = code->bytes + segment->p_offset;
        const uint8_t *end = first + segment->p_filesz - FOLLOWING;
        for (const uint8_t *at = first; (at = memchr(at, byte, (size_t)(end - at))); at++)
            match(self, code, at, segment->p_vaddr + (uint64_t)(at - first));
    }
}

static void add_source(jump_index *self, uint64_t target, uint64_t address)
{
    uint64_t *first = yprof_map_slot(&self->first_source, target);
    YPROF_PUSH(&self->sources, {address, *first});
    *first = self->sources.count;
}

static void match_jump(jump_index *self, code_file *code, const uint8_t *bytes, uint64_t address)
{
    const uint64_t target = follow_distance(bytes + 1, address + 1);
    /* Entries of linkage tables are aligned. */
    if (target % 8 == 0 && jumps_to_allocator(code, target))
        add_source(self, ANY_ALLOCATOR, address);
    else if (has_bit(self, self->starts, target))
        add_source(self, target, address);
}

static void match_slot(jump_index *self, code_file *code, const uint8_t *bytes, uint64_t address)
{
    const uint64_t slot = follow_distance(bytes + 1, address + 1);
    if (slot % 8 == 0 && code_file_is_allocator_slot(code, slot))
        add_source(self, ANY_ALLOCATOR, address);
}

static void find_starts(jump_index *self, const code_file *code)
{
    const unwind_table *table = &code->functions;
    self->low = unwind_table_start(table, 0);
    self->size = table->count ? unwind_table_start(table, table->count - 1) + 1 - self->low : 0;
    self->size = self->size <= MAX_CODE && table->count <= table->file_size ? self->size : 0;
    self->starts = YPROF_NEW(uint8_t, self->size / 8 + 1);
    for (size_t i = 0; self->size && i < table->count; i++)
        set_bit(self, self->starts, unwind_table_start(table, i));
}

static void find_sources(jump_index *self, code_file *code)
{
    self->has_sources = true;
    scan_code(self, code, OPCODE_JUMP, match_jump);
    scan_code(self, code, JUMP_VIA_RIP, match_slot);
}

static void take(jump_index *self, uint64_t address)
{
    if (has_bit(self, self->starts, address))
        set_bit(self, self->taken, address);
}

static void match_lea(jump_index *self, code_file *code, const uint8_t *bytes, uint64_t address)
{
    (void)code;
    enum { MODE_AND_BASE = 0xc7, FROM_RIP = 5 };
    if ((bytes[1] & MODE_AND_BASE) == FROM_RIP)
        take(self, follow_distance(bytes + 2, address + 2));
}

/* Data, relocations and exported symbols hold addresses as aligned words. Code that is not
 * position independent holds them anywhere, in four bytes. */
static void find_taken(jump_index *self, code_file *code)
{
    self->taken = YPROF_NEW(uint8_t, self->size / 8 + 1);
    scan_code(self, code, OPCODE_LEA, match_lea);
    GElf_Ehdr header;
    const bool is_fixed = gelf_getehdr(code->file.elf, &header) && header.e_type == ET_EXEC;
    YPROF_EACH (segment, &code->segments) {
        const bool anywhere = is_fixed && segment->p_flags & PF_X;
        /* Only the first segment mixes code with the loader's tables. */
        if (!is_fixed && segment->p_flags & PF_X && segment->p_offset)
            continue;
        const uint64_t mask = anywhere ? UINT32_MAX : UINT64_MAX;
        for (uint64_t at = -segment->p_vaddr % 8; at + 8 <= segment->p_filesz;
             at += anywhere ? 1 : 8) {
            uint64_t word = 0;
            memcpy(&word, code->bytes + segment->p_offset + at, sizeof word);
            take(self, word & mask);
        }
    }
}

static bool is_taken(jump_index *self, code_file *code, uint64_t function)
{
    if (!self->taken)
        find_taken(self, code);
    return has_bit(self, self->taken, function);
}

static bool jumps_to(jump_index *self, code_file *code, uint64_t function, uint64_t goal)
{
    for (size_t at = targets_of(self, code, function); self->targets.items[at]; at++)
        if (self->targets.items[at] == goal)
            return true;
    return false;
}

/* The functions that may jump to the goal: those around a source, and its neighbours. */
static function_list candidates_for(jump_index *self, const code_file *code, uint64_t goal)
{
    function_list all = {0};
    for (size_t next = yprof_map_get(&self->first_source, goal); next;
         next = self->sources.items[next - 1].next)
        YPROF_PUSH(&all,
                   unwind_table_function(&code->functions, self->sources.items[next - 1].address));
    if (goal == ANY_ALLOCATOR)
        return all;
    YPROF_PUSH(&all, unwind_table_function(&code->functions, goal - SHORT_JUMP_REACH));
    for (uint64_t near = goal - SHORT_JUMP_REACH; near != goal + SHORT_JUMP_REACH; near++)
        if (has_bit(self, self->starts, near))
            YPROF_PUSH(&all, near);
    return all;
}

/* How many functions, up to two, jump to the goal and can be reached from a pointer. */
static int count_ways_in(path_search *search, uint64_t goal, int depth, uint64_t *way)
{
    function_list candidates = candidates_for(search->index, search->code, goal);
    int count = 0;
    for (size_t i = 0; i < candidates.count && count < 2; i++) {
        const uint64_t each = candidates.items[i];
        if (!each || each == goal || (count && each == *way) || slot_of_jump(search->code, each) ||
            !jumps_to(search->index, search->code, each, goal))
            continue;
        if ((is_taken(search->index, search->code, each) &&
             (search->goal != ANY_ALLOCATOR || !code_file_is_wrapper(search->code, each))) ||
            (depth < MAX_CHAIN && (depth == 0 || search->visits++ < MAX_VISITS) &&
             count_ways_in(search, each, depth + 1, &(uint64_t){0}))) {
            *way = each;
            count++;
        }
    }
    YPROF_RELEASE(&candidates);
    return count;
}

jump_chain jumps_through_pointer(jump_index *self, code_file *code, uint64_t goal)
{
    if (!self->starts)
        find_starts(self, code);
    jump_chain chain = {0};
    if (goal != ANY_ALLOCATOR && is_taken(self, code, goal))
        return chain;
    if (!self->has_sources)
        find_sources(self, code);
    path_search search = {self, code, goal};
    uint64_t way = 0;
    int ways = count_ways_in(&search, goal, 0, &way);
    if (goal == ANY_ALLOCATOR)
        return (jump_chain){.unknown_before = ways > 0};
    if (ways == 0)
        return chain;
    while (ways == 1 && chain.count < MAX_CHAIN) {
        memmove(chain.functions + 1, chain.functions, chain.count++ * sizeof way);
        chain.functions[0] = way;
        if (is_taken(self, code, way))
            return without_parts(code, chain, goal);
        ways = count_ways_in(&search, chain.functions[0], 0, &way);
    }
    chain.unknown_before = true;
    return without_parts(code, chain, goal);
}
