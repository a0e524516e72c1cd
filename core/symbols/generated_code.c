#include "symbols/generated_code.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/code_sample.h"
#include "symbols/jit_names.h"
#include "symbols/perf_map.h"

#define UNNAMED "[jit]"
#define DOUBT_MARK " [uncertain]"

enum {
    /* A line that a round reads may be newer than that round's frames, and than the next one's. */
    DOUBTFUL_ROUNDS = 2,
    MAX_PENDING = 1 << 17,
};

/* An address that ran before the map named it. It has a location of its own, to be named later. */
typedef struct pending_frame {
    uint64_t address;
    uint64_t first_line; /* earlier ones were written before it ran */
    uint32_t location;
    code_match at_exit;
    code_sample code;
} pending_frame;

struct generated_code {
    yprof_names *names;
    perf_map map;
    int memory;
    size_t users; /* its image, and those forked from it */
    generated_code *parent;
    uint64_t inherited_lines; /* those of the parent's map at the fork */

    bool expects_dump;
    bool is_buffered; /* lines have come after their code ran */
    uint64_t earlier_lines, settled_lines;
    YPROF_ARRAY(pending_frame) pending;
    yprof_map pending_locations; /* an address to its location + 1 */

    yprof_map locations; /* the same for all that were asked for in this version */
    uint64_t version;
    bool has_doubtful, has_unnamed; /* among those */
};

/* ---- Locations ---- */

static const yprof_frame unnamed_frame = {.function = UNNAMED, .file = "", .module = ""};

#define SHARED_LOCATION UINT32_MAX

static uint32_t add_location(generated_code *self, uint64_t address)
{
    const uint32_t id = names_add_location(self->names, "", address);
    names_set_origin(self->names, id, 0, LOCATION_GENERATED);
    return id;
}

/* Names a location, or finds the one that all of the function's code shares. */
static uint32_t describe(generated_code *self, uint32_t id, const map_entry *entry, bool doubtful)
{
    jit_name name = jit_name_parse(entry->name, self->map.file.is_dump);
    char *function = yprof_format("%s%s", name.function, doubtful ? DOUBT_MARK : "");
    const yprof_frame frame = {function, name.file, "", .line = name.line};
    if (id == SHARED_LOCATION)
        id = names_frame_location(self->names, &frame);
    else
        names_describe(self->names, id, &frame, 1);
    names_set_origin(self->names, id, 0, LOCATION_GENERATED);
    free(function);
    jit_name_release(&name);
    return id;
}

static void add_doubt(generated_code *self, uint32_t id)
{
    yprof_frame frame;
    names_frames(self->names, id, &frame, 1);
    if (strstr(frame.function, DOUBT_MARK))
        return;
    char *function = yprof_format("%s" DOUBT_MARK, frame.function);
    frame.function = function;
    names_describe(self->names, id, &frame, 1);
    free(function);
}

/* A buffered line tells late that code was replaced, so the old name must be open to doubt. */
static uint32_t location_of_entry(generated_code *self, map_entry *entry)
{
    if (!entry->location) {
        entry->has_own_location = self->is_buffered;
        const uint32_t id = self->is_buffered ? add_location(self, entry->start) : SHARED_LOCATION;
        entry->location = describe(self, id, entry, false) + 1;
    }
    return entry->location - 1;
}

/* ---- Frames that wait for their line ---- */

/* A JVM frees and reuses the space of methods, but keeps its interpreter and stubs. */
static bool may_be_outdated(const generated_code *self, const map_entry *entry)
{
    return self->map.file.is_dump && is_jvm_method(entry->name);
}

/* False if it has to wait on. */
static bool settle(generated_code *self, const pending_frame *frame)
{
    const map_entry *entry = perf_map_find(&self->map, frame->address);
    if (!entry || entry->line < frame->first_line)
        return false;
    const bool is_dump = self->map.file.is_dump;
    const code_match match =
        is_dump && !may_be_outdated(self, entry)
            ? CODE_SAME
            : code_sample_compare(&frame->code, self->memory, frame->address) ?: frame->at_exit;
    if (match != CODE_DIFFERENT) {
        describe(self, frame->location, entry,
                 match != CODE_SAME || (!is_dump && entry->replaced_in));
        self->is_buffered |= !is_dump;
    }
    return true;
}

/* Returns whether any was settled. */
static bool settle_pending(generated_code *self)
{
    const size_t count = self->pending.count;
    size_t kept = 0;
    YPROF_EACH (frame, &self->pending) {
        if (settle(self, frame))
            yprof_map_remove(&self->pending_locations, frame->address);
        else
            self->pending.items[kept++] = *frame;
    }
    self->pending.count = kept;
    return kept < count;
}

/* `guess` is what an earlier dump had there, or NULL. */
static uint32_t add_pending(generated_code *self, uint64_t address, const map_entry *guess)
{
    const pending_frame frame = {address, self->earlier_lines, add_location(self, address),
                                 .code = code_sample_take(self->memory, address)};
    if (guess)
        describe(self, frame.location, guess, true);
    else
        names_describe(self->names, frame.location, &unnamed_frame, 1);
    if (guess && settle(self, &frame))
        return frame.location;
    YPROF_PUSH(&self->pending, frame);
    *yprof_map_slot(&self->pending_locations, address) = (uint64_t)frame.location + 1;
    return frame.location;
}

void generated_code_exiting(generated_code *self)
{
    YPROF_EACH (frame, &self->pending)
        frame->at_exit = code_sample_compare(&frame->code, self->memory, frame->address);
}

/* ---- Look-ups ---- */

/* What the images that it was forked from have at the address. */
static const map_entry *find_inherited(const generated_code *self, uint64_t address, bool *doubtful)
{
    for (; self->parent; self = self->parent) {
        const map_entry *entry = perf_map_find(&self->parent->map, address);
        if (entry) {
            *doubtful =
                entry->line >= self->inherited_lines || may_be_outdated(self->parent, entry);
            return entry;
        }
    }
    return NULL;
}

static uint32_t locate(generated_code *self, uint64_t address)
{
    const uint64_t pending = yprof_map_get(&self->pending_locations, address);
    if (pending)
        return (uint32_t)(pending - 1);
    const perf_map *map = &self->map;
    map_entry *entry = perf_map_find(map, address);
    const bool has_room = self->pending.count < MAX_PENDING;
    if (entry && may_be_outdated(self, entry)) {
        self->has_doubtful |= !has_room || entry->line >= self->earlier_lines;
        return has_room ? add_pending(self, address, entry)
                        : describe(self, SHARED_LOCATION, entry, true);
    }
    if (entry) {
        const bool is_new = entry->replaced_in && map->round - entry->replaced_in < DOUBTFUL_ROUNDS;
        const bool doubtful = is_new || map->file.is_behind;
        self->has_doubtful |= doubtful;
        return doubtful ? describe(self, SHARED_LOCATION, entry, true)
                        : location_of_entry(self, entry);
    }
    bool doubtful = false;
    const map_entry *inherited = find_inherited(self, address, &doubtful);
    /* Where no name can come, one location for all keeps the stacks few. */
    if (!inherited && has_room && (map->file.file >= 0 || self->expects_dump))
        return add_pending(self, address, NULL);
    self->has_unnamed = true;
    return inherited ? describe(self, SHARED_LOCATION, inherited, doubtful)
                     : names_frame_location(self->names, &unnamed_frame);
}

uint32_t generated_code_location(generated_code *self, uint64_t address)
{
    const uint64_t known = yprof_map_get(&self->locations, address);
    if (known)
        return (uint32_t)(known - 1);
    const uint32_t id = locate(self, address);
    *yprof_map_slot(&self->locations, address) = (uint64_t)id + 1;
    return id;
}

uint64_t generated_code_version(const generated_code *self)
{
    return self->version;
}

/* ---- Rounds ---- */

void generated_code_begin_round(generated_code *self)
{
    perf_map *map = &self->map;
    const int file = map->file.file;
    map->round++;
    self->earlier_lines = self->settled_lines;
    perf_map_read(map);
    const bool has_grown = map->lines != self->settled_lines || map->file.file != file;
    self->settled_lines = map->lines;
    const bool settled = has_grown && settle_pending(self);
    YPROF_EACH (old, &map->replaced)
        if (old->has_own_location)
            add_doubt(self, old->location);
    if (settled || map->replaced.count || self->has_doubtful || (has_grown && self->has_unnamed)) {
        yprof_map_release(&self->locations);
        self->version++;
        self->has_doubtful = self->has_unnamed = false;
    }
    map->replaced.count = 0;
}

/* ---- Opening and closing ---- */

static bool has_dump_option(int64_t pid, const char *list)
{
    char *path = yprof_format("/proc/%" PRId64 "/%s", pid, list);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return false;
    char *item = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&item, &capacity, '\0', file) > 0)
        found = strstr(item, "-XX:+DumpPerfMapAtExit");
    free(item);
    fclose(file);
    return found;
}

generated_code *generated_code_open(yprof_names *names, int64_t pid, uint64_t since,
                                    generated_code *parent)
{
    generated_code *self = YPROF_NEW(generated_code, 1);
    *self = (generated_code){names, .users = 1, .parent = parent, .version = 1};
    if (parent) {
        parent->users++;
        perf_map_read(&parent->map);
        self->inherited_lines = parent->map.lines;
    }
    char *memory = yprof_format("/proc/%" PRId64 "/mem", pid);
    self->memory = open(memory, O_RDONLY | O_CLOEXEC);
    free(memory);
    self->expects_dump = has_dump_option(pid, "cmdline") || has_dump_option(pid, "environ");
    perf_map_open(&self->map, pid, since);
    perf_map_read(&self->map);
    self->earlier_lines = self->settled_lines = self->map.lines;
    return self;
}

void generated_code_close(generated_code *self)
{
    if (!self)
        return;
    do
        generated_code_begin_round(self);
    while (self->map.file.is_behind && self->pending.count);
    perf_map_file_close(&self->map.file);
    if (self->memory >= 0)
        close(self->memory);
    YPROF_RELEASE(&self->pending);
    yprof_map_release(&self->pending_locations);
    yprof_map_release(&self->locations);
    while (self && --self->users == 0) {
        generated_code *parent = self->parent;
        perf_map_close(&self->map);
        free(self);
        self = parent;
    }
}
