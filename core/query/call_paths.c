/* Builds the stack tree again, with texts in place of locations. Its nodes are the call paths. */
#include "query/call_paths.h"

typedef struct path_tree {
    yprof_names *names;
    yprof_interner texts;       /* a location's module and frames */
    uint32_t *text_by_location; /* + 1 */
    YPROF_ARRAY(yprof_node) paths;
    YPROF_ARRAY(uint32_t) first_stacks; /* by path */
    child_index children;
} path_tree;

static uint32_t intern_text(path_tree *self, uint32_t location_id)
{
    size_t count = 0;
    const symbol *frames = names_symbols(self->names, location_id, &count);
    YPROF_ARRAY(symbol) key = {0};
    YPROF_EXTEND(&key, frames, count);
    YPROF_PUSH(&key, {.file = self->names->locations.items[location_id].module});
    const uint32_t text = yprof_intern(&self->texts, key.items, key.count * sizeof *key.items);
    YPROF_RELEASE(&key);
    return text;
}

static inline uint32_t text_of(path_tree *self, uint32_t location_id)
{
    uint32_t *known = &self->text_by_location[location_id];
    if (!*known)
        *known = intern_text(self, location_id) + 1;
    return *known - 1;
}

static uint32_t add_path(path_tree *self, yprof_node path, uint32_t stack)
{
    YPROF_PUSH(&self->paths, path);
    YPROF_PUSH(&self->first_stacks, stack);
    child_index_update(&self->children, self->paths.items, self->paths.count);
    return (uint32_t)self->paths.count - 1;
}

void call_paths_update(call_paths *self, yprof_names *names)
{
    const uint32_t count = (uint32_t)names->nodes.count;
    if (self->count == count)
        return;
    YPROF_RESIZE(self, count);
    uint32_t *by_stack = self->items;
    path_tree tree = {names, .text_by_location = YPROF_NEW(uint32_t, names->locations.count)};
    add_path(&tree, (yprof_node){0}, 0);
    for (uint32_t stack = 1; stack < count; stack++) {
        const yprof_node node = names->nodes.items[stack];
        const yprof_node path = {by_stack[node.parent], text_of(&tree, node.location)};
        by_stack[stack] = child_index_find(&tree.children, tree.paths.items, path)
                              ?: add_path(&tree, path, stack);
    }
    for (uint32_t stack = 1; stack < count; stack++)
        by_stack[stack] = tree.first_stacks.items[by_stack[stack]];

    yprof_interner_release(&tree.texts);
    free(tree.text_by_location);
    YPROF_RELEASE(&tree.paths);
    YPROF_RELEASE(&tree.first_stacks);
    child_index_release(&tree.children);
}
