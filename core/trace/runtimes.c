/* Tells a language's runtime from the user's functions that it runs. See docs/jit.md. */
#include "trace/wrappers.h"

typedef enum code_kind { CODE_WRAPPERS = 1, CODE_RUNTIME, CODE_USERS } code_kind;

static bool is_runtime_module(const char *path)
{
    /* clang-format off */
    static const char *const names[] = {
        "node", "nodejs", "libnode.so*", "libuv.so*", "libjvm.so", "libjava.so", "libnio.so",
        "libnet.so", "libzip.so", "python", "python3", "python3.*", "libpython3*", "mono",
        "mono-sgen", "libmono*", "mscorlib.dll.so", NULL};
    /* clang-format on */
    static const char *const paths[] = {"*/lib-dynload/*", "*/Microsoft.NETCore.App/*", NULL};
    return is_system_module(path) || name_matches_any(names, basename(path)) ||
           name_matches_any(paths, path);
}

/* A stub, or a part of the standard library. */
static bool is_runtime_function(const char *function, const char *file)
{
    /* clang-format off */
    static const char *const functions[] = {
        "[*", "RegExp:*", "java.*", "javax.*", "jdk.*", "sun.*", "System.*", "Microsoft.*",
        "Interop*", "object:*", "string:*", "dynamicClass::*", "Mono.*", "generic_trampoline_*",
        NULL};
    /* clang-format on */
    static const char *const files[] = {"node:*", "<frozen *", NULL};
    return name_matches_any(functions, function) || name_matches_any(files, file) ||
           (strstr(file, "/lib/python3") && !strstr(file, "-packages/"));
}

static bool is_generated(const yprof_names *names, uint32_t location_id)
{
    return names->locations.items[location_id].flags & LOCATION_GENERATED;
}

static code_kind find_kind(yprof_names *names, uint32_t location_id)
{
    size_t count = 0;
    const symbol *frames = names_symbols(names, location_id, &count);
    uint32_t depth = 0;
    while (depth < count && names_frame_role(names, location_id, depth) != FRAME_SITE)
        depth++;
    if (depth == count)
        return CODE_WRAPPERS;
    const char *module = names_text(names, names->locations.items[location_id].module);
    const char *function = names_text(names, frames[depth].function);
    const bool in_runtime =
        is_generated(names, location_id)
            ? is_runtime_function(function, names_text(names, frames[depth].file))
        : *module ? is_runtime_module(module)
                  : *function == '[';
    return in_runtime && !names_is_kept(names, frames[depth].function) ? CODE_RUNTIME : CODE_USERS;
}

static code_kind kind_of(yprof_names *names, uint32_t location_id)
{
    if (location_id >= names->code_kinds.count)
        YPROF_RESIZE(&names->code_kinds, names->locations.count);
    uint8_t *known = &names->code_kinds.items[location_id];
    return *known = *known ?: find_kind(names, location_id);
}

yprof_cell names_skip_runtime(yprof_names *names, yprof_cell stack)
{
    if (!names->has_generated || (uint64_t)stack >= names->nodes.count)
        return stack;
    names_load_uses(names);
    bool in_runtime = false;
    for (yprof_cell at = stack; at; at = names->nodes.items[at].parent) {
        const uint32_t location_id = names->nodes.items[at].location;
        if (in_runtime && !is_generated(names, location_id))
            continue;
        const code_kind kind = kind_of(names, location_id);
        if (kind == CODE_USERS)
            return in_runtime ? at : stack;
        in_runtime |= kind == CODE_RUNTIME;
    }
    return stack;
}
