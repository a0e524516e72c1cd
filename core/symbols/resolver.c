#include "symbols/resolver_state.h"

#include <time.h>
#include <xxhash.h>

/* Files that no running image maps stay loaded for the next one, such as a build's compiler. */
enum { MAX_IDLE_MODULES = 64, MAX_IDLE_BYTES = 64 << 20 };

enum { DOWNLOAD_NANOSECONDS = 2000000000 };

resolver *resolver_new(yprof_names *names, const resolver_options *options)
{
    resolver *self = YPROF_NEW(resolver, 1);
    self->names = names;
    self->options = *options;
    self->places.downloads.left = options->system_debug_info ? INT64_MAX : DOWNLOAD_NANOSECONDS;
    elf_version(EV_CURRENT);
    self->worker = worker_new();
    return self;
}

static void close_code(module *code)
{
    code_file_close(&code->file);
    jumps_release(&code->jumps);
}

void resolver_free(resolver *self)
{
    if (!self)
        return;
    worker_free(self->worker);
    if (self->places.downloads.exceeded)
        fputs(
            "yprof: gave up on slow downloads from DEBUGINFOD_URLS; --debug-info waits for them\n",
            stderr);
    YPROF_EACH (code, &self->modules) {
        binary_free((*code)->binary);
        yprof_map_release(&(*code)->locations);
        yprof_map_release(&(*code)->functions);
        yprof_map_release(&(*code)->marks);
        yprof_map_release(&(*code)->pointer_chains);
        close_code(*code);
        free(*code);
    }
    YPROF_RELEASE(&self->modules);
    YPROF_RELEASE(&self->idle);
    YPROF_RELEASE(&self->calls);
    YPROF_RELEASE(&self->chains);
    yprof_map_release(&self->direct_chains);
    yprof_map_release(&self->by_caller);
    yprof_interner_release(&self->keys);
    free(self);
}

bool resolver_collect(resolver *self, int64_t timeout)
{
    return worker_collect(self->worker, self->names, timeout);
}

void resolver_cancel(resolver *self)
{
    worker_cancel(self->worker);
}

yprof_names *resolver_names(const resolver *self)
{
    return self->names;
}

uint32_t resolver_pseudo_location(resolver *self, const char *name)
{
    return names_frame_location(self->names,
                                &(yprof_frame){.function = name, .file = "", .module = ""});
}

static module *find_module(resolver *self, const module_identity *identity, const char *path)
{
    YPROF_ARRAY(char) key = {0};
    YPROF_EXTEND(&key, identity, sizeof *identity);
    YPROF_EXTEND(&key, path, strlen(path));
    const uint32_t id = yprof_intern(&self->keys, key.items, key.count);
    YPROF_RELEASE(&key);
    if (id == self->modules.count) {
        const char *kept = self->keys.entries.items[id].bytes;
        module *code = YPROF_NEW(module, 1);
        code->identity = (const module_identity *)kept;
        code->path = kept + sizeof *identity;
        const bool with_dwarf = wants_debug_info(identity, path, self->options.system_debug_info);
        code->binary = binary_new(code->identity, code->path, with_dwarf, &self->places);
        char build_id[BUILD_ID_TEXT] = "";
        build_id_text(identity, build_id);
        code->build_id = names_intern(self->names, build_id);
        YPROF_PUSH(&self->modules, code);
    }
    return self->modules.items[id];
}

static void remove_idle(resolver *self, const module *code)
{
    size_t kept = 0;
    YPROF_EACH (idle, &self->idle)
        if (*idle != code)
            self->idle.items[kept++] = *idle;
    self->idle.count = kept;
}

/* Until the file system's clock has ticked, a file can change again and keep its change time. One
 * that keeps no fractions may count in steps of two seconds. */
static bool may_change_unseen(const module_identity *identity)
{
    enum { SECOND = 1000000000, LONGEST_TICK = SECOND / 50 };
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t age = (int64_t)((uint64_t)now.tv_sec * SECOND + now.tv_nsec - identity->changed);
    return !identity->build_id_size &&
           age < LONGEST_TICK + (identity->changed % SECOND ? 0 : 2 * SECOND);
}

static uint64_t hash_contents(const char *path, const module_identity *identity)
{
    elf_file_survive_truncation(true);
    elf_file file = elf_file_open(path, identity);
    size_t size = 0;
    const char *bytes = elf_rawfile(file.elf, &size);
    const uint64_t hash = bytes ? XXH3_64bits(bytes, size) : 0;
    elf_file_close(&file);
    elf_file_survive_truncation(false);
    return hash;
}

module *module_acquire(resolver *self, const module_identity *identity, const char *path)
{
    module_identity version = *identity;
    if (may_change_unseen(identity))
        version.changed ^= hash_contents(path, identity);
    module *code = find_module(self, &version, path);
    if (code->users++ == 0)
        remove_idle(self, code);
    return code;
}

static bool too_many_idle(const resolver *self)
{
    size_t bytes = 0;
    YPROF_EACH (idle, &self->idle)
        bytes += (*idle)->copied_bytes;
    return self->idle.count > MAX_IDLE_MODULES || bytes > MAX_IDLE_BYTES;
}

void module_release(resolver *self, module *code)
{
    if (--code->users > 0)
        return;
    YPROF_PUSH(&self->idle, code);
    while (too_many_idle(self)) {
        module *oldest = self->idle.items[0];
        remove_idle(self, oldest);
        oldest->has_file = false;
        oldest->copied_bytes = 0;
        close_code(oldest);
        worker_add(self->worker, (job){JOB_UNLOAD, oldest->binary});
    }
}

bool module_lacks_file(const module *code)
{
    return !code->has_file;
}

void module_offer_file(resolver *self, module *code, const char *path)
{
    const elf_file file = code->has_file ? (elf_file){0} : elf_file_open(path, code->identity);
    if (!file.elf)
        return;
    code->has_file = true;
    code->copied_bytes = file.copied_bytes;
    close_code(code);
    code->file.file = elf_file_map_again(&file, path);
    elf_file *copy = YPROF_NEW(elf_file, 1);
    *copy = file;
    worker_add(self->worker, (job){JOB_LOAD, code->binary, .file = copy});
}

void module_offer_exports(resolver *self, module *code, const void *functions, size_t size)
{
    void *copy = memcpy(YPROF_NEW(char, size), functions, size);
    worker_add(self->worker, (job){JOB_EXPORTS, code->binary, .exports = {copy, size}});
}

uint32_t resolver_add_location(resolver *self, module *code, code_place place)
{
    const uint32_t location_id = names_add_location(self->names, code->path, place.address);
    names_set_origin(self->names, location_id, code->build_id,
                     place.flags | (code->identity->is_program ? LOCATION_IN_PROGRAM : 0));
    YPROF_RESIZE(&self->calls, (size_t)location_id + 1);
    self->calls.items[location_id].code = code;
    worker_add(self->worker, (job){JOB_DESCRIBE, code->binary, .describe = {place, location_id}});
    return location_id;
}

uint32_t resolver_locate(resolver *self, module *code, uint64_t address, uint32_t flags)
{
    yprof_map *all = flags ? &code->functions : &code->locations;
    uint64_t *known = yprof_map_slot(flags & LOCATION_TAIL_CALL ? &code->marks : all, address);
    if (!*known)
        *known = (uint64_t)resolver_add_location(self, code, (code_place){address, 0, flags}) + 1;
    return (uint32_t)(*known - 1);
}

uint32_t module_location(resolver *self, module *code, uint64_t address)
{
    return resolver_locate(self, code, address, 0);
}
