/* A JIT compiler that writes a perf map. Every function that it makes lies at one address, and
 * allocates a size of its own. With "buffered", the map is written after the process's last hook.
 */
#include "common.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void generated_fn(size_t bytes, void (*call)(size_t));

static FILE *map;
static void *page;

FRAME static void allocate(size_t bytes)
{
    ALLOCATE(bytes);
}

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const char *code = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";
/* mov %rsi, %rcx; and as in CPython: sub $8, %rsp; call *%rcx; add $8, %rsp; ret */
static const char trampoline[] = "\x48\x89\xf1\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";

static void compile(const char *name)
{
    memcpy(page, code, strlen(code) + 1);
    fprintf(map, "%lx %zx %s\n", (unsigned long)page, strlen(code), name);
}

FRAME static void run(size_t bytes)
{
    ((generated_fn *)page)(bytes, allocate);
}

/* At the same depth, the next walk must notice its other caller. */
FRAME static void run_again(void)
{
    ((generated_fn *)page)(4002, allocate);
}

/* Each runs for more records than a ring holds, so the host reads several batches of it. */
static void replace_under_one_stack(void)
{
    static const char *const names[] = {"first", "second"};
    for (volatile size_t i = 0; i < 2; i++) {
        compile(names[i]);
        for (int call = 0; call < 1500000; call++)
            run(4001 + i);
    }
}

/* Only as the first process of its own namespaces. Its file may lie under /tmp, so it is seen
 * first.
 */
static bool hide_tmp(void)
{
    allocate(1);
    return getpid() == 1 && mount("none", "/tmp", "tmpfs", 0, NULL) == 0;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "private") == 0 && !hide_tmp())
        return 1;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    puts(path);
    fflush(stdout);
    map = fopen(path, "w");
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || page == MAP_FAILED)
        return 1;
    setvbuf(map, NULL, strcmp(mode, "buffered") == 0 ? _IOFBF : _IOLBF, 0);
    if (strcmp(mode, "replace") == 0) {
        replace_under_one_stack();
        return 0;
    }
    if (strcmp(mode, "trampoline") == 0)
        code = trampoline;
    compile("first");
    run(4001);
    if (code == trampoline)
        run_again();
    if (strcmp(mode, "fork") == 0 && fork() == 0)
        run(4002);
    wait(NULL);
    return 0;
}
