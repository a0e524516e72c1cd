#include "runtime/env_vars.h"

#include "runtime/preloads.h"
#include "runtime/process_image.h"

extern void *__libc_stack_end;

static const char *value_of(const char *variable, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=' ? variable + length + 1
                                                                           : NULL;
}

const char *env_find(char *const *variables, const char *name)
{
    const char *found = NULL; /* the loader uses the last one */
    for (; variables && *variables; variables++)
        found = value_of(*variables, name) ?: found;
    return found;
}

const char *env_at_start(const char *name)
{
    if (environ)
        return env_find(environ, name);
    /* The kernel's first stack holds argc, the arguments, NULL and the environment. */
    char **start = __libc_stack_end;
    return env_find(start + (uintptr_t)start[0] + 2, name);
}

void env_remove_preloads(void)
{
    char *list = (char *)env_find(environ, PRELOAD_VARIABLE);
    if (!list || !preloads_any_ours(list)) /* the program's own text may be a constant */
        return;
    const char *old_end = strchr(list, '\0');
    char *end = preloads_join(list, "", list);
    memset(end, 0, (size_t)(old_end - end));
}

void env_remove_session(void)
{
    char *name = (char *)env_at_start(SESSION_VARIABLE);
    if (name)
        memset(name, 0, strlen(name));
}

static size_t count_of(char *const *variables)
{
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

/* The two variables and the NULL. */
enum { ADDED_POINTERS = 3 };

static bool needs_change(char *const *variables, const char *ours)
{
    const char *given = env_find(variables, PRELOAD_VARIABLE) ?: "";
    return session && !(ours && env_find(variables, SESSION_VARIABLE) &&
                        strncmp(given, ours, strlen(ours)) == 0);
}

size_t env_child_capacity(char *const *variables, const char *ours)
{
    if (!needs_change(variables, ours))
        return 1;
    const size_t text = sizeof PRELOAD_VARIABLE "=:" + strlen(ours ?: "") +
                        strlen(env_find(variables, PRELOAD_VARIABLE) ?: "") +
                        sizeof SESSION_VARIABLE "=" + MAX_SESSION_NAME;
    return count_of(variables) + ADDED_POINTERS + text / sizeof(char *) + 1;
}

char *const *env_for_child(char *const *variables, const char *ours, char **buffer)
{
    if (!needs_change(variables, ours))
        return variables;

    const char *given = env_find(variables, PRELOAD_VARIABLE) ?: "";
    const bool has_session = env_find(variables, SESSION_VARIABLE);
    const size_t count = count_of(variables);
    char **next = buffer;
    for (size_t i = 0; i < count; i++)
        if (!value_of(variables[i], PRELOAD_VARIABLE))
            *next++ = variables[i];

    char *text = (char *)(buffer + count + ADDED_POINTERS);
    char *value = stpcpy(text, PRELOAD_VARIABLE "=");
    char *end = preloads_join(value, ours ?: "", given);
    if (*value)
        *next++ = text;
    if (ours && !has_session) {
        *next++ = end + 1;
        stpcpy(stpcpy(end + 1, SESSION_VARIABLE "="), session_name);
    }
    *next = NULL;
    return buffer;
}
