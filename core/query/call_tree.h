/* A call tree of functions, grown from its heaviest branch until it has enough nodes. The whole
 * tree, which may have millions, is never built. */
#ifndef CORE_QUERY_CALL_TREE_H
#define CORE_QUERY_CALL_TREE_H

#include "query/stack_weights.h"

typedef struct tree_shape {
    bool inverted;
    bool running; /* an inverted tree grows from the functions that ran, and not from the sites */
    bool by_line; /* each line of a function is a branch */
    size_t max_rows;
    size_t extra_roots; /* this many roots come first, however light, and take none of the rows */
} tree_shape;

/* One frame on the way of a stack, which gives it its weight. */
typedef struct tree_frame {
    uint32_t stack;
    uint32_t depth; /* among the frames of the stack's last location */
    uint32_t origin;
} tree_frame;

typedef struct branch {
    uint32_t parent;
    uint32_t function;
    uint32_t first_child, child_count, hidden_children;
    uint32_t rank; /* from 1, in the order in which they were shown; 0 if it is hidden */
    weight total;
    tree_frame heaviest; /* gives the file and line */
    int64_t heaviest_weight;
    YPROF_ARRAY(tree_frame) frames;
} branch;

/* Where a stack ends: twice a branch's rank, plus one if it goes on in a hidden branch. */
typedef uint16_t tree_place;

typedef struct call_tree {
    dataset *data;
    tree_shape shape;
    tree_place *places; /* by stack; may be NULL. The caller's, and zeroed */

    YPROF_ARRAY(branch) branches; /* the first is the root; each comes after its parent */
    uint32_t shown;

    stack_weights *weights;
    YPROF_ARRAY(uint32_t) candidates; /* a binary heap of branches that could be shown */
    YPROF_ARRAY(uint32_t) by_key;     /* the latest branch of each name, or of each line */
    yprof_interner lines;
    YPROF_ARRAY(uint32_t) line_keys; /* by symbol: an id of `lines`, + 1 */
} call_tree;

enum {
    TREE_PARENT,
    TREE_FUNCTION,
    TREE_FILE,
    TREE_LINE,
    TREE_MODULE,
    TREE_VALUE,
    TREE_SELF,
    TREE_OLD
};

/* Set the first three fields before. A tree from the top sums the weights up. */
bool call_tree_grow(call_tree *self, stack_weights *weights, yprof_error *error);
/* Sets a row's function, file, line and module. */
void call_tree_describe(const call_tree *self, const branch *shown, yprof_cell *row);
/* Those of the rows of a tree. */
void call_tree_columns(yprof_unit unit, yprof_column columns[TREE_OLD + 1]);
void call_tree_release(call_tree *self);

#endif
