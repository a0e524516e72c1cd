/* Half-open intervals of time, each in a scope such as a thread, for look-up by a moment. */
#ifndef CORE_QUERY_INTERVALS_H
#define CORE_QUERY_INTERVALS_H

#include <yprof/host.h>
#include <yprof/support/array.h>

typedef struct interval {
    yprof_cell scope;
    int64_t start, end;
    yprof_cell id, name;
} interval;

/* A zeroed one is empty. */
typedef struct intervals {
    YPROF_ARRAY(interval) pieces;
    bool ready; /* the pieces are in order and do not overlap */
} intervals;

/* Columns of a query. A scope of NO_COLUMN is 0, an id or name nil. */
typedef struct interval_columns {
    size_t start, duration, scope, id, name;
} interval_columns;

/* Adds the rows that have a start and a duration: all, or those of one chunk of their table. */
bool intervals_read(intervals *self, const yprof_query *query, interval_columns columns,
                    const size_t *only_chunk, yprof_error *error);
/* By scope, then outer before inner. Of two that coincide, the later id is the inner one. */
int intervals_compare(const void *left, const void *right);
void intervals_sort(intervals *self);
/* Makes them ready. Where they overlap, the one that started last holds, or else the shorter. */
void intervals_flatten(intervals *self);
void intervals_release(intervals *self);

/* The index of the first piece that is in a later scope, or ends after `time`. */
size_t intervals_search(const intervals *self, yprof_cell scope, int64_t time);

/* Nil for an empty or unmeasured interval. */
static inline yprof_cell interval_end(yprof_cell start, yprof_cell duration)
{
    int64_t end = 0;
    if (start == YPROF_NIL || duration <= 0)
        return YPROF_NIL;
    return __builtin_add_overflow(start, duration, &end) ? INT64_MAX : end;
}

static inline bool interval_is_past(const interval *piece, yprof_cell scope, int64_t time)
{
    return piece->scope < scope || (piece->scope == scope && piece->end <= time);
}

/* The piece that holds the moment, or NULL. `hint` starts at 0, and speeds up nearby moments. */
static inline const interval *intervals_find(const intervals *self, yprof_cell scope, int64_t time,
                                             size_t *hint)
{
    const interval *pieces = self->pieces.items;
    const size_t count = self->pieces.count;
    *hint += *hint < count && interval_is_past(&pieces[*hint], scope, time);
    if ((*hint < count && interval_is_past(&pieces[*hint], scope, time)) ||
        (*hint > 0 && !interval_is_past(&pieces[*hint - 1], scope, time)))
        *hint = intervals_search(self, scope, time);
    const bool inside =
        *hint < count && pieces[*hint].scope == scope && pieces[*hint].start <= time;
    return inside ? &pieces[*hint] : NULL;
}

/* The same, where the pieces in the scope nil hold in every scope. */
static inline const interval *intervals_find_shared(const intervals *self, yprof_cell scope,
                                                    int64_t time, size_t *hint)
{
    const interval *own = intervals_find(self, scope, time, hint);
    if (own || self->pieces.count == 0 || self->pieces.items[0].scope != YPROF_NIL)
        return own;
    size_t shared_hint = 0;
    return intervals_find(self, YPROF_NIL, time, &shared_hint);
}

#endif
