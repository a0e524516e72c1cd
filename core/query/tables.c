/* The tables of a trace, by name. */
#include "query/scan.h"

static const char *const core_tables[] = {"allocs", "processes", "threads"};

static char *source_hint(const dataset *self, bool is_heap, const char *name)
{
    return self->source_hint ? self->source_hint(is_heap, name) : NULL;
}

bool dataset_knows(const dataset *self, const char *name)
{
    char *hint = source_hint(self, false, name);
    const bool known = hint != NULL;
    free(hint);
    return known;
}

bool dataset_has(const dataset *self, const char *name)
{
    if (strcmp(name, "allocs") == 0)
        return self->source->heaps.count > 0;
    if (strcmp(name, "processes") == 0 || strcmp(name, "threads") == 0)
        return true;
    return trace_table(self->source, name) != NULL;
}

const char *dataset_table_name(const dataset *self, size_t index)
{
    const size_t core = YPROF_COUNT(core_tables);
    for (size_t i = 0; i < core + self->source->tables.count; i++) {
        const char *name = i < core ? core_tables[i] : self->source->tables.items[i - core]->name;
        if (dataset_has(self, name) && index-- == 0)
            return name;
    }
    return NULL;
}

static void explain_missing(const dataset *self, const char *name, yprof_error *error)
{
    char *hint = source_hint(self, false, name);
    yprof_error valid = {""};
    for (size_t i = 0; dataset_table_name(self, i); i++)
        list_name(&valid, dataset_table_name(self, i));
    if (hint)
        yprof_fail(error,
                   "this trace has no %s: record with the source %s. If you did, it found none",
                   name, hint);
    else
        yprof_fail(error, "no source recorded a table \"%s\" (there are: %s)", name, valid.text);
    free(hint);
    /* The source may have been there, and have had no chance to record. */
    if (!self->source->info.complete)
        yprof_blame(error, "the trace is incomplete (%s)", self->source->info.reasons[0]);
}

static void set_row(yprof_query *literal, size_t row, const yprof_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        literal->computed->columns[i][row] = cells[i];
}

static yprof_query *list_processes(dataset *data)
{
    static const char *const endings[] = {"running", "exited", "killed", "exec", "vanished"};
    static const yprof_column columns[] = {
        {"image"},
        {"pid"},
        {"parent"},
        {"command", YPROF_STRING},
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION},
        {"status"},
        {"ending", YPROF_STRING},
    };
    const size_t count = data->source->images.count;
    yprof_query *query = query_literal(data, columns, YPROF_COUNT(columns), count);
    query->table = "processes";
    for (size_t row = 0; row < count; row++) {
        const trace_image *image = &data->source->images.items[row];
        const yprof_cell cells[] = {
            (yprof_cell)row + 1, image->pid,
            image->parent,       image->command,
            image->time,         image->end - image->time,
            image->status,       names_intern(data->names, endings[image->ending])};
        set_row(query, row, cells, YPROF_COUNT(cells));
    }
    return query_replace(query, query_sort(query, query_find(query, "time")));
}

static yprof_query *list_threads(dataset *data)
{
    static const yprof_column column = {"thread", YPROF_THREAD};
    const size_t count = data->source->threads.count;
    yprof_query *query = query_literal(data, &column, 1, count);
    query->table = "threads";
    for (size_t row = 0; row < count; row++)
        query->computed->columns[0][row] = (yprof_cell)row;
    return query;
}

yprof_query *dataset_heap(dataset *self, const char *name, yprof_error *error)
{
    const trace *source = self->source;
    if (!name && source->heaps.count == 0) {
        explain_missing(self, "allocs", error);
        return NULL;
    }
    if (!name)
        return scan_heap(self, &source->heaps.items[0]);
    if (trace_heap(source, name))
        return scan_heap(self, trace_heap(source, name));
    yprof_error valid = {""};
    YPROF_EACH (each, &source->heaps)
        list_name(&valid, each->info.name);
    char *hint = source_hint(self, true, name);
    yprof_fail(error, "this trace has no heap \"%s\" (there are: %s)%s%s", name,
               *valid.text ? valid.text : "none", hint ? ": record with the source " : "",
               hint ? hint : "");
    free(hint);
    return NULL;
}

yprof_query *dataset_table(dataset *self, const char *name, yprof_error *error)
{
    if (!dataset_has(self, name)) {
        explain_missing(self, name, error);
        return NULL;
    }
    if (strcmp(name, "allocs") == 0)
        return dataset_heap(self, NULL, error);
    if (strcmp(name, "processes") == 0)
        return list_processes(self);
    if (strcmp(name, "threads") == 0)
        return list_threads(self);
    const stored_table *table = trace_table(self->source, name);
    yprof_query *rows = NULL;
    if (table->info.role == YPROF_TABLE_FRAMES)
        rows = scan_frames(self, table, error);
    else if (table->info.role == YPROF_TABLE_PASSES)
        rows = scan_passes(self, table, error);
    else
        rows = scan_table(self, table);
    return rows ? query_replace(rows, add_enclosing_columns(rows, table)) : NULL;
}
