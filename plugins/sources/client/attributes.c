/* Gives each named attribute a column of `frames`. */
#include "client.h"

enum { MAX_ATTRIBUTE_COLUMNS = 256 };

/* Queries add these to a table. */
static bool is_derived(const char *name)
{
    static const char *const derived[] = {"tid", "pid", "process", "image", "count"};
    for (size_t i = 0; i < YPROF_COUNT(derived); i++)
        if (strcmp(name, derived[i]) == 0)
            return true;
    return false;
}

/* The host refuses a name that the table has already, or that another source declared with a
 * different type. */
static bool try_column(client_source *self, const char *name, yprof_type type)
{
    if (is_derived(name))
        return false;
    const uint32_t kept = yprof_intern(&self->column_names, name, strlen(name));
    YPROF_PUSH(&self->frame_columns, {self->column_names.entries.items[kept].bytes, type});
    yprof_error ignored;
    const bool declared = declare_frames(self, &ignored);
    self->frame_columns.count -= !declared;
    return declared;
}

static bool add_column(client_source *self, const char *name, yprof_type type)
{
    static const char *const suffixes[] = {
        [YPROF_INT] = "integer", [YPROF_FLOAT] = "number", [YPROF_STRING] = "text"};
    if (self->frame_columns.count == WIDTH(frame_row) + MAX_ATTRIBUTE_COLUMNS)
        return false;
    if (try_column(self, name, type))
        return true;
    char *other = yprof_format("%s_%s", name, suffixes[type]);
    const bool added = try_column(self, other, type);
    free(other);
    return added;
}

size_t attribute_column(client_source *self, const char *name, yprof_type type)
{
    const uint64_t key = (uint64_t)text_cell(self, name) << 8 | type;
    uint64_t *known = yprof_map_slot(&self->attribute_columns, key);
    if (!*known)
        *known = add_column(self, name, type) ? self->frame_columns.count : 1;
    return *known - 1;
}
