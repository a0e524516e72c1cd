/* Folded stacks, "outer;inner COUNT". Stacks that differ only in lines make one line. */
#include <yprof/support/export.h>
#include <yprof/support/intern.h>

/* A node in the tree of function names. Path 0 is the root. */
typedef struct path {
    uint32_t parent;
    uint32_t name;
    int64_t weight;
} path;

typedef struct folding {
    const yprof_host *host;
    yprof_interner names;
    yprof_map name_of_text; /* by the address of the host's string; the name + 1 */
    YPROF_ARRAY(path) paths;
    yprof_map children;
    YPROF_ARRAY(uint32_t) path_of_stack; /* 0 until known */
    YPROF_ARRAY(uint32_t) pending;
    yprof_frames frames;
    yprof_buffer text;
} folding;

/* flamegraph.pl would read the number in "worker 2" as a count. */
static void join_trailing_number(char *name)
{
    char *space = strrchr(name, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
}

static uint32_t name_of(folding *self, const char *function)
{
    uint64_t *known = yprof_map_slot(&self->name_of_text, (uintptr_t)function);
    if (!*known) {
        self->text.count = 0;
        yprof_append_folded(&self->text, function);
        yprof_buffer_text(&self->text);
        join_trailing_number(self->text.items);
        *known = 1 + (uint64_t)yprof_intern(&self->names, self->text.items, self->text.count);
    }
    return (uint32_t)(*known - 1);
}

static uint32_t child_of(folding *self, uint32_t parent, const char *function)
{
    const uint32_t name = name_of(self, function);
    uint64_t *child = yprof_map_slot(&self->children, (uint64_t)parent << 32 | name);
    if (!*child) {
        *child = self->paths.count;
        YPROF_PUSH(&self->paths, {.parent = parent, .name = name});
    }
    return (uint32_t)*child;
}

static uint32_t path_of(folding *self, yprof_names *names, yprof_cell stack)
{
    if (stack <= 0)
        return child_of(self, 0, "(no stack)");
    YPROF_RESIZE(&self->path_of_stack, YPROF_MAX(self->path_of_stack.count, (size_t)stack + 1));
    uint32_t *known = self->path_of_stack.items;
    for (; stack && !known[stack]; stack = self->host->node(names, stack).parent)
        YPROF_PUSH(&self->pending, (uint32_t)stack);
    uint32_t at = known[stack];
    while (self->pending.count) {
        stack = self->pending.items[--self->pending.count];
        const uint32_t location = self->host->node(names, stack).location;
        yprof_location_frames(self->host, names, location, &self->frames);
        for (size_t i = self->frames.count; i-- > 0;)
            at = child_of(self, at, self->frames.items[i].function);
        known[stack] = at;
    }
    return at;
}

static void write_path(folding *self, uint32_t leaf, FILE *out)
{
    for (uint32_t at = leaf; at; at = self->paths.items[at].parent)
        YPROF_PUSH(&self->pending, self->paths.items[at].name);
    self->text.count = 0;
    while (self->pending.count) {
        const uint32_t name = self->pending.items[--self->pending.count];
        const yprof_interned *text = &self->names.entries.items[name];
        YPROF_EXTEND(&self->text, text->bytes, text->size);
        YPROF_PUSH(&self->text, self->pending.count ? ';' : ' ');
    }
    fwrite(self->text.items, 1, self->text.count, out);
    fprintf(out, "%lld\n", (long long)self->paths.items[leaf].weight);
}

static bool fold(folding *self, const yprof_export *options, yprof_error *error)
{
    const char *amount = strcmp(options->weight, "allocations") == 0 ? "count" : "bytes";
    const yprof_heap_info *heap = yprof_export_heap(options);
    if (heap && heap->flags & YPROF_HEAP_NO_SIZES && strcmp(amount, "bytes") == 0)
        return yprof_fail(error, "bytes were not measured in this heap; use --weight allocations");
    YPROF_RESIZE(&self->paths, 1);
    yprof_rows rows = yprof_export_stacks(options, yprof_export_blocks(options), error);
    while (yprof_rows_next(&rows)) {
        const yprof_cell weight = yprof_rows_cell(&rows, amount);
        if (weight <= 0)
            continue;
        const uint32_t leaf = path_of(self, rows.batch->names, yprof_rows_cell(&rows, "stack"));
        self->paths.items[leaf].weight += weight;
    }
    return yprof_rows_close(&rows);
}

static bool write_folded(void *state, const yprof_output *output, yprof_error *error)
{
    const yprof_export *options = state;
    folding self = {.host = options->host};
    const bool folded = fold(&self, options, error);
    if (folded)
        yprof_export_warn(options);
    for (uint32_t at = 1; folded && at < self.paths.count && !ferror(output->stream); at++)
        if (self.paths.items[at].weight)
            write_path(&self, at, output->stream);
    yprof_interner_release(&self.names);
    yprof_map_release(&self.name_of_text);
    yprof_map_release(&self.children);
    YPROF_RELEASE(&self.paths);
    YPROF_RELEASE(&self.path_of_stack);
    YPROF_RELEASE(&self.pending);
    YPROF_RELEASE(&self.frames);
    YPROF_RELEASE(&self.text);
    return folded;
}

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "folded",
    .summary = "Folded stacks, for flamegraph.pl and speedscope",
    .state_size = sizeof(yprof_export),
    .options = (const yprof_option[]){YPROF_WEIGHT_OPTION("allocations", "what each line counts"),
                                      YPROF_HEAP_OPTION,
                                      YPROF_PROCESS_OPTION,
                                      {0}},
    .open = yprof_keep_host,
    .exporter = &(const yprof_exporter){.size = sizeof(yprof_exporter), .write = write_folded},
};
