/* Runs the `main` of a library, so that OpenGL comes at run time and is in no global scope. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
    return run ? run(count - 1, arguments + 1) : (fprintf(stderr, "%s\n", dlerror()), 2);
}
