#include "trace/wrappers.h"

#include <yprof/waits.h>

enum { UNDECIDED, NO_RULE, SKIPPED, KEPT };

static const char own_prefix[] = "own=";

static const char *module_of(yprof_names *names, uint32_t location_id)
{
    return names_text(names, names->locations.items[location_id].module);
}

bool is_system_module(const char *module)
{
    static const char *const modules[] = {
        "ld-*",       "ld.so*",     "ld64.so*",    "libc.so*",   "libc-*",     "libstdc++.*",
        "libc++*",    "libgcc_s.*", "libpthread*", "libdl.*",    "libdl-*",    "libnss_*",
        "libresolv*", "libgomp*",   "libomp*",     "libiomp5.*", "libyprof_*", NULL};
    return name_matches_any(modules, basename(module));
}

/* ---- Rules ---- */

static const char *own_pattern(const char *mode)
{
    return strncmp(mode, own_prefix, strlen(own_prefix)) == 0 ? mode + strlen(own_prefix) : NULL;
}

bool check_site_mode(const char *mode, yprof_error *error)
{
    return strcmp(mode, "own") == 0 || strcmp(mode, "lines") == 0 || strcmp(mode, "default") == 0 ||
           (own_pattern(mode) && *own_pattern(mode)) ||
           yprof_fail(error, "unknown kind of site \"%s\"; valid: own, own=PATTERN, lines, default",
                      mode);
}

static void set_default_mode(site_rules *rules)
{
    rules->own_code = rules->by_line = false;
    YPROF_EACH (pattern, &rules->own_patterns)
        free(*pattern);
    YPROF_RELEASE(&rules->own_patterns);
}

static void set_mode(site_rules *rules, const char *mode)
{
    if (strcmp(mode, "default") == 0)
        set_default_mode(rules);
    rules->by_line |= strcmp(mode, "lines") == 0;
    rules->own_code |= strcmp(mode, "own") == 0 || own_pattern(mode);
    if (own_pattern(mode))
        YPROF_PUSH(&rules->own_patterns, yprof_format("*%s*", own_pattern(mode)));
}

static void forget_rulings(yprof_names *names)
{
    YPROF_EACH (verdict, &names->verdicts)
        verdict->rule = UNDECIDED;
    YPROF_RELEASE(&names->code_kinds);
}

void names_add_rule(yprof_names *names, const char *rule)
{
    YPROF_PUSH(&names->rules.all, yprof_copy(rule));
    if (*rule == RULE_MODE)
        set_mode(&names->rules, rule + 1);
    forget_rulings(names);
}

void names_clear_rules(yprof_names *names)
{
    YPROF_EACH (rule, &names->rules.all)
        free(*rule);
    YPROF_RELEASE(&names->rules.all);
    set_default_mode(&names->rules);
    forget_rulings(names);
}

static uint8_t apply_rules(const site_rules *rules, const char *function)
{
    for (size_t i = rules->all.count; i-- > 0;) {
        const char *rule = rules->all.items[i];
        if (*rule != RULE_MODE && name_matches(rule + (*rule == RULE_KEEP), function))
            return *rule == RULE_KEEP ? KEPT : SKIPPED;
    }
    return NO_RULE;
}

/* ---- Frames ---- */

static function_verdict *verdict_slot(yprof_names *names, uint32_t function)
{
    if (function >= names->verdicts.count)
        YPROF_RESIZE(&names->verdicts, (size_t)function + 1);
    return &names->verdicts.items[function];
}

uint32_t names_unmarked(yprof_names *names, uint32_t function)
{
    function_verdict *verdict = verdict_slot(names, function);
    if (!verdict->unmarked) {
        const char *text = names_text(names, function);
        const char *mark = strstr(text, " [or ") ?: strstr(text, " [tail call]") ?: strstr(text, " [uncertain]");
        verdict->unmarked = mark ? names_string(names, text, (size_t)(mark - text)) : function;
    }
    return verdict->unmarked;
}

function_verdict *names_verdict(yprof_names *names, uint32_t function)
{
    function = names_unmarked(names, function);
    function_verdict *verdict = verdict_slot(names, function);
    if (!verdict->name)
        verdict->name = kind_of_name(names_text(names, function));
    if (verdict->rule == UNDECIDED)
        verdict->rule = apply_rules(&names->rules, names_text(names, function));
    return verdict;
}

bool names_is_kept(yprof_names *names, uint32_t function)
{
    return names_verdict(names, function)->rule == KEPT;
}

void names_load_uses(yprof_names *names)
{
    void (*load)(void *) = names->load_uses;
    names->load_uses = NULL;
    if (load)
        load(names->uses_context);
}

static bool is_own_code(yprof_names *names, uint32_t location_id, symbol frame)
{
    /* clang-format off */
    static const char *const installed_libraries[] = {
        "/usr/*.so*", "/lib*.so*", "/nix/store/*.so*", "*/site-packages/*", "*/node_modules/*",
        NULL};
    static const char *const installed_sources[] = {
        "/usr/include/*", "/usr/local/include/*", "/usr/lib/*", "*/include/c++/*", "/rustc/*",
        "library/*.rs", "/rust/deps/*", "*/.cargo/*", "*/.rustup/*", "*/.conan*/*", "*/_deps/*",
        "*/vcpkg_installed/*", "*/third_party/*", "*/vendor/*", "*/node_modules/*",
        "*/site-packages/*", "*/dist-packages/*", NULL};
    static const char *const library_functions[] = {
        "std::*", "<std::*", "core::*", "__gnu_cxx::*", "boost::*", "absl::*", "_start", NULL};
    /* clang-format on */
    const char *module = module_of(names, location_id);
    const char *file = names_text(names, frame.file);
    const char *function = names_text(names, frame.function);
    YPROF_EACH (pattern, &names->rules.own_patterns)
        if (name_matches(*pattern, basename(module)) || name_matches(*pattern, file) ||
            name_matches(*pattern, function))
            return true;
    return names->rules.own_patterns.count == 0 && !is_system_module(module) &&
           !name_matches_any(installed_libraries, module) &&
           !name_matches_any(installed_sources, file) &&
           !name_matches_any(library_functions, function);
}

/* A name alone does not tell: without debug information, a template such as std::thread's stands
 * for the user's code that was inlined into it. */
static bool is_standard_library(yprof_names *names, uint32_t location_id, symbol frame,
                                bool is_inlined)
{
    static const char *const sources[] = {"*/include/c++/*", "/usr/lib/gcc/*", NULL};
    static const char *const rust_sources[] = {"/rustc/*", "/rust/deps/*", NULL};
    static const char *const modules[] = {"libstdc++.*", "libc++*", NULL};
    const char *file = names_text(names, frame.file);
    return name_matches_any(sources, file) ||
           (is_inlined && name_matches_any(rust_sources, file)) ||
           (name_matches_any(modules, basename(module_of(names, location_id))) &&
            name_matches("std::*", names_text(names, frame.function)));
}

frame_role names_frame_role(yprof_names *names, uint32_t location_id, uint32_t depth)
{
    size_t count = 0;
    const symbol frame = names_symbols(names, location_id, &count)[depth];
    const function_verdict *verdict = names_verdict(names, frame.function);
    if (verdict->rule == SKIPPED)
        return FRAME_EXPECTED;
    if (verdict->rule != KEPT && wraps_by_default(verdict))
        return verdict->name == NAME_STANDARD ? FRAME_EXPECTED : FRAME_RECOGNISED;
    if (verdict->rule != KEPT && is_standard_library(names, location_id, frame, depth + 1 < count))
        return FRAME_EXPECTED;
    return names->rules.own_code && !is_own_code(names, location_id, frame) ? FRAME_FOREIGN
                                                                            : FRAME_SITE;
}

/* ---- Waits ---- */

bool names_is_wait(yprof_names *names, uint32_t location_id)
{
    return strcmp(module_of(names, location_id), YPROF_WAIT_MODULE) == 0;
}

bool names_passes_wait_on(yprof_names *names, uint32_t location_id, uint32_t depth)
{
    static const char *const modules[] = {YPROF_WAIT_MODULE, "*/libc.so.*", "*/libstdc++.so*",
                                          "*/libc++.so*",    "*libyprof_*", NULL};
    static const char *const functions[] = {"std::*",      "<std::*",     "core::*", "parking_lot*",
                                            "__gthread_*", "__glibcxx_*", NULL};
    /* The C library's headers wrap some of its functions. */
    static const char *const files[] = {"*/include/*bits/*.h", NULL};
    size_t count = 0;
    const symbol frame = names_symbols(names, location_id, &count)[depth];
    const char *function = names_text(names, frame.function);
    /* Without debug information, a thread's own function may show only as this one. */
    if (name_matches("std::thread::_State_impl<*", function))
        return false;
    return name_matches_any(modules, module_of(names, location_id)) ||
           name_matches_any(functions, function) ||
           name_matches_any(files, names_text(names, frame.file));
}
