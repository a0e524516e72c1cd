/* The columns that follow from a stack or a thread. */
#include "query/node.h"

enum { THREAD_NAME, THREAD_TID, THREAD_PID, THREAD_PROCESS, THREAD_IMAGE };

static bool derive_from_stack(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    dataset *data = batch->data;
    const yprof_cell *stacks = batch->from[0];
    const size_t field = batch->variant;
    trace_lock(data->source);
    sites_prepare(data);
    for (size_t i = 0, rows = batch->rows; i < rows; i++) {
        if (stacks[i] == YPROF_NIL)
            cells[i] = YPROF_NIL;
        else
            memcpy(&cells[i], (const char *)stack_site(data, (uint32_t)stacks[i]) + field,
                   sizeof *cells);
    }
    trace_unlock(data->source);
    return true;
}

static bool derive_running(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const yprof_cell *stacks = batch->from[0];
    trace_lock(batch->data->source);
    sites_prepare(batch->data);
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = stacks[i] == YPROF_NIL ? YPROF_NIL
                                          : stack_running(batch->data, (uint32_t)stacks[i])->name;
    trace_unlock(batch->data->source);
    return true;
}

static bool derive_call_path(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    dataset *data = batch->data;
    const yprof_cell *stacks = batch->from[0];
    trace_lock(data->source);
    call_paths_update(&data->paths, data->names);
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = stacks[i] == YPROF_NIL ? YPROF_NIL : data->paths.items[stacks[i]];
    trace_unlock(data->source);
    return true;
}

bool is_call_path(const query_column *column)
{
    return column->derive == derive_call_path;
}

static yprof_cell thread_field(const trace *source, yprof_cell id, size_t field)
{
    if (id == YPROF_NIL)
        return YPROF_NIL;
    const trace_thread *thread = &source->threads.items[id];
    const trace_image *image = &source->images.items[thread->image];
    const yprof_cell fields[] = {thread->name, thread->tid, image->pid, image->command,
                                 thread->image + 1};
    return fields[field];
}

static bool derive_from_thread(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    const yprof_cell *threads = batch->from[0];
    yprof_cell last = YPROF_NIL;
    yprof_cell value = YPROF_NIL;
    for (size_t i = 0, rows = batch->rows; i < rows; i++) {
        if (threads[i] != last) {
            last = threads[i];
            value = thread_field(batch->data->source, last, batch->variant);
        }
        cells[i] = value;
    }
    return true;
}

typedef struct expansion {
    yprof_type source;
    yprof_type type;
    const char *name;
    derive_fn *derive;
    size_t variant;
    bool hidden; /* it shows only after `select` */
} expansion;

static const expansion expansions[] = {
    {YPROF_STACK, YPROF_STRING, "site", derive_from_stack, offsetof(site, name)},
    {YPROF_STACK, YPROF_STRING, "file", derive_from_stack, offsetof(site, file)},
    {YPROF_STACK, YPROF_INT, "line", derive_from_stack, offsetof(site, line)},
    {YPROF_STACK, YPROF_STRING, "module", derive_from_stack, offsetof(site, module)},
    {YPROF_STACK, YPROF_STRING, "running", derive_running, .hidden = true},
    {YPROF_STACK, YPROF_STACK, "call_path", derive_call_path, .hidden = true},
    {YPROF_THREAD, YPROF_STRING, "thread", derive_from_thread, THREAD_NAME},
    {YPROF_THREAD, YPROF_INT, "tid", derive_from_thread, THREAD_TID},
    {YPROF_THREAD, YPROF_INT, "pid", derive_from_thread, THREAD_PID},
    {YPROF_THREAD, YPROF_STRING, "process", derive_from_thread, THREAD_PROCESS},
    {YPROF_THREAD, YPROF_INT, "image", derive_from_thread, THREAD_IMAGE},
};

void query_expand(yprof_query *query, size_t column, bool shown)
{
    const yprof_column source = *column_of(query, column);
    const bool first = query_find_type(query, source.type) == column;
    for (const expansion *each = expansions; each < expansions + YPROF_COUNT(expansions); each++) {
        if (each->source != source.type)
            continue;
        char *name =
            first ? yprof_copy(each->name) : yprof_format("%s_%s", source.name, each->name);
        const query_column derived = {.is = {name, each->type},
                                      .derive = each->derive,
                                      .variant = each->variant,
                                      .from = {column},
                                      .from_count = 1};
        if (query_find(query, name) == NO_COLUMN)
            query_add(query, derived, shown && !each->hidden);
        free(name);
    }
}
