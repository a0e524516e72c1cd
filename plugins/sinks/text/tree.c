/* A flame graph, as an indented tree. */
#include "figures.h"
#include <yprof/support/outline.h>

#include "sections.h"
#include "shorten.h"

/* Trees leave out what is smaller than this share of the whole. */
#define MIN_SHARE 0.02

/* Node 0 is the root; the others are the rows. Siblings are linked, largest first. */
typedef struct tree_node {
    yprof_frame frame;
    yprof_cell value;
    size_t parent, first_child, next;
    size_t depth;
    bool shown;
} tree_node;

typedef struct small_branches {
    yprof_cell count, value;
} small_branches;

typedef YPROF_ARRAY(tree_node) tree;

static void read_tree(tree *self, yprof_rows *rows)
{
    YPROF_RESIZE(self, 1);
    while (yprof_rows_next(rows)) {
        const uint64_t parent = (uint64_t)yprof_rows_cell(rows, "parent");
        const yprof_cell line = yprof_rows_cell(rows, "line");
        const yprof_cell value = yprof_rows_cell(rows, "value");
        tree_node added = {.frame = {.function = yprof_rows_text(rows, "function"),
                                     .file = yprof_rows_text(rows, "file"),
                                     .module = yprof_rows_text(rows, "module"),
                                     .line = line > 0 ? (uint32_t)line : 0},
                           .value = YPROF_MAX(value, 0),
                           .parent = parent < self->count ? parent : 0};
        added.depth = self->items[added.parent].depth + 1;
        self->items[0].value += added.parent ? 0 : added.value;
        YPROF_PUSH(self, added);
    }
}

/* Links the nodes to show, and adds up the branches of those that are too small. */
static small_branches link_nodes(tree *self, size_t depth, bool from_sites)
{
    tree_node *all = self->items;
    small_branches small = {0};
    all[0].shown = true;
    for (size_t at = 1; at < self->count; at++) {
        tree_node *parent = &all[all[at].parent];
        if (!parent->shown || all[at].depth > depth ||
            (from_sites && all[at].parent && yprof_is_main(&parent->frame)))
            continue;
        if ((double)all[at].value <= MIN_SHARE * (double)all[0].value) {
            small.count += all[at].value > 0;
            small.value += all[at].value;
            continue;
        }
        all[at].shown = true;
        size_t *link = &parent->first_child;
        while (*link && all[*link].value >= all[at].value)
            link = &all[*link].next;
        all[at].next = *link;
        *link = at;
    }
    return small;
}

static size_t next_node(const tree_node *all, size_t at)
{
    if (all[at].first_child)
        return all[at].first_child;
    while (at && !all[at].next)
        at = all[at].parent;
    return all[at].next;
}

void print_tree(page *self, yprof_rows *rows, bool from_sites)
{
    const yprof_unit unit = unit_of(rows, "value");
    tree nodes = {0};
    read_tree(&nodes, rows);
    const small_branches small = link_nodes(&nodes, self->depth, from_sites);
    const tree_node *all = nodes.items;
    for (size_t at = next_node(all, 0); at; at = next_node(all, at)) {
        const double share = (double)all[at].value / (double)all[0].value;
        page_put_right(self, PLAIN, yprof_label_int(all[at].value, unit).text, INDENT + LABEL);
        page_put_right(self, DIM, yprof_label_float(share, YPROF_UNIT_RATIO).text, LABEL - GAP);
        const int indent = (int)all[at].depth * INDENT;
        page_move(self, self->column + YPROF_MIN(indent, self->width / 3));
        put_frame(self, &all[at].frame);
        page_end_line(self);
    }
    if (small.count) {
        page_move(self, INDENT);
        page_put(self, DIM, "Not shown: ");
        page_put(self, DIM, yprof_label_int(small.count, YPROF_UNIT_COUNT).text);
        page_put(self, DIM, small.count == 1 ? " small branch, " : " small branches, ");
        page_put(self, DIM, yprof_label_int(small.value, unit).text);
        page_end_line(self);
    }
    if (all[0].value == 0)
        print_none(self);
    YPROF_RELEASE(&nodes);
}
