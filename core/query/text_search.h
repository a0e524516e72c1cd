/* Whether strings or stacks contain a text, worked out once for each. */
#ifndef CORE_QUERY_TEXT_SEARCH_H
#define CORE_QUERY_TEXT_SEARCH_H

#include "trace/names.h"

typedef enum verdict { VERDICT_UNKNOWN, VERDICT_ABSENT, VERDICT_PRESENT } verdict;

typedef struct text_search {
    yprof_names *names;
    char *text;
    bool glob;                     /* `text` is a pattern for fnmatch */
    bool in_stacks;                /* in any function, file or module of theirs */
    YPROF_ARRAY(uint8_t) verdicts; /* by string or stack */
    YPROF_ARRAY(uint8_t) location_verdicts;
} text_search;

text_search text_search_new(yprof_names *names, const char *text, bool in_stacks);
void text_search_release(text_search *self);

/* Makes room for every id so far. */
void text_search_prepare(text_search *self);
verdict text_search_decide(text_search *self, uint32_t id);

static inline bool text_search_finds(text_search *self, yprof_cell id)
{
    if (id == YPROF_NIL)
        return false;
    const verdict known = self->verdicts.items[id];
    return (known ? known : text_search_decide(self, (uint32_t)id)) == VERDICT_PRESENT;
}

#endif
