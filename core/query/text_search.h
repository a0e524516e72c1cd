/* Whether strings or stacks contain a text, worked out once for each. */
#ifndef CORE_QUERY_TEXT_SEARCH_H
#define CORE_QUERY_TEXT_SEARCH_H

#include "trace/names.h"

typedef enum match_state { MATCH_UNKNOWN, MATCH_NO, MATCH_YES } match_state;

typedef struct text_search {
    yprof_names *names;
    char *text;
    bool glob;                    /* `text` is a pattern for fnmatch */
    bool in_stacks;               /* in any function, file or module of theirs */
    YPROF_ARRAY(uint8_t) matches; /* by string or stack */
    YPROF_ARRAY(uint8_t) location_matches;
} text_search;

text_search text_search_new(yprof_names *names, const char *text, bool in_stacks);
void text_search_release(text_search *self);

/* Grows the caches to hold every id so far. */
void text_search_prepare(text_search *self);
match_state text_search_decide(text_search *self, uint32_t id);

static inline bool text_search_finds(text_search *self, yprof_cell id)
{
    if (id == YPROF_NIL)
        return false;
    const match_state known = self->matches.items[id];
    return (known ? known : text_search_decide(self, (uint32_t)id)) == MATCH_YES;
}

#endif
