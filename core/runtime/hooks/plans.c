#include "runtime/hooks/plans.h"

#include <sys/auxv.h>

#include "runtime/ring_writer.h"
#include "runtime/unwind/module_notes.h"

/* Each is a wait of up to a fifth of a second. */
enum { MAX_REQUESTS = 50 };

/* ---- Sets ---- */

static char description[YPROF_RECORD_MAX];

/* Returns the new size, which may be past the end. */
static size_t append(size_t size, const char *text)
{
    const size_t length = text ? strlen(text) + 1 : 1;
    if (size + length <= sizeof description)
        memcpy(description + size, text ?: "", length);
    return size + length;
}

/* Returns its size; 0 if it is too large. */
static size_t describe_set(const yprof_hook_set *set)
{
    size_t size = 0;
    for (const yprof_hook_group *group = set->groups; group < set->groups + set->count; group++) {
        const char *const texts[] = {group->title, group->prefixes, group->signature,
                                     group->sonames, group->evidence};
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
            size = append(size, texts[i]);
        for (const yprof_hook *hook = group->hooks; hook < group->hooks + group->count; hook++) {
            size = append(size, (char[]){(char)('0' + (hook->flags | group->flags)), '\0'}) - 1;
            size = append(append(size, hook->name), hook->companion);
        }
        size = append(size, NULL);
    }
    return size <= sizeof description && set->count <= YPROF_MAX_HOOK_GROUPS ? size : 0;
}

known_set plans_know_set(const yprof_hook_set *set)
{
    const size_t size = describe_set(set);
    return (known_set){set, size ? hash_bytes(0, description, size) : 0};
}

/* ---- Modules ---- */

static struct {
    plan_request request;
    char path[PATH_MAX];
} module_request;

static void find_path(const struct link_map *module, char path[PATH_MAX])
{
    const char *name = module->l_name;
    /* Without AT_BASE the loader was run as a command, and the kernel knows only that. */
    const ssize_t length =
        !*name && getauxval(AT_BASE) ? readlink("/proc/self/exe", path, PATH_MAX - 1) : 0;
    if (length > 0) {
        path[length] = '\0';
        return;
    }
    if (!*name)
        name = pointer_to(getauxval(AT_EXECFN));
    char *end = *name != '/' && getcwd(path, PATH_MAX - 1) ? stpcpy(strchr(path, 0), "/") : path;
    *(char *)mempcpy(end, name, strnlen(name, (size_t)(path + PATH_MAX - 1 - end))) = '\0';
}

/* A module that is being loaded cannot be found yet. Its file was just opened, so the stamp will
 * do. */
uint64_t plans_module_key(const struct link_map *module)
{
    module_note note = {.identity.is_program = !*module->l_name};
    struct dl_find_object found;
    if (_dl_find_object(module->l_ld, &found) == 0)
        identify_module(&found, &note);
    find_path(module, module_request.path);
    struct stat status;
    if (stat(module_request.path, &status) == 0)
        identify_by_stamp(&note.identity, &status);
    module_request.request = (plan_request){0, note.identity, note.start};
    return module_key(&note.identity, module_request.path);
}

/* ---- Plans ---- */

static union {
    hook_plan plan;
    char bytes[MAX_PLAN];
} copy;

static bool copy_plan(uint64_t key)
{
    const plan_store *store = &session->plans;
    const uint32_t generation = store->generation;
    const size_t at = store->slots[plan_slot(store, key)];
    const size_t size = at ? ((const hook_plan *)&store->words[at])->size : 0;
    if (!size || size > sizeof copy || at + words_for(size) > PLAN_WORDS)
        return false;
    memcpy(&copy, &store->words[at], size);
    atomic_thread_fence(memory_order_acquire);
    return store->generation == generation && copy.plan.key == key;
}

static bool find_plan(const known_set *set, uint64_t module)
{
    const process_image *image = image_current();
    return image && (copy_plan(plan_key(set->hash, module, 0)) ||
                     copy_plan(plan_key(set->hash, module, image->shared->pid)));
}

/* Returns the module's key. */
static uint64_t send_request(known_set *set, const struct link_map *module)
{
    if (!set->sent)
        set->sent =
            send_data_record(RECORD_HOOKS, HOOKS_SET, description, describe_set(set->set), NULL);
    const uint64_t key = plans_module_key(module);
    module_request.request.set = set->hash;
    send_data_record(RECORD_HOOKS, HOOKS_MODULE, &module_request,
                     sizeof(plan_request) + strlen(module_request.path) + 1, NULL);
    return key;
}

void plans_ask(known_set *set, const struct link_map *module, uint64_t key)
{
    if (!find_plan(set, key))
        send_request(set, module);
}

const hook_plan *plans_get(known_set *set, const struct link_map *module, uint64_t *key)
{
    for (int waits = 0; !find_plan(set, *key); waits++) {
        /* The store may have been cleared since the host answered. */
        if (waits)
            *key = send_request(set, module);
        ring_writer *writer = waits < MAX_REQUESTS ? writer_enter(NULL) : NULL;
        if (!writer)
            return NULL;
        writer_wait_for_host(writer);
        writer_leave(writer);
    }
    return &copy.plan;
}
