#include "query/stable_names.h"

#include <ctype.h>

enum { RUST_HASH_DIGITS = 16, MIN_CRATE_HASH_DIGITS = 8 };

#define SAME_BUILD UINT64_MAX

static const char hex_digits[] = "0123456789abcdef";

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* ".isra.0" and its like, as they follow a C function's name. */
static size_t clone_suffix_length(const char *text)
{
    static const char *const suffixes[] = {".isra",       ".constprop", ".part",
                                           ".cold",       ".lto_priv",  ".llvm",
                                           ".localalias", ".__uniq",    ".specialized"};
    for (size_t i = 0; i < YPROF_COUNT(suffixes); i++) {
        if (!starts_with(text, suffixes[i]))
            continue;
        const char *end = text + strlen(suffixes[i]);
        while (end[0] == '.' && isdigit((unsigned char)end[1]))
            end += 1 + strspn(end + 1, "0123456789");
        if (strchr(".: ", *end)) /* or the end */
            return (size_t)(end - text);
    }
    return 0;
}

/* The length of the unstable part that starts here, or 0. */
static size_t unstable_length(const char *text)
{
    if (starts_with(text, " [clone ") && strchr(text, ']'))
        return strcspn(text, "]") + 1;
    if (starts_with(text, "::h") && strspn(text + 3, hex_digits) == RUST_HASH_DIGITS)
        return 3 + RUST_HASH_DIGITS;
    if (*text == ':' && isdigit((unsigned char)text[1])) { /* as in (anonymous app.js:12) */
        const size_t length = 1 + strspn(text + 1, "0123456789");
        return text[length] == ')' ? length : 0;
    }
    if (*text == '[') {
        const size_t digits = strspn(text + 1, hex_digits);
        return digits >= MIN_CRATE_HASH_DIGITS && starts_with(text + 1 + digits, "]::") ? digits + 2
                                                                                        : 0;
    }
    return *text == '.' ? clone_suffix_length(text) : 0;
}

char *stable_name(const char *text)
{
    char *stable = yprof_copy(text);
    size_t length = 0;
    while (*text) {
        const size_t skipped = length > 0 ? unstable_length(text) : 0;
        if (skipped == 0)
            stable[length++] = *text;
        text += skipped ? skipped : 1;
    }
    stable[length] = '\0';
    return stable;
}

/* A string id of its build id, or 0 unless all modules of this name have the same one. */
static uint32_t only_build(yprof_names *names, const char *module)
{
    uint32_t build = 0;
    uint32_t last_path = 0;
    bool is_named = false;
    YPROF_EACH (entry, &names->locations) {
        if (entry->module != last_path)
            is_named = strcmp(basename(names_text(names, entry->module)), module) == 0;
        last_path = entry->module;
        if (is_named && (!entry->build_id || (build && build != entry->build_id)))
            return 0;
        build = is_named ? entry->build_id : build;
    }
    return build;
}

/* An address means the same in both traces only if they have one build of its module. */
static uint32_t intern_address(stable_names *self, const char *text, const char *plus)
{
    const uint32_t module = names_string(self->to, text, (size_t)(plus - text));
    const char *name = names_text(self->to, module);
    uint64_t *merged = yprof_map_slot(&self->modules, module);
    if (!*merged) {
        const char *ours = names_text(self->from, only_build(self->from, name));
        const char *theirs = names_text(self->other, only_build(self->other, name));
        char *all = yprof_format("%s (unnamed)", name);
        *merged = *ours && strcmp(ours, theirs) == 0 ? SAME_BUILD : names_intern(self->to, all);
        free(all);
    }
    return *merged == SAME_BUILD ? names_intern(self->to, text) : (uint32_t)*merged;
}

static uint32_t intern_stable(stable_names *self, const char *text)
{
    yprof_names *names = self->to;
    const char *plus = strrchr(text, '+');
    if (plus && starts_with(plus, "+0x") && plus[3 + strspn(plus + 3, hex_digits)] == '\0')
        return intern_address(self, text, plus);
    if (starts_with(text, "0x") && text[2 + strspn(text + 2, hex_digits)] == '\0')
        return names_intern(names, "(unnamed)");
    char *stable = stable_name(text);
    const uint32_t id = names_intern(names, stable);
    free(stable);
    return id;
}

uint32_t stable_string(stable_names *self, uint32_t string)
{
    if (string >= self->strings.count)
        YPROF_RESIZE(&self->strings, self->from->strings.entries.count);
    if (!self->strings.items[string])
        self->strings.items[string] = intern_stable(self, names_text(self->from, string)) + 1;
    return self->strings.items[string] - 1;
}

static uint32_t stable_location(stable_names *self, uint32_t function)
{
    if (function >= self->functions.count)
        YPROF_RESIZE(&self->functions, self->from->strings.entries.count);
    if (!self->functions.items[function]) {
        const yprof_frame frame = {names_text(self->to, stable_string(self, function)), "", ""};
        self->functions.items[function] = names_frame_location(self->to, &frame) + 1;
    }
    return self->functions.items[function] - 1;
}

uint32_t stable_stack(stable_names *self, uint32_t stack)
{
    if (stack >= self->stacks.count)
        YPROF_RESIZE(&self->stacks, self->from->nodes.count);
    for (; stack && !self->stacks.items[stack]; stack = self->from->nodes.items[stack].parent)
        YPROF_PUSH(&self->path, stack);
    uint32_t stable = self->stacks.items[stack];
    while (self->path.count > 0) {
        stack = self->path.items[--self->path.count];
        const uint32_t location_id = self->from->nodes.items[stack].location;
        size_t count = 0;
        names_symbols(self->from, location_id, &count);
        for (size_t depth = count; depth-- > 0;) {
            const uint32_t function =
                names_symbols(self->from, location_id, &count)[depth].function;
            stable = names_child(self->to, stable, stable_location(self, function));
        }
        self->stacks.items[stack] = stable;
    }
    return stable;
}

void stable_names_release(stable_names *self)
{
    YPROF_RELEASE(&self->strings);
    YPROF_RELEASE(&self->functions);
    YPROF_RELEASE(&self->stacks);
    YPROF_RELEASE(&self->path);
    yprof_map_release(&self->modules);
}
