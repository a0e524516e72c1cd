#include "query/dataset.h"

dataset *dataset_new(trace *source, void (*closed)(void *context), void *context)
{
    dataset *self = YPROF_NEW(dataset, 1);
    *self = (dataset){.references = 1,
                      .source = source,
                      .names = source ? source->names : names_new(),
                      .closed = closed,
                      .context = context};
    return self;
}

dataset *dataset_retain(dataset *self)
{
    self->references++;
    return self;
}

static void forget_sites(dataset *self)
{
    YPROF_RELEASE(&self->sites);
    free(self->stack_sites);
    self->stack_sites = NULL;
    self->stack_site_count = 0;
}

void dataset_release(dataset *self)
{
    if (!self || --self->references > 0)
        return;
    forget_sites(self);
    frame_origins_release(&self->origins);
    interval_index_release(&self->frames);
    interval_index_release(&self->spans);
    if (self->source)
        trace_close(self->source);
    else
        names_free(self->names);
    if (self->closed)
        self->closed(self->context);
    free(self);
}

trace *dataset_trace(const dataset *self)
{
    return self->source;
}

void dataset_set_source_hint(dataset *self, source_hint_fn *hint)
{
    self->source_hint = hint;
}

void dataset_add_wrapper(dataset *self, const char *pattern)
{
    names_add_wrapper(self->names, pattern);
    forget_sites(self);
}

void sites_prepare(dataset *self)
{
    if (self->stack_site_count < self->names->nodes.count) {
        free(self->stack_sites);
        self->stack_site_count = self->names->nodes.capacity;
        self->stack_sites = YPROF_NEW(uint32_t, self->stack_site_count);
    }
    YPROF_RESIZE(&self->sites, 2 * self->names->locations.count + 1);
    if (!self->sites.items[0].known)
        self->sites.items[0] = (site){.function = names_intern(self->names, "(no stack)"),
                                      .file = YPROF_NIL,
                                      .line = YPROF_NIL,
                                      .module = YPROF_NIL,
                                      .known = true};
}

static yprof_cell nil_if_zero(uint32_t value)
{
    return value ? value : YPROF_NIL;
}

site describe_frame(yprof_names *names, uint32_t location_id, uint32_t depth)
{
    size_t count = 0;
    const symbol frame = names_symbols(names, location_id, &count)[depth];
    const char *module = basename(names_text(names, names->locations.items[location_id].module));
    return (site){.function = frame.function,
                  .file = nil_if_zero(frame.file),
                  .line = nil_if_zero(frame.line),
                  .module = nil_if_zero(names_intern(names, module)),
                  .depth = depth,
                  .known = true,
                  .wrapper = names_is_wrapper(names, frame.function)};
}

static site describe_site(yprof_names *names, uint32_t location_id, bool of_wait)
{
    size_t count = 0;
    const symbol *symbols = names_symbols(names, location_id, &count);
    for (uint32_t depth = 0;; depth++) {
        const bool wrapper = names_is_wrapper(names, symbols[depth].function) ||
                             (of_wait && names_passes_wait_on(names, location_id, depth));
        if (!wrapper || depth + 1 == count) {
            site found = describe_frame(names, location_id, depth);
            found.wrapper = wrapper;
            return found;
        }
    }
}

static uint32_t site_index(const dataset *self, uint32_t stack, bool of_wait)
{
    return 2 * self->names->nodes.items[stack].location + 1 + of_wait;
}

static bool is_wait(dataset *self, uint32_t stack)
{
    return stack && names_is_wait(self->names, self->names->nodes.items[stack].location);
}

uint32_t stack_at_site(dataset *self, uint32_t stack)
{
    const bool of_wait = is_wait(self, stack);
    for (uint32_t at = stack; at; at = self->names->nodes.items[at].parent) {
        const yprof_node node = self->names->nodes.items[at];
        site *found = &self->sites.items[site_index(self, at, of_wait)];
        if (!found->known)
            *found = describe_site(self->names, node.location, of_wait);
        if (!found->wrapper || (!node.parent && !of_wait))
            return at;
    }
    return stack; /* a wait without a frame of the program's is known by its call */
}

uint32_t sites_find(dataset *self, uint32_t stack)
{
    if (stack)
        self->stack_sites[stack] =
            site_index(self, stack_at_site(self, stack), is_wait(self, stack));
    return self->stack_sites[stack];
}
