#include "environment.h"

#include <errno.h>
#include <limits.h>

#include "image.h"

#define SEPARATORS ": "

extern void *__libc_stack_end;

static const char *value_of(const char *variable, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=' ? variable + length + 1
                                                                           : NULL;
}

const char *environment_find(char *const *variables, const char *name)
{
    const char *found = NULL; /* the loader heeds the last */
    for (; variables && *variables; variables++)
        found = value_of(*variables, name) ?: found;
    return found;
}

const char *environment_at_start(const char *name)
{
    if (environ)
        return environment_find(environ, name);
    /* The kernel's first stack holds argc, the arguments, NULL and the environment. */
    char **start = __libc_stack_end;
    return environment_find(start + (uintptr_t)start[0] + 2, name);
}

static const char *our_preloads(void)
{
    return image_setting("", SETTING_PRELOAD) ?: "";
}

/* Moves `list` to its next entry, and returns that entry's length: 0 at the end. */
static size_t next_entry(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

bool preloads_readable(void)
{
    const int error = errno;
    bool readable = true;
    const char *list = our_preloads();
    for (size_t length; readable && (length = next_entry(&list)); list += length) {
        char path[length + 1];
        *(char *)mempcpy(path, list, length) = '\0';
        readable = access(path, R_OK) == 0;
    }
    errno = error;
    return readable;
}

static bool is_ours(const char *entry, size_t entry_length)
{
    const char *list = our_preloads();
    for (size_t length; (length = next_entry(&list)); list += length)
        if (length == entry_length && memcmp(list, entry, length) == 0)
            return true;
    return false;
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

size_t environment_room(char *const *variables)
{
    const size_t text = sizeof PRELOAD_VARIABLE "=:" + strlen(our_preloads()) +
                        strlen(environment_find(variables, PRELOAD_VARIABLE) ?: "") +
                        sizeof SESSION_VARIABLE "=" + MAX_SESSION_NAME;
    return count_of(variables) + ADDED_POINTERS + text / sizeof(char *) + 1;
}

/* Writes `first`, then the entries of `list` that are not ours. Returns the end. */
static char *join_preloads(char *text, const char *first, const char *list)
{
    char *end = stpcpy(text, first);
    for (size_t length; (length = next_entry(&list)); list += length)
        if (!is_ours(list, length))
            end = mempcpy(stpcpy(end, end == text ? "" : ":"), list, length);
    *end = '\0';
    return end;
}

char *const *environment_for_child(char *const *variables, bool loadable, char **room)
{
    const char *ours = our_preloads();
    const char *preloads = environment_find(variables, PRELOAD_VARIABLE) ?: "";
    const bool has_session = environment_find(variables, SESSION_VARIABLE);
    if (!session || (loadable && has_session && strncmp(preloads, ours, strlen(ours)) == 0))
        return variables;

    const size_t count = count_of(variables);
    char **next = room;
    for (size_t i = 0; i < count; i++)
        if (!value_of(variables[i], PRELOAD_VARIABLE))
            *next++ = variables[i];

    char *text = (char *)(room + count + ADDED_POINTERS);
    char *value = stpcpy(text, PRELOAD_VARIABLE "=");
    char *end = join_preloads(value, loadable ? ours : "", preloads);
    if (*value)
        *next++ = text;
    if (loadable && !has_session) {
        *next++ = end + 1;
        stpcpy(stpcpy(end + 1, SESSION_VARIABLE "="), session_name);
    }
    *next = NULL;
    return room;
}
