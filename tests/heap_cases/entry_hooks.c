/* A third party's hooks on the functions of entry_shapes.cpp. Each adds to the result. */
#include <yprof/hooks.h>

#define HOOK(name, function, ...)                                                                  \
    {                                                                                              \
        name, (void (*)(void))(function), __VA_ARGS__                                              \
    }

static long add_thousand(yprof_hooked hooked, long value)
{
    return ((long (*)(long))yprof_definition_of(hooked)->original)(value) + 1000;
}

static void *second_original;

static long double_it(long value)
{
    return ((long (*)(long))second_original)(value)*2;
}

static const yprof_hook first_hooks[] = {
    HOOK("branch", add_thousand),
    HOOK("load", add_thousand),
    HOOK("call", add_thousand),
    HOOK("indirect_call", add_thousand),
    HOOK("padded", add_thousand),
    HOOK("landing", add_thousand),
    HOOK("loop", add_thousand, YPROF_HOOK_OPTIONAL),
    HOOK("cramped", add_thousand, YPROF_HOOK_OPTIONAL),
};

static const yprof_hook second_hook = HOOK("shape_load", double_it, .only = &second_original);

static const yprof_hook_set first = {
    sizeof first,
    &(const yprof_hook_group){"shapes", first_hooks, sizeof first_hooks / sizeof *first_hooks,
                              .prefixes = "shape_"},
    1,
};

static const yprof_hook_set second = {sizeof second,
                                      &(const yprof_hook_group){"shapes", &second_hook, 1}, 1};

long shape_load(long value);

void yprof_start_hooks(const yprof_runtime *runtime)
{
    second_original = (void *)shape_load;
    runtime->hook(&first);
    runtime->hook(&second);
}
