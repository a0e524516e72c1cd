#include "hooks/module_plan.h"

#include <stdarg.h>

#include "hooks/relocate.h"

typedef struct planning {
    module_plan plan;
    const module_file *module;
    const char *file; /* for messages */
    found_functions found;
    uint64_t fitting; /* the groups whose signature it has */
} planning;

YPROF_PRINTF(2) static void miss(module_plan *plan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*plan->missed)
        vsnprintf(plan->missed, sizeof plan->missed, format, arguments);
    va_end(arguments);
}

static bool has_soname(const module_file *module, const wanted_group *group)
{
    for (text_span names = whole_text(group->sonames), name; next_word(&names, " ", &name);)
        if (strncmp(module->soname, name.start, name.length) == 0)
            return true;
    return !*group->sonames;
}

static bool defines_any(const planning *self, text_span prefix, text_span choices, uint32_t flags)
{
    for (text_span name; next_word(&choices, "|", &name);)
        if (found_functions_next(&self->found, prefix, name, flags, NULL))
            return true;
    return false;
}

/* A signature counts local functions if the group's first hook does. */
static bool has_signature(const planning *self, const wanted_group *group, text_span prefix)
{
    const uint32_t flags = group->hooks.count ? group->hooks.items[0].flags : 0;
    for (text_span all = whole_text(group->signature), choices; next_word(&all, " ", &choices);)
        if (!defines_any(self, prefix, choices, flags))
            return false;
    return true;
}

static bool is_planned(const module_plan *plan, uint64_t function)
{
    YPROF_EACH (patch, &plan->patches)
        if (patch->function == function)
            return true;
    return false;
}

/* Returns NULL, or why one of its definitions cannot be patched. */
static const char *plan_hook(planning *self, const wanted_hook *hook, text_span prefix,
                             planned_patch blank)
{
    const found_function *companion = found_functions_next(
        &self->found, prefix, whole_text(hook->companion), YPROF_HOOK_LOCAL, NULL);
    blank.companion = companion ? companion->function.address : 0;
    const text_span name = whole_text(hook->name);
    const char *obstacle = NULL;
    for (const found_function *each = NULL;
         (each = found_functions_next(&self->found, prefix, name, hook->flags, each));) {
        if (is_planned(&self->plan, each->function.address))
            continue;
        /* Global ones of one name are versions of one function. */
        const found_function *next =
            found_functions_next(&self->found, prefix, name, hook->flags, each);
        if (next && each->function.rank < RANK_GLOBAL && !(hook->flags & YPROF_HOOK_CLONES) &&
            next->function.address != each->function.address)
            return "is defined twice";
        if (self->plan.patches.count == MAX_PATCHES)
            return "is one too many";
        planned_patch patch = blank;
        const char *failure = relocate_entry(self->module, &each->function, &patch);
        if (!failure)
            YPROF_PUSH(&self->plan.patches, patch);
        obstacle = obstacle ?: failure;
    }
    return obstacle;
}

/* All or nothing: with malloc hooked but not free, every block would be a leak. */
static void plan_group(planning *self, uint16_t index, text_span prefix)
{
    const wanted_group *group = &self->found.set->groups.items[index];
    const size_t before = self->plan.patches.count;
    for (size_t i = 0; i < group->hooks.count; i++) {
        const wanted_hook *hook = &group->hooks.items[i];
        const char *obstacle =
            plan_hook(self, hook, prefix, (planned_patch){.group = index, .hook = (uint16_t)i});
        if (obstacle && !(hook->flags & YPROF_HOOK_OPTIONAL)) {
            miss(&self->plan, "has %s in %s, which cannot be hooked: its %.*s%s %s", group->title,
                 self->file, (int)prefix.length, prefix.start, hook->name, obstacle);
            self->plan.patches.count = before;
            return;
        }
    }
    if (*group->signature || self->plan.patches.count > before)
        self->plan.groups |= (uint64_t)1 << index;
}

static void plan_groups(planning *self)
{
    self->plan.patches.count = self->plan.groups = self->fitting = 0;
    *self->plan.missed = '\0';
    const wanted_set *set = self->found.set;
    for (size_t i = 0; self->found.all.count && i < set->groups.count; i++) {
        const wanted_group *group = &set->groups.items[i];
        for (text_span prefixes = prefixes_of(group), prefix; next_prefix(&prefixes, &prefix);) {
            if (has_soname(self->module, group) && has_signature(self, group, prefix)) {
                self->fitting |= (uint64_t)1 << i;
                plan_group(self, (uint16_t)i, prefix);
            }
        }
    }
}

/* A group whose code the module has without its symbols, or NULL. */
static const wanted_group *find_stripped(const planning *self)
{
    const wanted_set *set = self->found.set;
    const char *evidence[YPROF_MAX_HOOK_GROUPS];
    bool any = false;
    YPROF_EACH (group, &set->groups) {
        bool fits = false;
        for (size_t i = 0; i < set->groups.count; i++)
            fits |= self->fitting >> i & 1 && strcmp(set->groups.items[i].title, group->title) == 0;
        evidence[group - set->groups.items] = fits ? "" : group->evidence;
        any |= !fits && *group->evidence;
    }
    const uint32_t found =
        any ? module_find_constants(self->module, evidence, set->groups.count) : 0;
    return found ? &set->groups.items[__builtin_ctz(found)] : NULL;
}

static bool has_any_soname(const module_file *module, const wanted_set *set)
{
    YPROF_EACH (group, &set->groups)
        if (has_soname(module, group))
            return true;
    return false;
}

module_plan module_plan_make(const wanted_set *set, const module_file *module, const char *path)
{
    planning self = {.module = module, .file = basename(path), .found.set = set};
    if (!module) {
        miss(&self.plan, "has loaded %s, which yprof cannot read, so nothing in it is hooked",
             path);
        return self.plan;
    }
    if (has_any_soname(module, set))
        module_visit_functions(module, found_functions_add, &self.found);
    plan_groups(&self);
    const wanted_group *stripped = find_stripped(&self);
    if (stripped && module_visit_debug_functions(module, path, found_functions_add, &self.found)) {
        plan_groups(&self);
        stripped = find_stripped(&self);
    }
    if (stripped)
        miss(&self.plan,
             "has %s in %s without its symbols, so not all its calls are recorded; do not strip "
             "it, or install its debug file",
             stripped->title, self.file);
    YPROF_RELEASE(&self.found.all);
    return self.plan;
}
