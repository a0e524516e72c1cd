#include "symbols/address_space.h"

#include "symbols/perf_map_file.h"
#include "symbols/resolver_modules.h"

#include <inttypes.h>

/* Far more than the kernel lets a process map; only damaged notes get here. */
enum { MAX_MAPPINGS = 1 << 16 };

typedef struct mapping {
    uint64_t start, end, bias;
    module *code;
    bool needs_exports; /* the module had no file when it was mapped here */
    YPROF_ARRAY(uint64_t) frames;
} mapping;

struct mapped_code {
    resolver *resolver;
    int64_t pid;
    uint64_t since;                /* as for perf_map_file_open */
    YPROF_ARRAY(mapping) mappings; /* by address; none overlap */
};

void address_space_open(address_space *space, resolver *symbols, int64_t pid)
{
    *space = (address_space){.code = YPROF_NEW(struct mapped_code, 1)};
    space->code->resolver = symbols;
    space->code->pid = pid;
    space->code->since = perf_map_now();
}

void address_space_ran_before(address_space *space)
{
    space->code->since = 0;
}

static generated_code *open_generated(address_space *space, generated_code *parent)
{
    const struct mapped_code *code = space->code;
    if (!space->generated)
        space->generated =
            generated_code_open(resolver_names(code->resolver), code->pid, code->since, parent);
    return space->generated;
}

void address_space_inherit(address_space *space, const address_space *parent)
{
    if (parent->generated)
        open_generated(space, parent->generated);
}

static void unmap(address_space *space, mapping *old)
{
    YPROF_EACH (frame, &old->frames)
        yprof_map_remove(&space->locations, *frame);
    YPROF_RELEASE(&old->frames);
    module_release(space->code->resolver, old->code);
}

void address_space_close(address_space *space)
{
    if (!space->code)
        return;
    generated_code_close(space->generated);
    space->generated = NULL;
    yprof_map_release(&space->locations);
    YPROF_EACH (old, &space->code->mappings)
        unmap(space, old);
    YPROF_RELEASE(&space->code->mappings);
    free(space->code);
    space->code = NULL;
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct mapped_code *code, uint64_t address)
{
    size_t low = 0;
    for (size_t high = code->mappings.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (code->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static mapping *mapping_at(const struct mapped_code *code, uint64_t address)
{
    const size_t at = first_after(code, address);
    const bool holds = at < code->mappings.count && code->mappings.items[at].start <= address;
    return holds ? &code->mappings.items[at] : NULL;
}

static void replace_overlapped(address_space *space, mapping added)
{
    __auto_type all = &space->code->mappings;
    const size_t first = first_after(space->code, added.start);
    size_t end = first;
    while (end < all->count && all->items[end].start < added.end)
        unmap(space, &all->items[end++]);
    const size_t later = all->count - end;
    YPROF_RESERVE(all, first + 1 + later);
    memmove(&all->items[first + 1], &all->items[end], later * sizeof added);
    all->items[first] = added;
    all->count = first + 1 + later;
}

/* The path may by now name another file or none. While the process lives, /proc has the program
 * itself, the process's own view of the folders and, for root, every mapped file. */
static void find_file(const struct mapped_code *space, module *code, const module_note *note,
                      const char *path)
{
    char *paths[] = {
        yprof_copy(path),
        yprof_format("/proc/%" PRId64 "/root/%s", space->pid, path),
        note->identity.is_program ? yprof_format("/proc/%" PRId64 "/exe", space->pid)
                                  : yprof_format("/proc/%" PRId64 "/map_files/%" PRIx64 "-%" PRIx64,
                                                 space->pid, note->start, note->first_segment_end),
    };
    for (size_t i = 0; i < YPROF_COUNT(paths); i++) {
        module_offer_file(space->resolver, code, paths[i]);
        free(paths[i]);
    }
}

static bool handle_module(address_space *space, const char *bytes, size_t size)
{
    module_note note;
    if (size <= sizeof note || bytes[size - 1] != '\0')
        return false;
    memcpy(&note, bytes, sizeof note);
    if (note.start >= note.end || note.identity.build_id_size > BUILD_ID_MAX ||
        space->code->mappings.count == MAX_MAPPINGS)
        return false;
    const char *path = bytes + sizeof note;
    module *code = module_acquire(space->code->resolver, &note.identity, path);
    const mapping *old = mapping_at(space->code, note.start);
    if (old && old->code == code && old->bias == note.bias && old->end == note.end) {
        module_release(space->code->resolver, code);
        return true;
    }
    const bool needs_exports = module_lacks_file(code);
    if (needs_exports)
        find_file(space->code, code, &note, path);
    replace_overlapped(space, (mapping){note.start, note.end, note.bias, code, needs_exports});
    return true;
}

static bool handle_exports(const address_space *space, const char *bytes, size_t size)
{
    exports_note note;
    if (size <= sizeof note || bytes[size - 1] != '\0')
        return false;
    memcpy(&note, bytes, sizeof note);
    const mapping *holder = mapping_at(space->code, note.start);
    if (holder && holder->needs_exports)
        module_offer_exports(space->code->resolver, holder->code, bytes + sizeof note,
                             size - sizeof note);
    return true;
}

static bool handle_call(address_space *space, const void *bytes, size_t size)
{
    call_note note;
    if (size != sizeof note)
        return false;
    memcpy(&note, bytes, sizeof note);
    const mapping *holder = mapping_at(space->code, note.frame - 1);
    if (!holder)
        return true;
    const mapping *called = note.callee ? mapping_at(space->code, note.callee) : NULL;
    note.frame -= holder->bias;
    note.function -= note.function ? holder->bias : 0;
    note.callee = called ? note.callee - called->bias : 0;
    module_add_call(space->code->resolver, holder->code, &note, called ? called->code : NULL);
    space->has_call_notes = true;
    return true;
}

uint32_t address_space_add_child(address_space *space, uint32_t stack, uint32_t inner)
{
    return resolver_child(space->code->resolver, stack, inner);
}

uint32_t address_space_add_callees(address_space *space, uint32_t stack)
{
    return resolver_finish(space->code->resolver, stack);
}

uint32_t address_space_refinish(address_space *space, uint32_t stack)
{
    return resolver_refinish(space->code->resolver, stack);
}

bool address_space_note(address_space *space, const void *note, size_t size)
{
    uint64_t kind = 0;
    if (size >= sizeof kind)
        memcpy(&kind, note, sizeof kind);
    if (kind == NOTE_MODULE)
        return handle_module(space, note, size);
    if (kind == NOTE_CALL)
        return handle_call(space, note, size);
    if (kind == NOTE_GENERATED) {
        generated_code_exiting(open_generated(space, NULL));
        return true;
    }
    return kind == NOTE_EXPORTS && handle_exports(space, note, size);
}

uint32_t address_space_add(address_space *space, uint64_t frame)
{
    static const char *const pseudo_names[PSEUDO_FRAMES_END] = {
        "[unknown]",
        [FRAME_TRUNCATED] = "[truncated]",
        [FRAME_SIGNAL] = "[signal]",
    };
    if (frame & FRAME_GENERATED)
        return generated_code_location(open_generated(space, NULL), (frame & ~FRAME_GENERATED) - 1);
    resolver *symbols = space->code->resolver;
    uint32_t location_id = 0;
    if (frame < PSEUDO_FRAMES_END) {
        location_id = resolver_pseudo_location(symbols, pseudo_names[frame]);
    } else {
        mapping *holder = mapping_at(space->code, frame - 1);
        if (!holder)
            return resolver_pseudo_location(symbols, pseudo_names[0]);
        location_id = module_location(symbols, holder->code, frame - 1 - holder->bias);
        YPROF_PUSH(&holder->frames, frame);
    }
    *yprof_map_slot(&space->locations, frame) = (uint64_t)location_id + 1;
    return location_id;
}
