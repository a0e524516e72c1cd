#include "hooks/planner.h"

#include "hooks/module_plan.h"
#include "protocol/code_writer.h"
#include "protocol/records.h"

enum { MAX_SETS = 256 };

static bool has_plan(const hook_planner *self, uint64_t key)
{
    return self->store->slots[plan_slot(self->store, key)];
}

static void clear_store(hook_planner *self)
{
    for (size_t i = 0; i < PLAN_SLOTS; i++)
        self->store->slots[i] = 0;
    self->store->generation++;
    self->plans = self->words = 0;
}

static void publish(hook_planner *self, const hook_plan *start, const module_plan *made)
{
    hook_plan header = *start;
    const size_t patches_size = made->patches.count * sizeof(planned_patch);
    const size_t words = words_for(sizeof header + patches_size + strlen(made->missed) + 1);
    if (self->plans == PLAN_SLOTS / 2 || 1 + self->words + words > PLAN_WORDS)
        clear_store(self);
    header.size = (uint32_t)(words * sizeof(uint64_t));
    header.count = (uint32_t)made->patches.count;
    header.groups = made->groups;
    const size_t at = 1 + self->words;
    char *end = mempcpy(&self->store->words[at], &header, sizeof header);
    if (patches_size)
        memcpy(end, made->patches.items, patches_size);
    memcpy(end + patches_size, made->missed, strlen(made->missed) + 1);
    self->store->slots[plan_slot(self->store, header.key)] = (uint16_t)at;
    self->words += words;
    self->plans++;
}

static void plan_module(hook_planner *self, pid_t pid, const plan_request *request,
                        const char *path)
{
    const wanted_set *set = (const wanted_set *)yprof_map_get(&self->sets, request->set);
    const uint64_t key = module_key(&request->identity, path);
    const uint64_t public_key = plan_key(request->set, key, 0);
    const uint64_t private_key = plan_key(request->set, key, pid);
    if (!set || request->identity.build_id_size > BUILD_ID_MAX || has_plan(self, public_key) ||
        has_plan(self, private_key))
        return;
    module_file module;
    const bool readable = module_file_open(&module, pid, request, path);
    module_plan made = module_plan_make(set, readable ? &module : NULL, path);
    publish(self,
            &(hook_plan){module.is_public ? public_key : private_key, .start = module.start,
                         .end = module.end},
            &made);
    YPROF_RELEASE(&made.patches);
    module_file_close(&module);
}

void hook_planner_handle(hook_planner *self, pid_t pid, int64_t kind, const char *data, size_t size)
{
    if (kind == HOOKS_SET) {
        const uint64_t hash = hash_bytes(0, data, size);
        if (!yprof_map_get(&self->sets, hash) && self->sets.count < MAX_SETS)
            *yprof_map_slot(&self->sets, hash) = (uintptr_t)wanted_set_new(data, size);
    } else if (kind == HOOKS_MODULE && size > sizeof(plan_request)) {
        plan_request request;
        memcpy(&request, data, sizeof request);
        plan_module(self, pid, &request, data + sizeof request);
    }
}

void hook_planner_release(hook_planner *self)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->sets, at));)
        wanted_set_free((wanted_set *)at->value);
    yprof_map_release(&self->sets);
}

bool hooks_can_work(void)
{
#ifdef __x86_64__
    void *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    const int writer = code_writer_open();
    const bool written = code_write(writer, true, (uintptr_t)page, "", 1);
    if (writer >= 0)
        close(writer);
    munmap(page, 1);
    return written;
#else
    return false;
#endif
}
