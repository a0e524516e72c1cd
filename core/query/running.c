/* The function that ran in a stack, which is what a sample of CPU time counts for. */
#include "query/node.h"

/* What the standard library's headers inline is part of the function that uses it. */
static uint32_t depth_of_running(yprof_names *names, uint32_t location_id)
{
    static const char *const library_sources[] = {"/usr/include/*", "/usr/lib/*", "/rustc/*",
                                                  "*/include/c++/*", NULL};
    size_t count = 0;
    const symbol *frames = names_symbols(names, location_id, &count);
    uint32_t depth = 0;
    while (depth + 1 < count &&
           name_matches_any(library_sources, names_text(names, frames[depth].file)))
        depth++;
    return depth;
}

static site describe_running(yprof_names *names, uint32_t location_id)
{
    site found = describe_frame(names, location_id, depth_of_running(names, location_id));
    const char *module = names_text(names, names->locations.items[location_id].module);
    /* Every sampled address of code with no symbol would be a function of its own. */
    if (*module && is_address_name(names_text(names, found.function), module)) {
        char *name = yprof_format("%s (no symbols)", basename(module));
        found.name = names_intern(names, name);
        free(name);
    }
    return found;
}

const site *stack_running(dataset *self, uint32_t stack)
{
    if (!stack)
        return &self->sites.all.items[0];
    const uint32_t location_id = self->names->nodes.items[stack].location;
    if (location_id >= self->sites.running.count)
        YPROF_RESIZE(&self->sites.running, self->names->locations.count);
    site *found = &self->sites.running.items[location_id];
    if (!found->known)
        *found = describe_running(self->names, location_id);
    return found;
}
