/* A heap or a table with stacks, in pprof's profile.proto. The fields of a message may come in any
 * order, so each string, function and location is written when a sample first needs it. */
#include <yprof/support/export.h>
#include <yprof/support/intern.h>

#include "wire.h"

/* Field numbers. Every message that has an id keeps it in field 1. */
enum { ID = 1 };
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING };
enum { TIME = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum {
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINES = 10
};
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

enum { FLUSH_SIZE = 1 << 16 };

typedef enum sample_kind { ALLOCATED, IN_USE, SAMPLE_KINDS } sample_kind;

typedef struct pprof_plugin {
    yprof_export export;
    bool whole;
} pprof_plugin;

typedef struct profile {
    const yprof_export *options;
    bool whole;
    FILE *out;
    z_stream gzip;
    bool sizes;
    yprof_buffer pending; /* fields of the profile, not yet compressed */
    yprof_buffer text, sample, list;
    yprof_interner strings;
    yprof_map mappings, functions, locations; /* to their ids */
    YPROF_ARRAY(uint64_t) modules;            /* the keys of `mappings`, by id */
    yprof_frames frames;
} profile;

static uint64_t string_id(profile *self, const char *text)
{
    self->text.count = 0;
    yprof_append_plain(&self->text, text, "");
    const size_t known = self->strings.entries.count;
    const char *plain = yprof_buffer_text(&self->text);
    const uint32_t id = yprof_intern(&self->strings, plain, self->text.count);
    if (id == known)
        wire_nest(&self->pending, STRING, &self->text);
    return id;
}

/* Writes a message and frees it. */
static void emit(profile *self, int field, yprof_buffer *message)
{
    wire_nest(&self->pending, field, message);
    YPROF_RELEASE(message);
}

/* The id of a key. For a new key it also starts `message`, which the caller completes. */
static uint64_t claim_id(yprof_map *ids, uint64_t key, yprof_buffer *message)
{
    uint64_t *id = yprof_map_slot(ids, key);
    if (!*id) {
        *id = ids->count;
        wire_number(message, ID, *id);
    }
    return *id;
}

static uint64_t mapping_id(profile *self, const char *module, const char *build_id)
{
    const uint64_t key = string_id(self, build_id) << 32 | string_id(self, module);
    uint64_t *id = yprof_map_slot(&self->mappings, key);
    if (!*id) {
        YPROF_PUSH(&self->modules, key);
        *id = self->modules.count;
    }
    return *id;
}

static void add_mapping(profile *self, uint64_t id)
{
    const uint64_t key = self->modules.items[id - 1];
    yprof_buffer message = {0};
    wire_number(&message, ID, id);
    wire_number(&message, MAPPING_LIMIT, INT64_MAX);
    wire_number(&message, MAPPING_FILE, (uint32_t)key);
    wire_number(&message, MAPPING_BUILD_ID, key >> 32);
    /* So that pprof does not look for the binary to name addresses again. */
    for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        wire_number(&message, field, true);
    emit(self, MAPPING, &message);
}

/* pprof takes the first mapping for the program. */
static void add_mappings(profile *self)
{
    const char *command = self->options->host->info(self->options->host)->command;
    char *program = yprof_format("%.*s", (int)strcspn(command, " "), command);
    uint64_t first = 0;
    for (size_t i = self->modules.count; i > 0; i--) {
        const char *path = self->strings.entries.items[(uint32_t)self->modules.items[i - 1]].bytes;
        first = strcmp(basename(path), basename(program)) == 0 ? i : first;
    }
    first = first ?: mapping_id(self, program, "");
    free(program);
    add_mapping(self, first);
    for (uint64_t id = 1; id <= self->modules.count; id++)
        if (id != first)
            add_mapping(self, id);
}

static uint64_t function_id(profile *self, const yprof_frame *frame)
{
    const uint64_t name = string_id(self, frame->function);
    const uint64_t file = string_id(self, frame->file);
    yprof_buffer message = {0};
    const uint64_t id = claim_id(&self->functions, name << 32 | file, &message);
    if (message.count) {
        wire_number(&message, FUNCTION_NAME, name);
        wire_number(&message, FUNCTION_FILE, file);
        emit(self, FUNCTION, &message);
    }
    return id;
}

/* A location without its `skipped` innermost frames. */
static uint64_t location_id(profile *self, yprof_names *names, uint32_t location, size_t skipped)
{
    yprof_buffer message = {0};
    const uint64_t id = claim_id(&self->locations, (uint64_t)skipped << 32 | location, &message);
    if (!message.count)
        return id;
    yprof_location_frames(self->options->host, names, location, &self->frames);
    yprof_buffer line = {0};
    for (size_t at = skipped; at < self->frames.count; at++) {
        const yprof_frame *frame = &self->frames.items[at];
        if (at == skipped) {
            const char *build_id = self->options->host->build_id(names, location);
            wire_number(&message, LOCATION_MAPPING, mapping_id(self, frame->module, build_id));
            wire_number(&message, LOCATION_ADDRESS, frame->address);
        }
        wire_number(&line, LINE_FUNCTION, function_id(self, frame));
        wire_number(&line, LINE_NUMBER, frame->line);
        wire_nest(&message, LOCATION_LINE, &line);
    }
    YPROF_RELEASE(&line);
    emit(self, LOCATION, &message);
    return id;
}

/* Samples start at their sites, so that pprof's flat figures are those of the reports. Returns the
 * stack that holds the site, and how many wrappers were inlined into it. */
static yprof_cell skip_wrappers(profile *self, yprof_names *names, yprof_cell stack,
                                size_t *skipped)
{
    const yprof_host *host = self->options->host;
    stack = host->skip_runtime(names, stack);
    for (yprof_cell at = stack; at > 0; at = host->node(names, at).parent) {
        yprof_location_frames(host, names, host->node(names, at).location, &self->frames);
        for (*skipped = 0; *skipped < self->frames.count; ++*skipped)
            if (!self->frames.items[*skipped].wrapper)
                return at;
    }
    *skipped = 0;
    return stack;
}

/* The caller then adds the values to `list`. */
static void begin_sample(profile *self, const yprof_rows *rows)
{
    yprof_names *names = rows->batch->names;
    size_t skipped = 0;
    yprof_cell stack = yprof_rows_at(rows, 0);
    if (!self->whole)
        stack = skip_wrappers(self, names, stack, &skipped);
    for (; stack > 0; skipped = 0) {
        const yprof_node node = rows->host->node(names, stack);
        wire_varint(&self->list, location_id(self, names, node.location, skipped));
        stack = node.parent;
    }
    wire_nest(&self->sample, SAMPLE_LOCATIONS, &self->list);
}

static void end_sample(profile *self)
{
    wire_nest(&self->sample, SAMPLE_VALUES, &self->list);
    wire_nest(&self->pending, SAMPLE, &self->sample);
    if (self->pending.count >= FLUSH_SIZE)
        gzip_write(&self->gzip, &self->pending, false, self->out);
}

static void add_sample(profile *self, const yprof_rows *rows, sample_kind kind)
{
    begin_sample(self, rows);
    for (sample_kind each = 0; each < SAMPLE_KINDS; each++) {
        wire_varint(&self->list, each == kind ? (uint64_t)yprof_rows_cell(rows, "count") : 0);
        if (self->sizes)
            wire_varint(&self->list, each == kind ? (uint64_t)yprof_rows_cell(rows, "bytes") : 0);
    }
    end_sample(self);
}

static bool add_samples(profile *self, yprof_blocks blocks, sample_kind kind, yprof_error *error)
{
    yprof_rows rows = yprof_export_stacks(self->options, blocks, error);
    while (!ferror(self->out) && yprof_rows_next(&rows))
        add_sample(self, &rows, kind);
    return yprof_rows_close(&rows);
}

static void add_type(profile *self, int field, const char *name, const char *unit)
{
    yprof_buffer message = {0};
    wire_number(&message, TYPE_NAME, string_id(self, name));
    wire_number(&message, TYPE_UNIT, string_id(self, unit));
    emit(self, field, &message);
}

static void add_types(profile *self)
{
    static const char *const names[SAMPLE_KINDS][2] = {{"alloc_objects", "alloc_space"},
                                                       {"inuse_objects", "inuse_space"}};
    for (sample_kind each = 0; each < SAMPLE_KINDS; each++) {
        add_type(self, SAMPLE_TYPE, names[each][0], "count");
        if (self->sizes)
            add_type(self, SAMPLE_TYPE, names[each][1], "bytes");
    }
    const bool in_use = yprof_export_blocks(self->options) != YPROF_BLOCKS_ALLOCATED;
    const bool space = self->sizes && strcmp(self->options->weight, "allocations") != 0;
    wire_number(&self->pending, DEFAULT_SAMPLE_TYPE, string_id(self, names[in_use][space]));
}

static void add_header(profile *self)
{
    const yprof_trace_info *info = self->options->host->info(self->options->host);
    string_id(self, "");
    wire_number(&self->pending, TIME, (uint64_t)info->started);
    wire_number(&self->pending, DURATION, (uint64_t)info->duration);
    yprof_buffer caveats = {0};
    yprof_export_caveats(self->options, &caveats);
    if (caveats.count)
        wire_number(&self->pending, COMMENT, string_id(self, yprof_buffer_text(&caveats)));
    YPROF_RELEASE(&caveats);
}

static bool add_heap(profile *self, yprof_error *error)
{
    const yprof_heap_info *heap = yprof_export_heap(self->options);
    self->sizes = heap && !(heap->flags & YPROF_HEAP_NO_SIZES);
    add_types(self);
    add_type(self, PERIOD_TYPE, "space", "bytes");
    wire_number(&self->pending, PERIOD, heap && heap->sample ? (uint64_t)heap->sample : 1);
    const yprof_blocks weighed = yprof_export_blocks(self->options);
    const yprof_blocks in_use = weighed == YPROF_BLOCKS_ALLOCATED ? YPROF_BLOCKS_UNFREED : weighed;
    return add_samples(self, YPROF_BLOCKS_ALLOCATED, ALLOCATED, error) &&
           add_samples(self, in_use, IN_USE, error);
}

static const char *unit_name(yprof_unit unit)
{
    if (unit == YPROF_UNIT_DURATION)
        return "nanoseconds";
    return unit == YPROF_UNIT_BYTES ? "bytes" : "count";
}

/* The sample types are `count` and each amount in whole numbers. */
static bool add_table(profile *self, yprof_error *error)
{
    size_t weight = 0;
    yprof_rows rows = yprof_export_table_stacks(self->options, &weight, error);
    for (size_t i = 1; i < rows.batch->column_count; i++) {
        const yprof_column *column = &rows.batch->columns[i];
        if (column->type == YPROF_INT)
            add_type(self, SAMPLE_TYPE, column->name, unit_name(column->unit));
        if (i == weight)
            wire_number(&self->pending, DEFAULT_SAMPLE_TYPE, string_id(self, column->name));
    }
    while (!ferror(self->out) && yprof_rows_next(&rows)) {
        begin_sample(self, &rows);
        for (size_t i = 1; i < rows.batch->column_count; i++) {
            const yprof_cell sum = yprof_rows_at(&rows, i);
            if (rows.batch->columns[i].type == YPROF_INT)
                wire_varint(&self->list, sum == YPROF_NIL ? 0 : (uint64_t)sum);
        }
        end_sample(self);
    }
    return yprof_rows_close(&rows);
}

static void release(profile *self)
{
    YPROF_RELEASE(&self->pending);
    YPROF_RELEASE(&self->text);
    YPROF_RELEASE(&self->sample);
    YPROF_RELEASE(&self->list);
    YPROF_RELEASE(&self->frames);
    yprof_interner_release(&self->strings);
    yprof_map_release(&self->mappings);
    YPROF_RELEASE(&self->modules);
    yprof_map_release(&self->functions);
    yprof_map_release(&self->locations);
}

static bool write_profile(void *state, const yprof_output *output, yprof_error *error)
{
    if (output->terminal)
        return yprof_fail(error, "a profile is binary; name a file with -o");
    const pprof_plugin *plugin = state;
    profile self = {.options = &plugin->export, .whole = plugin->whole, .out = output->stream};
    if (!gzip_begin(&self.gzip, error))
        return false;
    add_header(&self);
    const bool written =
        yprof_export_has_table(self.options) ? add_table(&self, error) : add_heap(&self, error);
    add_mappings(&self);
    if (written)
        gzip_write(&self.gzip, &self.pending, true, self.out);
    else
        deflateEnd(&self.gzip);
    release(&self);
    return written;
}

static bool open_pprof(void *state, const yprof_host *host, yprof_error *error)
{
    return yprof_export_open(state, host, "bytes", error);
}

static const yprof_option options[] = {
    YPROF_TABLE_OPTIONS("bytes (default), allocations, peak, leaked, lost; or a table's amount"),
    {"whole", YPROF_OPT_BOOL, "false", offsetof(pprof_plugin, whole),
     "keep allocators and their wrappers in the stacks"},
    YPROF_HEAP_OPTION,
    YPROF_PROCESS_OPTION,
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "pprof",
    .summary = "A heap or a table with stacks, for go tool pprof and its kin",
    .state_size = sizeof(pprof_plugin),
    .options = options,
    .open = open_pprof,
    .exporter = &(const yprof_exporter){.size = sizeof(yprof_exporter), .write = write_profile},
};
