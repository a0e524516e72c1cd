#include "query/text_search.h"

#include <fnmatch.h>

text_search text_search_new(yprof_names *names, const char *text, bool in_stacks)
{
    return (text_search){.names = names, .text = yprof_copy(text), .in_stacks = in_stacks};
}

void text_search_release(text_search *self)
{
    free(self->text);
    YPROF_RELEASE(&self->verdicts);
    YPROF_RELEASE(&self->location_verdicts);
}

void text_search_prepare(text_search *self)
{
    const yprof_names *names = self->names;
    YPROF_RESIZE(&self->verdicts,
                 self->in_stacks ? names->nodes.count : names->strings.entries.count);
    YPROF_RESIZE(&self->location_verdicts, self->in_stacks ? names->locations.count : 0);
}

static bool in_string(const text_search *self, uint32_t string)
{
    const char *name = names_text(self->names, string);
    if (!self->glob)
        return strstr(name, self->text) != NULL;
    return fnmatch(self->text, name, 0) == 0 ||
           (*name == '/' && fnmatch(self->text, basename(name), 0) == 0);
}

/* A whole program lies in its folders, so they count only for text that names one with a slash. */
static bool in_path(const text_search *self, uint32_t string)
{
    if (self->glob || strchr(self->text, '/'))
        return in_string(self, string);
    return strstr(basename(names_text(self->names, string)), self->text) != NULL;
}

static bool in_location(text_search *self, uint32_t place)
{
    uint8_t *known = &self->location_verdicts.items[place];
    if (!*known) {
        size_t count = 0;
        const symbol *symbols = names_symbols(self->names, place, &count);
        bool found = in_path(self, self->names->locations.items[place].module);
        for (size_t i = 0; i < count && !found; i++)
            found = in_string(self, symbols[i].function) || in_path(self, symbols[i].file);
        *known = found ? VERDICT_PRESENT : VERDICT_ABSENT;
    }
    return *known == VERDICT_PRESENT;
}

verdict text_search_decide(text_search *self, uint32_t id)
{
    uint8_t *verdicts = self->verdicts.items;
    if (!self->in_stacks)
        return verdicts[id] = in_string(self, id) ? VERDICT_PRESENT : VERDICT_ABSENT;

    const yprof_node *nodes = self->names->nodes.items;
    uint32_t decisive = id;
    verdicts[0] = VERDICT_ABSENT;
    while (!verdicts[decisive] && !in_location(self, nodes[decisive].location))
        decisive = nodes[decisive].parent;
    if (!verdicts[decisive])
        verdicts[decisive] = VERDICT_PRESENT;
    for (uint32_t stack = id; stack != decisive; stack = nodes[stack].parent)
        verdicts[stack] = verdicts[decisive];
    return verdicts[id];
}
