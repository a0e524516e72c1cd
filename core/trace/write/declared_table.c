/* The tables that sources declare and append to. */
#include "trace/table_roles.h"
#include "trace/write/recorder_state.h"

typedef struct declared_table {
    uint32_t name;
    stream *rows;
    dictionary strings;
    YPROF_ARRAY(yprof_column) columns;
    YPROF_ARRAY(yprof_table *) handles;
    role_row roles;
    /* For recorder_describe, which adds flags to its own copy of the columns. */
    yprof_table_info info;
    YPROF_ARRAY(yprof_column) described;
} declared_table;

struct yprof_table {
    recorder *recorder;
    declared_table *table;
    size_t column_count;
    yprof_column *columns;
    size_t *indices; /* of each column in the table */
};

static bool is_name(const char *text)
{
    return text && *text;
}

static size_t column_index(const declared_table *table, const char *name)
{
    size_t index = 0;
    while (table && index < table->columns.count &&
           strcmp(table->columns.items[index].name, name) != 0)
        index++;
    return index;
}

static bool check_columns(const declared_table *table, const yprof_column *columns, size_t count,
                          yprof_error *error)
{
    const size_t declared = table ? table->columns.count : 0;
    size_t total = declared;
    if (count == 0)
        return yprof_fail(error, "it has no columns");
    for (const yprof_column *column = columns; column < columns + count; column++) {
        if (!is_name(column->name))
            return yprof_fail(error, "column %td has no name", column - columns + 1);
        if (column->type > YPROF_THREAD || column->unit > YPROF_UNIT_BYTES_PER_SECOND)
            return yprof_fail(error, "column \"%s\" has an unknown type or unit", column->name);
        if (column->flags & YPROF_LABEL && column->type != YPROF_STRING)
            return yprof_fail(error, "column \"%s\" is a label, but no string", column->name);
        if (column->flags & YPROF_VALUE && column->type > YPROF_FLOAT)
            return yprof_fail(error, "column \"%s\" is its value, but no number", column->name);
        for (const yprof_column *earlier = columns; earlier < column; earlier++)
            if (strcmp(earlier->name, column->name) == 0)
                return yprof_fail(error, "column \"%s\" is named twice", column->name);
        const size_t index = column_index(table, column->name);
        if (index == declared && ++total > MAX_COLUMNS)
            return yprof_fail(error, "it has more than %d columns", MAX_COLUMNS);
        if (index < declared && (table->columns.items[index].type != column->type ||
                                 table->columns.items[index].unit != column->unit))
            return yprof_fail(error, "column \"%s\" already has another type or unit",
                              column->name);
    }
    return true;
}

static bool check_table(const recorder *self, const char *name, bool is_new, yprof_error *error)
{
    static const char *const reserved[] = {"allocs", "frees", "processes", "threads"};
    for (size_t i = 0; i < YPROF_COUNT(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return yprof_fail(error, "the host makes this table itself");
    if (!*name)
        return yprof_fail(error, "it has no name");
    if (is_new && self->tables.count == MAX_TABLES)
        return yprof_fail(error, "a trace holds at most %d tables", MAX_TABLES);
    return true;
}

static size_t declare_column(recorder *self, declared_table *table, yprof_column column)
{
    const size_t index = column_index(table, column.name);
    if (index >= table->columns.count) {
        const uint32_t name = names_intern(self->names, column.name);
        column.name = names_text(self->names, name);
        YPROF_PUSH(&table->columns, column);
        if (!recorder_is_full(self))
            STREAM_ADD(self->streams.items[STREAM_COLUMNS], column_row, (yprof_cell)table->rows->id,
                       recorder_text(self, table->name), recorder_text(self, name), column.type,
                       column.unit, column.flags);
    }
    return index;
}

static bool check_roles(const declared_table *table, const yprof_table_info *info,
                        yprof_error *error)
{
    if (info->role > YPROF_TABLE_SPANS || info->scope > YPROF_PER_THREAD)
        return yprof_fail(error, "it has an unknown role or scope");
    if (table && table->roles.role && info->role && table->roles.role != info->role)
        return yprof_fail(error, "it already has another role");
    const char *only = role_table_name(info->role);
    if (only && strcmp(only, info->name) != 0)
        return yprof_fail(error, "its role is only for the table \"%s\"", only);
    if (info->role > YPROF_TABLE_LIST && !yprof_time_column(info))
        return yprof_fail(error, "its role needs a column \"time\"");
    const yprof_column *value = yprof_flagged_column(info, YPROF_VALUE);
    if (info->role == YPROF_TABLE_COUNTER)
        return value || yprof_fail(error, "a counter needs a column with the flag YPROF_VALUE");
    if (value && value->type != YPROF_INT && yprof_stack_column(info))
        return yprof_fail(error, "column \"%s\" weighs stacks, so it must hold whole numbers",
                          value->name);
    return true;
}

static void declare_roles(recorder *self, declared_table *table, const yprof_table_info *info)
{
    const role_row old = table->roles;
    table->roles =
        (role_row){.table = table->name,
                   .role = old.role ?: info->role,
                   .scope = old.scope ?: info->scope,
                   .track = old.track ?: names_intern(self->names, info->track),
                   .row_name = old.row_name ?: names_intern(self->names, info->row_name),
                   .preferred_origin =
                       old.preferred_origin ?: names_intern(self->names, info->preferred_origin)};
    const role_row *row = &table->roles;
    if (memcmp(&old, row, sizeof old) != 0 && !recorder_is_full(self))
        STREAM_ADD(self->streams.items[STREAM_ROLES], role_row, recorder_text(self, table->name),
                   row->role, row->scope, recorder_text(self, (uint32_t)row->track),
                   recorder_text(self, (uint32_t)row->row_name),
                   recorder_text(self, (uint32_t)row->preferred_origin));
}

/* Saves the declaration's strings and reserves the rest, so that it is stored whole or, if the
 * store is then full, not at all. */
static void reserve_declaration(recorder *self, const declared_table *table,
                                const yprof_table_info *info)
{
    const char *const texts[] = {info->name, info->track, info->row_name, info->preferred_origin};
    for (size_t i = 0; i < YPROF_COUNT(texts); i++)
        recorder_text(self, names_intern(self->names, texts[i]));
    size_t added = 0;
    for (size_t i = 0; i < info->column_count; i++) {
        recorder_text(self, names_intern(self->names, info->columns[i].name));
        added += !table || column_index(table, info->columns[i].name) == table->columns.count;
    }
    recorder_reserve_streams(self, table ? 0 : TABLE_PARTS, added + !table,
                             added * ROW_COST(column_row) + ROW_COST(role_row));
}

static declared_table *find_table(const recorder *self, const char *name)
{
    YPROF_EACH (each, &self->tables)
        if (strcmp(names_text(self->names, (*each)->name), name) == 0)
            return *each;
    return NULL;
}

yprof_table *recorder_declare(recorder *self, const yprof_table_info *info, yprof_error *error)
{
    const yprof_column *columns = info->columns;
    const size_t column_count = info->column_count;
    const uint32_t text = names_intern(self->names, info->name);
    const char *name = names_text(self->names, text);
    declared_table *table = find_table(self, name);
    if (!check_table(self, name, !table, error) ||
        !check_columns(table, columns, column_count, error) || !check_roles(table, info, error)) {
        yprof_blame(error, "table \"%s\"", name);
        return NULL;
    }
    reserve_declaration(self, table, info);
    if (!table) {
        table = YPROF_NEW(declared_table, 1);
        *table = (declared_table){
            .name = text, .rows = recorder_add_stream(self, 0), .roles.table = text};
        table->strings.words = recorder_add_stream(self, 1);
        YPROF_PUSH(&self->tables, table);
    }
    declare_roles(self, table, info);

    yprof_table *handle = YPROF_NEW(yprof_table, 1);
    *handle = (yprof_table){self, table, column_count, YPROF_NEW(yprof_column, column_count),
                            YPROF_NEW(size_t, column_count)};
    for (size_t i = 0; i < column_count; i++) {
        handle->indices[i] = declare_column(self, table, columns[i]);
        handle->columns[i] = table->columns.items[handle->indices[i]];
    }
    if (!recorder_is_full(self))
        rows_reshape(&table->rows->open, table->columns.count, table->rows->open.capacity);
    YPROF_PUSH(&table->handles, handle);
    return handle;
}

yprof_table *recorder_table(recorder *self, const char *name, const yprof_column *columns,
                            size_t column_count, yprof_error *error)
{
    const yprof_table_info info = {sizeof info, name, columns, column_count};
    return recorder_declare(self, &info, error);
}

const yprof_table_info *recorder_describe(recorder *self, const char *name)
{
    declared_table *table = find_table(self, name);
    if (!table)
        return NULL;
    table->described.count = 0;
    YPROF_EXTEND(&table->described, table->columns.items, table->columns.count);
    table->info =
        describe_table(self->names, &table->roles, table->described.items, table->described.count);
    return &table->info;
}

bool recorder_has_rows(recorder *self, const char *table)
{
    const declared_table *found = find_table(self, table);
    return found && found->rows->rows > 0;
}

static yprof_cell stored_cell(recorder *self, declared_table *table, yprof_type type,
                              yprof_cell cell)
{
    switch (type) {
    case YPROF_BOOL:
        return cell == YPROF_NIL ? cell : cell != 0;
    case YPROF_STRING:
        return (uint64_t)cell < self->names->strings.entries.count
                   ? dictionary_id(&table->strings, (uint32_t)cell)
                   : YPROF_NIL;
    case YPROF_STACK:
        if ((uint64_t)cell >= self->names->nodes.count)
            return YPROF_NIL;
        recorder_use_stack(self, (uint64_t)cell);
        return cell;
    case YPROF_THREAD:
        return (uint64_t)cell < self->threads.count ? cell : YPROF_NIL;
    default:
        return cell;
    }
}

void table_append(yprof_table *handle, const yprof_cell *cells, size_t rows)
{
    recorder *self = handle->recorder;
    stream *target = handle->table->rows;
    const yprof_cell *cell = cells;
    yprof_cell stored[MAX_COLUMNS];
    for (size_t index = 0; index < target->open.width; index++)
        stored[index] = YPROF_NIL;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < handle->column_count; i++)
            stored[handle->indices[i]] =
                stored_cell(self, handle->table, handle->columns[i].type, *cell++);
        if (!recorder_reserve(self, YPROF_MAX(target->open.width, 1) * CELL_COST))
            break;
        stream_add(target, stored, target->open.width);
    }
    recorder_send(self, self->table_sink,
                  (yprof_batch){.table = names_text(self->names, handle->table->name),
                                .columns = handle->columns,
                                .column_count = handle->column_count,
                                .rows = rows},
                  cells);
}

void declared_table_free(declared_table *table)
{
    YPROF_EACH (handle, &table->handles) {
        free((*handle)->columns);
        free((*handle)->indices);
        free(*handle);
    }
    YPROF_RELEASE(&table->handles);
    yprof_map_release(&table->strings.stored_ids);
    YPROF_RELEASE(&table->columns);
    YPROF_RELEASE(&table->described);
    free(table);
}
