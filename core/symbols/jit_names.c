#include "symbols/jit_names.h"

#include <string.h>
#include <yprof/support/memory.h>

/* The parsers change `text` only if it has their form, and point into it. */

static char *after_prefix(char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Cuts off the digits that end the text, with the separator before them. NULL if there are none. */
static const char *cut_number(char *text, char separator)
{
    char *last = strrchr(text, separator);
    if (!last || !last[1] || last[1 + strspn(last + 1, "0123456789")])
        return NULL;
    *last = '\0';
    return last + 1;
}

/* Both a function's name and its path can hold spaces. */
static char *space_before_script(char *text)
{
    return strstr(text, " /") ?: strstr(text, " file://") ?: strrchr(text, ' ');
}

static void cut_wasm_tier(char *text)
{
    char *tier = strrchr(text, '-');
    if (tier && (strcmp(tier, "-liftoff") == 0 || strcmp(tier, "-turbofan") == 0))
        *tier = '\0';
}

/* JS:*get total /srv/cart.js:12:3 */
static bool parse_v8(char *text, jit_name *name)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    char *rest = NULL;
    for (size_t i = 0; i < YPROF_COUNT(kinds) && !rest; i++)
        rest = after_prefix(text, kinds[i]);
    if (!rest)
        return false;
    name->function = rest += strspn(rest, "~^+*'");
    char *space = space_before_script(rest);
    const char *last = space ? cut_number(space, ':') : NULL;
    if (!last) {
        cut_wasm_tier(rest);
        return true;
    }
    name->line = (uint32_t)strtoul(cut_number(space, ':') ?: last, NULL, 10);
    *space = '\0';
    name->file = after_prefix(space + 1, "file://") ?: space + 1;
    return true;
}

/* py::Cart.total:/srv/cart.py */
static bool parse_python(char *text, jit_name *name)
{
    char *rest = after_prefix(text, "py::");
    char *colon = rest ? strchr(rest, ':') : NULL;
    if (!colon)
        return false;
    *colon = '\0';
    *name = (jit_name){rest, colon + 1};
    return true;
}

/* instance int32 [shop] Shop.Cart::Total(bool)[OptimizedTier1] */
static bool parse_dotnet(char *text, jit_name *name)
{
    char *method = strstr(text, "::");
    char *parameters = method ? strchr(method, '(') : NULL;
    char *type = NULL;
    for (char *at = strstr(text, "] "); parameters && at && at < method; at = strstr(at + 1, "] "))
        type = at + strlen("] ");
    if (!type)
        return false;
    *parameters = '\0';
    name->function = type;
    return true;
}

/* The JVM's `int shop.Cart.total(boolean)`, and Mono's `Shop.Cart:Total (bool)`, perhaps after a
 * type or a kind of wrapper. */
static bool parse_method(char *text, jit_name *name)
{
    char *parameters = strrchr(text, '(');
    if (!parameters || parameters == text || text[strlen(text) - 1] != ')' || strstr(text, "::"))
        return false;
    const char separator = parameters[-1] == ' ' ? ':' : '.';
    char *end = parameters - (separator == ':');
    char *start = end;
    for (int depth = 0; start > text && (depth > 0 || start[-1] != ' '); start--)
        depth += (start[-1] == '>') - (start[-1] == '<');
    if (!memchr(start, separator, (size_t)(end - start)) || (separator == '.' && start == text))
        return false;
    *end = '\0';
    name->function = start;
    return true;
}

static bool is_stub(const char *text, bool from_jvm)
{
    static const char *const kinds[] = {"Builtin:", "BytecodeHandler:", "Stub:", "stub ", "stub<"};
    for (size_t i = 0; i < YPROF_COUNT(kinds); i++)
        if (strncmp(text, kinds[i], strlen(kinds[i])) == 0)
            return true;
    return from_jvm && !is_jvm_method(text);
}

bool is_jvm_method(const char *text)
{
    const char *parameters = strchr(text, '(');
    return parameters && memchr(text, '.', (size_t)(parameters - text));
}

jit_name jit_name_parse(const char *text, bool from_jvm)
{
    if (is_stub(text, from_jvm))
        return (jit_name){yprof_format("[%s]", text), yprof_copy("")};
    char *copy = yprof_copy(text);
    jit_name name = {copy};
    (void)(parse_v8(copy, &name) || parse_python(copy, &name) || parse_dotnet(copy, &name) ||
           after_prefix(copy, "RegExp") || parse_method(copy, &name));
    name.file = yprof_copy(name.file ?: "");
    /* The anonymous functions of one file are different sites. */
    if (!*name.function && name.line)
        name.function = yprof_format("(anonymous %s:%u)", basename(name.file), name.line);
    else
        name.function = yprof_copy(*name.function ? name.function : text);
    free(copy);
    return name;
}

void jit_name_release(jit_name *name)
{
    free(name->function);
    free(name->file);
}
