#include "plugins/source_hint.h"

#include "plugins/loader.h"

static bool has_name(const char *const *names, const char *name)
{
    for (; names && *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

/* Those that need nothing more of the user come first. */
static string_list find_sources(bool is_heap, const char *name)
{
    string_list candidates = plugin_candidates();
    string_list found = {0};
    string_list later = {0};
    YPROF_EACH (candidate, &candidates) {
        plugin each;
        yprof_error ignored;
        if (!plugin_load(&each, *candidate, ROLE_ANY, &ignored))
            continue;
        free(each.path);
        if (!has_name(is_heap ? each.source.heaps : each.source.tables, name))
            continue;
        if (each.source.requirement)
            YPROF_PUSH(&later, yprof_format("%s, and %s", *candidate, each.source.requirement));
        else
            YPROF_PUSH(&found, yprof_copy(*candidate));
    }
    YPROF_EACH (text, &later)
        YPROF_PUSH(&found, yprof_copy(*text));
    string_list_release(&later);
    string_list_release(&candidates);
    return found;
}

char *installed_source_hint(bool is_heap, const char *name)
{
    string_list found = find_sources(is_heap, name);
    if (found.count == 0 && is_heap)
        found = find_sources(true, "*");
    char *hint = found.count ? string_list_join(&found, ", or with ") : NULL;
    string_list_release(&found);
    return hint;
}
