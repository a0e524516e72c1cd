#include "symbols/resolver_modules.h"
#include "symbols/worker.h"

/* Files that no running image maps stay loaded for the next one, such as a build's compiler. */
enum { MAX_IDLE_MODULES = 64, MAX_IDLE_BYTES = 64 << 20 };

enum { DOWNLOAD_NANOSECONDS = 2000000000 };

struct module {
    binary *binary; /* the worker's, until it has stopped */
    const module_identity *identity;
    const char *path;
    uint32_t build_id;   /* a string id */
    yprof_map locations; /* an address to its location + 1 */
    yprof_map functions; /* the same for whole functions, by their start */
    size_t users;
    bool has_file;
    size_t copied_bytes;
};

/* Addresses within a module; 0 is unknown. */
typedef struct call {
    module *code;
    uint64_t function, callee;
} call;

struct resolver {
    yprof_names *names;
    resolver_options options;
    worker *worker;
    debug_places places;           /* the worker's, until it has stopped */
    yprof_interner keys;           /* an identity and a path */
    YPROF_ARRAY(module *) modules; /* by key */
    YPROF_ARRAY(module *) idle;    /* longest idle first */
    YPROF_ARRAY(call) calls;       /* by location */
};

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
        free(*code);
    }
    YPROF_RELEASE(&self->modules);
    YPROF_RELEASE(&self->idle);
    YPROF_RELEASE(&self->calls);
    yprof_interner_release(&self->keys);
    free(self);
}

bool resolver_wait(resolver *self, int64_t timeout)
{
    return worker_wait(self->worker, timeout);
}

void resolver_cancel(resolver *self)
{
    worker_cancel(self->worker);
}

void resolver_collect(resolver *self, bool wait)
{
    worker_collect(self->worker, self->names, wait);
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

module *module_acquire(resolver *self, const module_identity *identity, const char *path)
{
    module *code = find_module(self, identity, path);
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
    elf_file *copy = YPROF_NEW(elf_file, 1);
    *copy = file;
    worker_add(self->worker, (job){JOB_LOAD, code->binary, .file = copy});
}

void module_offer_exports(resolver *self, module *code, const void *functions, size_t size)
{
    void *copy = memcpy(YPROF_NEW(char, size), functions, size);
    worker_add(self->worker, (job){JOB_EXPORTS, code->binary, .exports = {copy, size}});
}

static uint32_t locate(resolver *self, module *code, uint64_t address, bool whole_function)
{
    uint64_t *known = yprof_map_slot(whole_function ? &code->functions : &code->locations, address);
    if (!*known) {
        const uint32_t location_id = names_add_location(self->names, code->path, address);
        names_set_origin(self->names, location_id, code->build_id,
                         (code->identity->is_program ? LOCATION_IN_PROGRAM : 0) |
                             (whole_function ? LOCATION_WHOLE_FUNCTION : 0));
        *known = (uint64_t)location_id + 1;
        worker_add(self->worker, (job){JOB_DESCRIBE, code->binary,
                                       .describe = {address, location_id, whole_function}});
    }
    return (uint32_t)(*known - 1);
}

uint32_t module_location(resolver *self, module *code, uint64_t address)
{
    return locate(self, code, address, false);
}

void module_add_call(resolver *self, module *code, uint64_t address, uint64_t function,
                     uint64_t callee)
{
    const uint32_t location_id = module_location(self, code, address);
    if (location_id >= self->calls.count)
        YPROF_RESIZE(&self->calls, (size_t)location_id + 1);
    self->calls.items[location_id] = (call){code, function, callee};
}

uint32_t resolver_with_callee(resolver *self, uint32_t stack, uint32_t inner)
{
    const uint32_t outer = self->names->nodes.items[stack].location;
    if (stack == 0 || outer >= self->calls.count || !self->calls.items[outer].callee)
        return stack;
    const call *from = &self->calls.items[outer];
    const call *to = inner < self->calls.count ? &self->calls.items[inner] : NULL;
    if (to && to->code == from->code && (to->function == from->callee || !to->function))
        return stack;
    return names_child(self->names, stack, locate(self, from->code, from->callee, true));
}
