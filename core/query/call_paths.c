/* One pass down the stack tree. Children that read the same become one, which takes over the
 * children of all. Parents have lower ids than their children, so none has been visited by then. */
#include "query/call_paths.h"

typedef struct path_finder {
    yprof_names *names;
    uint32_t *first_child, *next_sibling; /* by stack */
    yprof_interner texts;                 /* a location's module and frames */
    YPROF_ARRAY(symbol) key;              /* scratch */
    uint32_t *text_by_location;           /* + 1 */
    uint32_t *lowest_by_text;             /* among the children at hand, or 0 */
} path_finder;

static uint32_t intern_text(path_finder *self, uint32_t location_id)
{
    size_t count = 0;
    const symbol *frames = names_symbols(self->names, location_id, &count);
    self->key.count = 0;
    YPROF_EXTEND(&self->key, frames, count);
    YPROF_PUSH(&self->key, {.file = self->names->locations.items[location_id].module});
    return yprof_intern(&self->texts, self->key.items, self->key.count * sizeof(symbol));
}

static uint32_t *lowest_like(path_finder *self, uint32_t stack)
{
    const uint32_t location_id = self->names->nodes.items[stack].location;
    uint32_t *text = &self->text_by_location[location_id];
    if (!*text)
        *text = intern_text(self, location_id) + 1;
    return &self->lowest_by_text[*text - 1];
}

static void adopt(path_finder *self, uint32_t parent, uint32_t child)
{
    self->next_sibling[child] = self->first_child[parent];
    self->first_child[parent] = child;
}

static void join_siblings(path_finder *self, uint32_t first, uint32_t *paths)
{
    for (uint32_t child = first; child; child = self->next_sibling[child]) {
        uint32_t *lowest = lowest_like(self, child);
        *lowest = *lowest ? YPROF_MIN(*lowest, child) : child;
    }
    for (uint32_t child = first; child; child = self->next_sibling[child]) {
        paths[child] = *lowest_like(self, child);
        for (uint32_t moved; paths[child] != child && (moved = self->first_child[child]);) {
            self->first_child[child] = self->next_sibling[moved];
            adopt(self, paths[child], moved);
        }
    }
    for (uint32_t child = first; child; child = self->next_sibling[child])
        *lowest_like(self, child) = 0;
}

void call_paths_update(call_paths *self, yprof_names *names)
{
    const uint32_t count = (uint32_t)names->nodes.count;
    if (self->count == count)
        return;
    YPROF_RESIZE(self, count);
    path_finder finder = {names, YPROF_NEW(uint32_t, count), YPROF_NEW(uint32_t, count),
                          .text_by_location = YPROF_NEW(uint32_t, names->locations.count),
                          .lowest_by_text = YPROF_NEW(uint32_t, names->locations.count)};
    for (uint32_t stack = 1; stack < count; stack++) {
        self->items[stack] = stack;
        adopt(&finder, names->nodes.items[stack].parent, stack);
    }
    for (uint32_t stack = 0; stack < count; stack++)
        if (finder.next_sibling[finder.first_child[stack]])
            join_siblings(&finder, finder.first_child[stack], self->items);
    free(finder.first_child);
    free(finder.next_sibling);
    yprof_interner_release(&finder.texts);
    YPROF_RELEASE(&finder.key);
    free(finder.text_by_location);
    free(finder.lowest_by_text);
}
