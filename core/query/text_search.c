#include "query/text_search.h"

#include <fnmatch.h>

text_search text_search_new(yprof_names *names, const char *text, bool in_stacks)
{
    return (text_search){.names = names, .text = yprof_copy(text), .in_stacks = in_stacks};
}

void text_search_release(text_search *self)
{
    free(self->text);
    YPROF_RELEASE(&self->matches);
    YPROF_RELEASE(&self->location_matches);
}

void text_search_prepare(text_search *self)
{
    const yprof_names *names = self->names;
    YPROF_RESIZE(&self->matches,
                 self->in_stacks ? names->nodes.count : names->strings.entries.count);
    YPROF_RESIZE(&self->location_matches, self->in_stacks ? names->locations.count : 0);
}

static bool in_string(const text_search *self, uint32_t string)
{
    const char *name = names_text(self->names, string);
    if (!self->glob)
        return strstr(name, self->text) != NULL;
    return fnmatch(self->text, name, 0) == 0 ||
           (*name == '/' && fnmatch(self->text, basename(name), 0) == 0);
}

/* A folder's name would match a whole program, so folders count only if the text has a slash. */
static bool in_path(const text_search *self, uint32_t string)
{
    if (self->glob || strchr(self->text, '/'))
        return in_string(self, string);
    return strstr(basename(names_text(self->names, string)), self->text) != NULL;
}

static bool in_location(text_search *self, uint32_t location_id)
{
    uint8_t *known = &self->location_matches.items[location_id];
    if (!*known) {
        size_t count = 0;
        const symbol *symbols = names_symbols(self->names, location_id, &count);
        bool found = in_path(self, self->names->locations.items[location_id].module);
        for (size_t i = 0; i < count && !found; i++)
            found = in_string(self, symbols[i].function) || in_path(self, symbols[i].file);
        *known = found ? MATCH_YES : MATCH_NO;
    }
    return *known == MATCH_YES;
}

match_state text_search_decide(text_search *self, uint32_t id)
{
    uint8_t *matches = self->matches.items;
    if (!self->in_stacks)
        return matches[id] = in_string(self, id) ? MATCH_YES : MATCH_NO;

    const yprof_node *nodes = self->names->nodes.items;
    uint32_t decisive = id;
    matches[0] = MATCH_NO;
    while (!matches[decisive] && !in_location(self, nodes[decisive].location))
        decisive = nodes[decisive].parent;
    if (!matches[decisive])
        matches[decisive] = MATCH_YES;
    for (uint32_t stack = id; stack != decisive; stack = nodes[stack].parent)
        matches[stack] = matches[decisive];
    return matches[id];
}
