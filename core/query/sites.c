#include <inttypes.h>

#include "query/node.h"
#include "trace/wrappers.h"

/* Each way to search has its own site for a location. */
typedef enum search {
    SEARCH_USUAL,
    SEARCH_WAIT,
    SEARCH_ANY_CODE, /* for a stack without any of the user's own */
    SEARCHES,
} search;

static void copy_uses(yprof_names *to, yprof_names *from)
{
    names_load_uses(from);
    for (size_t function = 0; function < from->verdicts.count; function++) {
        const uint8_t use = from->verdicts.items[function].use;
        const uint32_t same =
            use ? names_find(to, names_text(from, (yprof_cell)function)) : YPROF_NOT_INTERNED;
        if (same != YPROF_NOT_INTERNED)
            names_verdict(to, same)->use = use;
    }
}

static void load_uses(void *context)
{
    dataset *self = context;
    YPROF_RELEASE(&self->sites.allocating);
    self->sites.allocating = read_heap_stacks(self->source);
    YPROF_RELEASE(&self->names->verdicts);
    if (self->sites.model)
        copy_uses(self->names, self->sites.model->names);
    find_thin_wrappers(self->names, &self->sites.allocating);
}

void sites_init(dataset *self)
{
    self->names->load_uses = self->source ? load_uses : NULL;
    self->names->uses_context = self;
}

static void forget_sites(site_cache *cache)
{
    YPROF_RELEASE(&cache->all);
    YPROF_RELEASE(&cache->running);
    free(cache->by_stack);
    namesakes_free(cache->namesakes);
    *cache = (site_cache){.allocating = cache->allocating, .model = cache->model};
}

void sites_release(dataset *self)
{
    forget_sites(&self->sites);
    YPROF_RELEASE(&self->sites.allocating);
    dataset_release(self->sites.model);
}

void sites_add_rule(dataset *self, const char *rule)
{
    names_add_rule(self->names, rule);
    forget_sites(&self->sites);
}

bool sites_match(dataset *self, dataset *model, yprof_error *error)
{
    const dataset *last = model;
    while (last != self && last->sites.model)
        last = last->sites.model;
    if (last == self)
        return yprof_fail(error, "a trace cannot take its sites from itself");
    dataset_retain(model);
    dataset_release(self->sites.model);
    self->sites.model = model;
    names_clear_rules(self->names);
    YPROF_EACH (rule, &model->names->rules.all)
        names_add_rule(self->names, *rule);
    forget_sites(&self->sites);
    sites_init(self);
    return true;
}

/* ---- Finding a site ---- */

static yprof_cell nil_if_zero(uint32_t value)
{
    return value ? value : YPROF_NIL;
}

site describe_frame(yprof_names *names, uint32_t location_id, uint32_t depth)
{
    size_t count = 0;
    const symbol frame = names_symbols(names, location_id, &count)[depth];
    const char *module = basename(names_text(names, names->locations.items[location_id].module));
    return (site){.name = frame.function,
                  .function = frame.function,
                  .file = nil_if_zero(frame.file),
                  .line = nil_if_zero(frame.line),
                  .module = nil_if_zero(names_intern(names, module)),
                  .depth = depth,
                  .known = true};
}

static void name_site(dataset *self, site *found, uint32_t location_id)
{
    const char *qualifier = namesakes_qualifier(self->sites.namesakes, found, location_id);
    char line[24] = "";
    if (self->names->rules.by_line && found->line != YPROF_NIL)
        snprintf(line, sizeof line, ":%" PRId64, found->line);
    if (!*qualifier && !*line)
        return;
    char *name = yprof_format("%s%s%s%s%s", names_text(self->names, found->function), line,
                              *qualifier ? " (" : "", qualifier, *qualifier ? ")" : "");
    found->name = names_intern(self->names, name);
    free(name);
}

static bool is_skipped(yprof_names *names, uint32_t location_id, uint32_t depth, search how)
{
    const frame_role role = names_frame_role(names, location_id, depth);
    return (role != FRAME_SITE && (role != FRAME_FOREIGN || how != SEARCH_ANY_CODE)) ||
           (how == SEARCH_WAIT && names_passes_wait_on(names, location_id, depth));
}

static site describe_site(dataset *self, uint32_t location_id, search how)
{
    size_t count = 0;
    names_symbols(self->names, location_id, &count);
    uint32_t depth = 0;
    while (depth < count && is_skipped(self->names, location_id, depth, how))
        depth++;
    site found = describe_frame(self->names, location_id, YPROF_MIN(depth, (uint32_t)count - 1));
    found.skipped = depth == count;
    found.is_wait = names_is_wait(self->names, location_id);
    if (self->sites.namesakes)
        name_site(self, &found, location_id);
    return found;
}

static uint32_t location_of_site(size_t index)
{
    return (uint32_t)((index - 1) / SEARCHES);
}

/* Where a search ends: a stack, and the index of its site. */
typedef struct search_end {
    uint32_t stack, index;
} search_end;

static search_end site_of_location(dataset *self, uint32_t stack, search how)
{
    const uint32_t location_id = self->names->nodes.items[stack].location;
    const uint32_t index = 1 + location_id * SEARCHES + how;
    if (!self->sites.all.items[index].known)
        self->sites.all.items[index] = describe_site(self, location_id, how);
    return (search_end){stack, index};
}

/* Ends at the outermost frame if all are skipped. */
static search_end search_outward(dataset *self, uint32_t stack, search how)
{
    for (;; stack = self->names->nodes.items[stack].parent) {
        const search_end end = site_of_location(self, stack, how);
        if (!self->sites.all.items[end.index].skipped || !self->names->nodes.items[stack].parent)
            return end;
    }
}

static search_end find_site(dataset *self, uint32_t stack)
{
    if (!stack)
        return (search_end){0};
    const bool is_wait =
        self->sites.all.items[site_of_location(self, stack, SEARCH_USUAL).index].is_wait;
    const search how = is_wait ? SEARCH_WAIT : SEARCH_USUAL;
    const search_end end = search_outward(self, stack, how);
    if (!self->sites.all.items[end.index].skipped)
        return site_of_location(self, (uint32_t)names_skip_runtime(self->names, end.stack), how);
    /* A wait without a frame of the program's is known by its call. */
    return is_wait ? site_of_location(self, stack, SEARCH_WAIT)
                   : search_outward(self, stack, SEARCH_ANY_CODE);
}

uint32_t stack_at_site(dataset *self, uint32_t stack)
{
    return find_site(self, stack).stack;
}

uint32_t sites_find(dataset *self, uint32_t stack)
{
    return self->sites.by_stack[stack] = find_site(self, stack).index;
}

/* ---- Names ---- */

static void add_known_sites(dataset *self, namesakes *found, bool allocates)
{
    for (size_t i = 1; i < self->sites.all.count; i++)
        if (self->sites.all.items[i].known && !self->sites.all.items[i].skipped)
            namesakes_add(found, &self->sites.all.items[i], location_of_site(i), allocates);
}

/* The stacks of tables are not read: nearly all are the leaves of the tree. */
static void find_sites_of_leaves(dataset *self)
{
    const size_t count = self->names->nodes.count;
    bool *has_child = YPROF_NEW(bool, count);
    for (size_t stack = count; stack-- > 1;) {
        has_child[self->names->nodes.items[stack].parent] = true;
        if (!has_child[stack])
            stack_site(self, (uint32_t)stack);
    }
    free(has_child);
}

static void name_sites(dataset *self, const namesakes *model)
{
    namesakes *found = namesakes_new(self->names);
    if (!self->sites.allocating.items && self->source)
        self->sites.allocating = read_heap_stacks(self->source);
    YPROF_EACH (each, &self->sites.allocating) {
        site *its = &self->sites.all.items[sites_find(self, each->stack)];
        if (!its->example.stack || each->bytes > its->example.bytes)
            its->example = *each;
        its->allocations += (uint64_t)each->count;
    }
    YPROF_RELEASE(&self->sites.allocating);
    add_known_sites(self, found, true);
    find_sites_of_leaves(self);
    add_known_sites(self, found, false);
    namesakes_qualify(found, model);
    self->sites.namesakes = found;
    for (size_t i = 1; i < self->sites.all.count; i++)
        if (self->sites.all.items[i].known)
            name_site(self, &self->sites.all.items[i], location_of_site(i));
}

/* NOLINTNEXTLINE(misc-no-recursion): sites_match refuses a cycle */
void sites_prepare(dataset *self)
{
    site_cache *cache = &self->sites;
    names_load_uses(self->names);
    if (cache->stack_count < self->names->nodes.count) {
        free(cache->by_stack);
        cache->stack_count = self->names->nodes.capacity;
        cache->by_stack = YPROF_NEW(uint32_t, cache->stack_count);
    }
    YPROF_RESIZE(&cache->all, SEARCHES * self->names->locations.count + 1);
    if (cache->namesakes)
        return;
    const yprof_cell none = names_intern(self->names, "(no stack)");
    cache->all.items[0] = (site){none, none, YPROF_NIL, YPROF_NIL, YPROF_NIL, .known = true};
    if (cache->model)
        sites_prepare(cache->model);
    name_sites(self, cache->model ? cache->model->sites.namesakes : NULL);
}

void sites_add_names(dataset *self, yprof_map *strings)
{
    sites_prepare(self);
    YPROF_EACH (each, &self->sites.all)
        if (each->name != each->function && yprof_map_get(strings, (uint64_t)each->function))
            *yprof_map_slot(strings, (uint64_t)each->name) = 1;
}

/* ---- What was skipped ---- */

/* The outermost before its site, or 0. Of a runtime, it is the function that would be the site. */
static uint32_t recognised_wrapper(dataset *self, uint32_t stack)
{
    const search_end end = find_site(self, stack);
    if (names_skip_runtime(self->names, stack) != stack)
        return (uint32_t)self->sites.all.items[search_outward(self, stack, SEARCH_USUAL).index]
            .function;
    uint32_t wrapper = 0;
    for (;; stack = self->names->nodes.items[stack].parent) {
        const uint32_t location_id = self->names->nodes.items[stack].location;
        size_t count = 0;
        const symbol *frames = names_symbols(self->names, location_id, &count);
        count = stack == end.stack ? self->sites.all.items[end.index].depth : count;
        for (uint32_t depth = 0; depth < count; depth++)
            if (names_frame_role(self->names, location_id, depth) == FRAME_RECOGNISED)
                wrapper = frames[depth].function;
        if (stack == end.stack)
            return wrapper;
    }
}

static int by_use(const void *left, const void *right, void *uses)
{
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return COMPARE(yprof_map_get(uses, b), yprof_map_get(uses, a)) ?: COMPARE(a, b);
}

string_ids sites_skipped(dataset *self, const yprof_map *site_names)
{
    string_ids wrappers = {0};
    yprof_map uses = {0};
    sites_prepare(self);
    YPROF_EACH (each, &self->sites.all) {
        if (!each->example.stack || !yprof_map_get(site_names, (uint64_t)each->name))
            continue;
        const uint32_t wrapper = recognised_wrapper(self, each->example.stack);
        if (!wrapper)
            continue;
        if (!yprof_map_get(&uses, wrapper))
            YPROF_PUSH(&wrappers, wrapper);
        *yprof_map_slot(&uses, wrapper) += each->allocations;
    }
    if (wrappers.count > 1)
        qsort_r(wrappers.items, wrappers.count, sizeof *wrappers.items, by_use, &uses);
    yprof_map_release(&uses);
    return wrappers;
}
