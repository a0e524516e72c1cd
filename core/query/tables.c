/* The tables of a trace, by name. */
#include "query/scan.h"

typedef struct known_table {
    const char *name;
    const char *sources;
    /* The client source joins every session, so for its tables, declared does not mean recorded. */
    bool needs_rows;
} known_table;

static const known_table known_tables[] = {
    {"allocs", "malloc", false},
    {"frames", "vulkan, or use the client API in the program", true},
    {"passes", "vulkan, or use the client API in the program", true},
    {"batches", "client, and use its API in the program", true},
    {"timelines", "client, and use its API in the program", true},
    {"samples", "client, and use its API in the program", true},
    {"spans", "client, and use its API in the program", true},
    {"marks", "client, and use its API in the program", true},
    {"counters", "proc", false},
    {"gcs", "heapprof", false},
    {"checkpoints", "heapprof", false},
    {"checkpoint_contexts", "heapprof", false},
    {"checkpoint_types", "heapprof", false},
    {"contexts", "heapprof", false},
    {"survivals", "heapprof", false},
    {"types", "heapprof", false},
};

static const char *const core_tables[] = {"allocs", "processes", "threads"};

static const known_table *find_known(const char *name)
{
    for (size_t i = 0; i < YPROF_COUNT(known_tables); i++)
        if (strcmp(known_tables[i].name, name) == 0)
            return &known_tables[i];
    return NULL;
}

bool dataset_knows(const char *name)
{
    return find_known(name) != NULL;
}

bool dataset_has(const dataset *self, const char *name)
{
    if (strcmp(name, "allocs") == 0)
        return self->source->heaps.count > 0;
    if (strcmp(name, "processes") == 0 || strcmp(name, "threads") == 0)
        return true;
    const stored_table *table = trace_table(self->source, name);
    const known_table *known = find_known(name);
    return table && (table->rows > 0 || !known || !known->needs_rows);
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
    const known_table *known = find_known(name);
    yprof_error valid = {""};
    for (size_t i = 0; dataset_table_name(self, i); i++)
        list_name(&valid, dataset_table_name(self, i));
    if (known)
        yprof_fail(error, "this trace has no %s: record with the source %s", name, known->sources);
    else
        yprof_fail(error, "no source recorded a table \"%s\" (there are: %s)", name, valid.text);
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
    const char *giver = "client, and a pool of that name";
    if (strcmp(name, "malloc") == 0 || strcmp(name, "mmap") == 0)
        giver = "malloc";
    else if (strcmp(name, "vulkan") == 0)
        giver = "vulkan";
    else if (strcmp(name, "managed") == 0)
        giver = "heapprof";
    yprof_fail(error, "this trace has no heap \"%s\" (there are: %s): record with the source %s",
               name, *valid.text ? valid.text : "none", giver);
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
    if (strcmp(name, "frames") == 0)
        return scan_frames(self, table, error);
    return strcmp(name, "passes") == 0 ? scan_passes(self, table, error) : scan_table(self, table);
}
