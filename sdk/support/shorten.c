#include <yprof/support/shorten.h>

/* The length of what only looks like a bracket here: "operator<<", "operator()", "->". */
static size_t non_bracket_length(const char *at)
{
    static const char *const tokens[] = {"operator()", "(anonymous namespace)", "->"};
    for (size_t i = 0; i < YPROF_COUNT(tokens); i++)
        if (strncmp(at, tokens[i], strlen(tokens[i])) == 0)
            return strlen(tokens[i]);
    const size_t word = strlen("operator");
    return strncmp(at, "operator", word) == 0 ? word + strspn(at + word, "<>=-") : 0;
}

/* Replaces what lies between a pair of brackets with an ellipsis. A bracket that opens the name
 * stays whole: it is Rust's <Type as Trait>. */
static void collapse(yprof_buffer *name, const char pair[2])
{
    yprof_buffer shorter = {0};
    const char *start = yprof_buffer_text(name);
    int depth = 0;
    for (const char *at = start; *at;) {
        const size_t skipped = non_bracket_length(at);
        const size_t length = skipped ? skipped : 1;
        depth -= !skipped && *at == pair[1] && depth > 0;
        if (depth == 0)
            YPROF_EXTEND(&shorter, at, length);
        if (!skipped && *at == pair[0] && at > start && depth++ == 0 && at[1] != pair[1])
            yprof_append(&shorter, "…");
        at += length;
    }
    YPROF_RELEASE(name);
    *name = shorter;
}

/* Turns Rust's <Type as Trait>::f into Type::f. */
static void drop_trait(yprof_buffer *name)
{
    const char *start = yprof_buffer_text(name);
    const char *trait = NULL;
    int depth = 0;
    for (const char *at = start; *start == '<' && *at; at += non_bracket_length(at) ?: 1) {
        if (depth == 1 && strncmp(at, " as ", strlen(" as ")) == 0)
            trait = at;
        depth += (*at == '<') - (*at == '>');
        if (depth > 0)
            continue;
        if (trait) {
            yprof_buffer shorter = {0};
            YPROF_EXTEND(&shorter, start + 1, (size_t)(trait - start - 1));
            yprof_append(&shorter, at + 1);
            YPROF_RELEASE(name);
            *name = shorter;
        }
        return;
    }
}

/* A lambda says more by its own name than by its operator's. */
static void drop_call_operator(yprof_buffer *name)
{
    static const char call[] = "}::operator()";
    const char *start = yprof_buffer_text(name);
    for (const char *at = start; (at = strstr(at, call)); at++) {
        if (!strstr(at + strlen(call), "::")) {
            name->count = (size_t)(at + 1 - start);
            return;
        }
    }
}

/* Space.Type:Method or Space.Type. The dots of "libc.so.6", "f.cold" and "List`1[System.Int32]" do
 * not lead to the name's own end. */
static bool is_managed(const char *name)
{
    const char *dot = strrchr(name, '.');
    const bool is_type = dot && dot[1] >= 'A' && dot[1] <= 'Z' && !strchr(name, '`');
    return !strstr(name, "::") && (strchr(name, ':') || is_type);
}

/* The return type and outer scopes, from the left, until the rest fits. */
static const char *drop_scopes(const char *name, int width, yprof_width_fn *measure)
{
    const char *last = name;
    const char *mark = is_managed(name) ? "." : "::";
    for (const char *at = strstr(name, mark); at; at = strstr(at + strlen(mark), mark)) {
        last = at;
        if (measure(at) < width)
            break;
    }
    return last;
}

void yprof_shorten_function(yprof_buffer *name, int readable, int width, yprof_width_fn *measure)
{
    if (measure(yprof_buffer_text(name)) > YPROF_MIN(readable, width))
        collapse(name, "<>");
    if (measure(yprof_buffer_text(name)) > YPROF_MIN(readable, width))
        collapse(name, "()");
    if (measure(yprof_buffer_text(name)) > width) {
        drop_trait(name);
        drop_call_operator(name);
    }
    const char *whole = yprof_buffer_text(name);
    const char *shown = measure(whole) > width ? drop_scopes(whole, width, measure) : whole;
    if (shown == whole)
        return;
    yprof_buffer shorter = {0};
    yprof_append(&shorter, "…");
    yprof_append(&shorter, shown);
    YPROF_RELEASE(name);
    *name = shorter;
}
