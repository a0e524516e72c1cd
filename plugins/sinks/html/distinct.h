/* Tells apart names that read the same once they are shortened, such as a template's instances. */
#ifndef HTML_DISTINCT_H
#define HTML_DISTINCT_H

#include <yprof/support/text.h>

typedef struct alike_name {
    const char *whole;
    uint32_t form;      /* the same for names that read the same */
    yprof_buffer words; /* the result: where it differs from those, as "map, int" */
} alike_name;

/* No two may have the same whole name. */
void find_distinct_words(alike_name *names, size_t count);

#endif
