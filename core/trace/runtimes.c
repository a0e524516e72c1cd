#include "trace/runtimes.h"

#include "trace/wrappers.h"

bool names_in_runtime(yprof_names *names, uint32_t location_id)
{
    /* clang-format off */
    static const char *const modules[] = {
        "*/node", "*/nodejs", "*/libnode.so*", "*/libuv.so*", "*/libjvm.so", "*/libjava.so",
        "*/libnio.so", "*/python", "*/python3", "*/libpython3*", "*/lib-dynload/*",
        "*/Microsoft.NETCore.App/*", "*/mono", "*/mono-sgen", "*/libmono*", "*/mscorlib.dll.so",
        NULL};
    static const char *const functions[] = {
        "[*", "RegExp:*", "java.*", "javax.*", "jdk.*", "sun.*", "System.*", "Microsoft.*",
        "Interop*", "object:*", "string:*", "dynamicClass::*", NULL};
    static const char *const files[] = {"node:*", "<frozen *", NULL};
    /* clang-format on */
    const char *module = names_text(names, names->locations.items[location_id].module);
    if (*module)
        return is_system_module(module) || name_matches_any(modules, module) ||
               strncmp(basename(module), "python3.", strlen("python3.")) == 0;
    size_t count = 0;
    const symbol frame = *names_symbols(names, location_id, &count);
    const char *function = names_text(names, frame.function);
    const char *file = names_text(names, frame.file);
    if (!names_is_generated(names, location_id))
        return *function == '[';
    return name_matches_any(functions, function) || name_matches_any(files, file) ||
           (strstr(file, "/lib/python3") && !strstr(file, "-packages/"));
}
