#include "trace/table_roles.h"

/* The tables of the manual. They mean the same from a source that declares no role. */
static const struct documented_table {
    const char *name;
    yprof_table_role role;
    yprof_table_scope scope;
    const char *track, *row_name;
    const char *value, *label; /* columns */
} documented_tables[] = {
    {"frames", YPROF_TABLE_FRAMES, .track = "Frames", .row_name = "frame"},
    {"passes", YPROF_TABLE_PASSES, .track = "Passes"},
    {"spans", YPROF_TABLE_SPANS, YPROF_PER_THREAD},
    {"marks", YPROF_TABLE_INSTANTS, YPROF_PER_THREAD},
    {"gcs", YPROF_TABLE_INTERVALS, .track = "Collections", .row_name = "collection"},
    {"samples", YPROF_TABLE_COUNTER, .value = "bytes", .label = "timeline"},
};

/* The manual's `origin` for the frames and passes that a program marks itself. */
static const char documented_origin[] = "client";

const char *role_table_name(yprof_table_role role)
{
    for (size_t i = 0; role >= YPROF_TABLE_FRAMES && i < YPROF_COUNT(documented_tables); i++)
        if (documented_tables[i].role == role)
            return documented_tables[i].name;
    return NULL;
}

static yprof_column *find_column(const yprof_table_info *table, const char *name, yprof_type type)
{
    for (size_t i = 0; name && i < table->column_count; i++)
        if (table->columns[i].type == type && strcmp(table->columns[i].name, name) == 0)
            return (yprof_column *)&table->columns[i];
    return NULL;
}

static yprof_column *find_number(const yprof_table_info *table, const char *name)
{
    yprof_column *whole = find_column(table, name, YPROF_INT);
    return whole ? whole : find_column(table, name, YPROF_FLOAT);
}

/* All zero if the name is not the manual's, or the table lacks what the manual's has. */
static struct documented_table find_documented(const yprof_table_info *table)
{
    for (size_t i = 0; i < YPROF_COUNT(documented_tables); i++) {
        const struct documented_table *each = &documented_tables[i];
        if (strcmp(each->name, table->name) == 0 && (!table->role || table->role == each->role) &&
            (!each->value ||
             (find_number(table, each->value) && find_column(table, each->label, YPROF_STRING))))
            return *each;
    }
    return (struct documented_table){0};
}

static yprof_table_role role_from_columns(const yprof_table_info *table)
{
    if (!yprof_time_column(table))
        return YPROF_TABLE_LIST;
    if (find_column(table, "duration", YPROF_INT))
        return YPROF_TABLE_INTERVALS;
    const bool has_level = yprof_flagged_column(table, YPROF_VALUE) || find_number(table, "value");
    return has_level && !yprof_stack_column(table) ? YPROF_TABLE_COUNTER : YPROF_TABLE_INSTANTS;
}

/* What `top` sorts by anyway, `bytes` or else the first amount, if it can weigh stacks. */
static yprof_column *find_weight(const yprof_table_info *table)
{
    yprof_column *found = find_number(table, "bytes");
    for (size_t i = 0; i < table->column_count && !found; i++)
        if (table->columns[i].flags & YPROF_AMOUNT && strcmp(table->columns[i].name, "count") != 0)
            found = (yprof_column *)&table->columns[i];
    if (!found)
        found = find_number(table, "count");
    return found && found->type == YPROF_INT && found->flags & YPROF_AMOUNT ? found : NULL;
}

static void flag_value(const yprof_table_info *table, const char *name)
{
    const bool counter = table->role == YPROF_TABLE_COUNTER;
    const bool weighs = !counter && yprof_stack_column(table);
    yprof_column *value = (yprof_column *)yprof_flagged_column(table, YPROF_VALUE);
    if (!value && counter)
        value = find_number(table, name ? name : "value");
    if (!value && weighs)
        value = find_weight(table);
    if (value)
        value->flags |= YPROF_VALUE | (weighs ? YPROF_AMOUNT : 0);
}

static void flag_label(const yprof_table_info *table, const char *name)
{
    const char *const names[] = {name, table->role == YPROF_TABLE_PASSES ? NULL : "name", "label"};
    for (size_t i = 0; i < YPROF_COUNT(names) && !yprof_flagged_column(table, YPROF_LABEL); i++) {
        yprof_column *label = find_column(table, names[i], YPROF_STRING);
        if (label)
            label->flags |= YPROF_LABEL;
    }
}

static const char *text_or(yprof_names *names, yprof_cell declared, const char *otherwise)
{
    return declared ? names_text(names, declared) : otherwise;
}

yprof_table_info describe_table(yprof_names *names, const role_row *declared, yprof_column *columns,
                                size_t column_count)
{
    yprof_table_info table = {.size = sizeof table,
                              .name = names_text(names, declared->table),
                              .columns = columns,
                              .column_count = column_count,
                              .role = (yprof_table_role)declared->role,
                              .scope = (yprof_table_scope)declared->scope};
    const struct documented_table usual = find_documented(&table);
    if (!table.role)
        table.role = usual.role ? usual.role : role_from_columns(&table);
    if (!table.scope)
        table.scope = usual.scope;
    table.track = text_or(names, declared->track, usual.track ? usual.track : table.name);
    table.row_name =
        text_or(names, declared->row_name, usual.row_name ? usual.row_name : table.name);
    const bool has_origins = table.role == YPROF_TABLE_FRAMES || table.role == YPROF_TABLE_PASSES;
    table.preferred_origin = text_or(names, declared->preferred_origin,
                                     has_origins && !declared->role ? documented_origin : NULL);
    flag_value(&table, usual.value);
    flag_label(&table, usual.label);
    return table;
}
