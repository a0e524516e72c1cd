/* What each stack weighs, in arrays by stack id. For millions of stacks that takes a fraction of
 * the memory of a grouping. */
#ifndef CORE_QUERY_STACK_WEIGHTS_H
#define CORE_QUERY_STACK_WEIGHTS_H

#include "query/node.h"

/* NO_COLUMN for `value` weighs by count, and for `old` means that nothing is compared. */
typedef struct weight_columns {
    size_t stack, value, old;
} weight_columns;

typedef struct weight {
    int64_t value, old;
} weight;

/* A zeroed one is empty. */
typedef struct stack_weights {
    size_t count;
    int64_t *values, *olds;               /* `olds` may be NULL */
    uint32_t *first_callee, *next_callee; /* after stack_weights_sum: those with any weight */
} stack_weights;

/* Fails unless the rows have stacks, and the column whole numbers. */
bool weight_columns_find(const yprof_query *input, size_t column, weight_columns *found,
                         yprof_error *error);
yprof_unit weight_unit(const yprof_query *input, size_t column);

bool stack_weights_read(stack_weights *self, const yprof_query *input, weight_columns columns,
                        yprof_error *error);
/* Makes room for every stack so far. */
void stack_weights_grow(stack_weights *self, const yprof_names *names, bool compares);
/* Moves each stack's value to its call path. */
bool stack_weights_join_paths(stack_weights *self, dataset *data, yprof_error *error);
/* Adds each stack's weight to its callers. */
void stack_weights_sum(stack_weights *self, const yprof_names *names);
void stack_weights_release(stack_weights *self);

static inline weight weight_of(const stack_weights *self, uint32_t stack)
{
    return (weight){self->values[stack], self->olds ? self->olds[stack] : 0};
}

static inline int64_t weight_magnitude(weight is)
{
    return YPROF_MAX(llabs(is.value), llabs(is.old));
}

static inline void weight_add(weight *sum, weight added)
{
    sum->value += added.value;
    sum->old += added.old;
}

/* The empty stack keeps only its own weight. */
static inline void stack_weights_pass_on(stack_weights *self, uint32_t stack, uint32_t parent)
{
    if (parent)
        self->values[parent] += self->values[stack];
    if (parent && self->olds)
        self->olds[parent] += self->olds[stack];
}

static inline int64_t or_zero(yprof_cell cell)
{
    return cell == YPROF_NIL ? 0 : cell;
}

#endif
