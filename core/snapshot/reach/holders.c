#include "snapshot/reach/holders.h"

#include <inttypes.h>

/* For pointers without a symbol: how far apart the fields of one container lie, and how many that
 * follow each other closely make an array. */
enum { MAX_FIELD_GAP = 48, MAX_ELEMENT_GAP = 256, MIN_ARRAY_POINTERS = 64 };

uint32_t holders_add(holders *self, holder added)
{
    if (!self->all.count)
        YPROF_PUSH(&self->all, {HOLDER_SHARED});
    if (self->all.count == 1 << HOLDER_BITS)
        return (1 << HOLDER_BITS) - 1;
    added.group = (uint32_t)self->all.count;
    YPROF_PUSH(&self->all, added);
    return added.group;
}

uint32_t holders_keyed(holders *self, uint64_t key, holder added)
{
    uint64_t *known = yprof_map_slot(&self->known, key);
    if (!*known)
        *known = holders_add(self, added);
    return (uint32_t)*known;
}

void holders_release(holders *self)
{
    YPROF_RELEASE(&self->all);
    yprof_map_release(&self->known);
}

uint32_t holders_group(holders *self, uint32_t number)
{
    holder *all = self->all.items;
    while (all[number].group != number)
        number = all[number].group = all[all[number].group].group;
    return number;
}

/* Both stand for their groups. The one at the lower address goes on. */
static void merge(holders *self, uint32_t a, uint32_t b)
{
    holder *low = &self->all.items[YPROF_MIN(a, b)], *high = &self->all.items[YPROF_MAX(a, b)];
    low->range.end = YPROF_MAX(low->range.end, high->range.end);
    high->group = low->group;
}

static bool is_unnamed(const holder *self)
{
    return self->module && !self->symbol;
}

static bool lies_near(const holder *self, const loaded_module *module, uint64_t address,
                      uint64_t gap)
{
    return is_unnamed(self) && self->module == module && address <= self->range.end + gap;
}

bool holders_join(holders *self, uint32_t a, uint32_t b)
{
    a = holders_group(self, a);
    b = holders_group(self, b);
    const holder *low = &self->all.items[YPROF_MIN(a, b)];
    const holder *high = &self->all.items[YPROF_MAX(a, b)];
    if (a != b &&
        !(is_unnamed(high) && lies_near(low, high->module, high->range.start, MAX_FIELD_GAP)))
        return false;
    merge(self, a, b);
    return true;
}

static uint32_t unnamed_at(holders *self, const loaded_module *module, uint64_t address)
{
    const memory_range pointer = {address, address + sizeof address};
    if (!self->run_start || !lies_near(&YPROF_LAST(&self->all), module, address, MAX_ELEMENT_GAP))
        return self->run_start =
                   holders_add(self, (holder){HOLDER_GLOBAL, .range = pointer, module});
    const uint32_t last = (uint32_t)self->all.count - 1;
    if (last - self->run_start >= MIN_ARRAY_POINTERS) {
        self->all.items[last].range.end = pointer.end;
        return holders_group(self, last);
    }
    const uint32_t added = holders_add(self, (holder){HOLDER_GLOBAL, .range = pointer, module});
    if (added - self->run_start == MIN_ARRAY_POINTERS)
        for (uint32_t each = self->run_start; each < added; each++)
            merge(self, holders_group(self, each), holders_group(self, added));
    return added;
}

uint32_t holders_global_at(holders *self, const loaded_module *module, uint64_t address)
{
    const variable *found = module_variable_at(module->data, address - module->bias);
    if (!found)
        return unnamed_at(self, module, address);
    const memory_range range = {found->start + module->bias, found->end + module->bias};
    return holders_keyed(self, range.start,
                         (holder){HOLDER_GLOBAL, .range = range, module, found->name});
}

/* ---- Names ---- */

static char *joined(const char *start, text_buffer *rest)
{
    char *text = yprof_format("%s%.*s", start, (int)rest->count, rest->count ? rest->items : "");
    YPROF_RELEASE(rest);
    return text;
}

/* The resolver may not have come to the location yet. */
static char *mappings_name(uint32_t location_id, yprof_names *names)
{
    const location where = names->locations.items[location_id];
    text_buffer function = {0};
    if (where.symbol_count ||
        !module_function_name(names_text(names, where.module), where.address, &function)) {
        size_t count = 0;
        const symbol *frames = names_symbols(names, location_id, &count);
        text_append(&function, names_text(names, frames[count - 1].function));
    }
    return joined("mappings by ", &function);
}

char *holder_name(const holder *self, const stopped_process *process, yprof_names *names)
{
    if (self->symbol) {
        text_buffer name = {0};
        demangle(self->symbol, &name);
        return joined("", &name);
    }
    if (self->module)
        return yprof_format("%s+0x%" PRIx64, basename(self->module->path),
                            self->range.start - self->module->bias);
    if (self->thread) {
        const char *part = self->kind == HOLDER_TLS ? "TLS" : "stack";
        return self->thread->tid == process->pid
                   ? yprof_format("%s of main", part)
                   : yprof_format("%s of thread %.16s", part, self->thread->name);
    }
    return self->location ? mappings_name(self->location - 1, names) : yprof_copy(self->text);
}
