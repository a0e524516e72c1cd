/* Reads the figures of site_* functions from a store. */
#ifndef TESTS_HEAP_CASES_SITES_H
#define TESTS_HEAP_CASES_SITES_H

#include "support/shell.h"

static inline json_t *sites_of(const char *store, const char *heap)
{
    return json_at(
        shell_json("yprof report \"$SOURCE/tests/heap_cases/sites.lua\" %s --format json "
                   "--set heap=%s",
                   store, heap),
        "values");
}

/* `figure` is "allocations", "bytes", "leaked" or "peak". */
static inline int64_t site_figure(const json_t *sites, const char *site, const char *figure)
{
    char key[128];
    snprintf(key, sizeof key, "%s %s", site, figure);
    return json_integer_value(json_object_get(sites, key));
}

static inline void assert_site(const json_t *sites, const char *site, int64_t allocations,
                               int64_t bytes, int64_t leaked)
{
    const char *const figures[] = {"allocations", "bytes", "leaked"};
    const int64_t expected[] = {allocations, bytes, leaked};
    for (size_t i = 0; i < 3; i++) {
        const long long found = site_figure(sites, site, figures[i]);
        cr_assert(found == expected[i], "%s has %s %lld, not %lld", site, figures[i], found,
                  (long long)expected[i]);
    }
}

#endif
