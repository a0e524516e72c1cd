/* Does what its arguments say, each a verb and a word, and ends at once. Calls allocate 4001, 4002,
 * ... bytes, and print where the function lies. */
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *library;
static const char *library_path;
static long repeats = 1;

FRAME static bool call(const char *name)
{
    static size_t bytes = 4000;
    void (*const function)(size_t) = (void (*)(size_t))dlsym(library, name);
    bytes++;
    for (long i = 0; function && i < repeats; i++)
        function(bytes);
    return function && dprintf(STDOUT_FILENO, "%p\n", (void *)function) > 0;
}

/* With "libc", past any dlclose that stands in for the real one. */
static bool unload(const char *how)
{
    void *scope = strcmp(how, "libc") == 0 ? dlopen("libc.so.6", RTLD_NOW) : RTLD_DEFAULT;
    return ((int (*)(void *))dlsym(scope, "dlclose"))(library) == 0;
}

static bool run_verb(const char *verb, const char *word)
{
    if (strcmp(verb, "load") == 0)
        return (library = dlopen(library_path = word, RTLD_NOW)) != NULL;
    if (strcmp(verb, "call") == 0)
        return call(word);
    if (strcmp(verb, "repeats") == 0)
        return (repeats = strtol(word, NULL, 10)) > 0;
    if (strcmp(verb, "unload") == 0)
        return unload(word);
    if (strcmp(verb, "remove") == 0)
        return unlink(word) == 0;
    if (strcmp(verb, "replace-with") == 0)
        return library_path && rename(word, library_path) == 0;
    if (strcmp(verb, "overwrite-with") == 0)
        return library_path && sendfile(open(library_path, O_WRONLY | O_TRUNC),
                                        open(word, O_RDONLY), NULL, 1 << 30) > 0;
    return strcmp(verb, "enter") == 0 && chdir(word) == 0;
}

int main(int count, char **arguments)
{
    for (int i = 1; i + 1 < count; i += 2)
        if (!run_verb(arguments[i], arguments[i + 1]))
            return 3;
    _exit(0);
}
