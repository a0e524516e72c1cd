/* Keeps a block in each kind of memory and each form of pointer, and loses others. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <yprof/runtime.h>

#include "planted.h"

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

char *g_plain, *g_interior, *g_last_word, *g_empty, *g_empty_array, *g_large, *g_far_inside;
void **g_dangling, **g_roomy;
uintptr_t g_tagged;
jmp_buf g_jump;
struct __attribute__((packed)) {
    char kind[3];
    void *block;
} g_packed;
__thread void *thread_local_block;

OPAQUE static void keep_in_globals(void)
{
    g_plain = held_by("g_plain");
    g_interior = (char *)held_by("g_interior") + 99;
    g_last_word = (char *)plant_sized(24, "reachable", "g_last_word") + 16;
    g_empty = plant_sized(0, "reachable", "g_empty");
    plant_sized(8, "lost", "nil");
    g_empty_array = (char *)plant_sized(8, "reachable", "g_empty_array") + 8; /* as by new T[0] */
    g_tagged = (uintptr_t)held_by("g_tagged") | 0xfff8000000000000U;
    g_packed.block = held_by("g_packed");
    g_large = plant_sized(64 << 20, "reachable", "g_large");
    *(void **)(g_large + (48 << 20)) = held_by("g_large");
    g_far_inside = g_large + (32 << 20);
}

OPAQUE static void keep_in_jump_buffer(void)
{
    register void *block __asm__("r12") = held_by("g_jump");
    __asm__ volatile("xchg %%rbp, %%r12\n"
                     "mov %%r12, %%rbx\n xor %%r12, %%r12\n"
                     "lea g_jump(%%rip), %%rdi\n call _setjmp@PLT\n"
                     "mov %%rbx, %%rbp"
                     : "+r"(block)
                     :
                     : "rbx", SCRATCH_REGISTERS);
}

#ifdef USES_SLACK
OPAQUE static void keep_past_the_request(void)
{
    for (size_t words = 17; !g_roomy; words++) {
        g_roomy = calloc(words, sizeof *g_roomy);
        if (malloc_usable_size(g_roomy) > words * sizeof *g_roomy) {
            g_roomy[words] = held_by("g_roomy");
        } else {
            free(g_roomy);
            g_roomy = NULL;
        }
    }
}
#endif

OPAQUE static void keep_in_tls(void)
{
    thread_local_block = held_by("TLS of main");
    /* The values of later keys lie in blocks of their own. */
    for (int i = 0; i < 40; i++) {
        pthread_key_t key = 0;
        EXPECT(pthread_key_create(&key, NULL) == 0);
        if (i == 0 || i == 39)
            pthread_setspecific(key, held_by("TLS of main"));
    }
    void *library = dlopen("libdynamic_tls.so", RTLD_NOW);
    EXPECT(library);
    *(void **)dlsym(library, "dynamic_slots") = held_by("TLS of main");
}

OPAQUE static void **map(int flags, int file)
{
    void **memory = mmap(NULL, PAGE, READ_WRITE, flags, file, 0);
    EXPECT(memory != MAP_FAILED);
    return memory;
}

static void **map_unseen(void)
{
    register long flags __asm__("r10") = ANONYMOUS, file __asm__("r8") = -1;
    register long offset __asm__("r9") = 0;
    long result = SYS_mmap;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(0), "S"(PAGE), "d"(READ_WRITE), "r"(flags), "r"(file), "r"(offset)
                     : "rcx", "r11", "memory");
    return (void **)result;
}

OPAQUE static void keep_in_mappings(void)
{
    *map(ANONYMOUS, -1) = held_by("mappings by map");
    const int segment = memfd_create("segment", 0);
    EXPECT(ftruncate(segment, PAGE) == 0);
    *map(MAP_SHARED, segment) = held_by("mappings by map");
    *map_unseen() = held_by("other memory");

    void **read_only = map(ANONYMOUS, -1), **closed = map(ANONYMOUS, -1);
    *read_only = held_by("mappings by map");
    *closed = held_by("other memory");
    EXPECT(mprotect(read_only, PAGE, PROT_READ) == 0 && mprotect(closed, PAGE, PROT_NONE) == 0);

    char path[PATH_MAX];
    const int file = open("mapped", O_RDWR | O_CREAT, 0600);
    EXPECT(ftruncate(file, PAGE) == 0 && realpath("mapped", path));
    *map(MAP_PRIVATE, file) = held_by(path);

    void **above_break = sbrk(PAGE);
    *above_break = held_by("mappings by keep_in_mappings");
}

OPAQUE static void keep_in_kernel(void)
{
    int ends[2];
    EXPECT(pipe(ends) == 0);
    struct epoll_event event = {EPOLLIN, {.ptr = held_by("epoll")}};
    EXPECT(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);

    struct sigevent expiry = {{.sival_ptr = held_by("timers")}, SIGALRM, SIGEV_SIGNAL};
    EXPECT(timer_create(CLOCK_MONOTONIC, &expiry, &(timer_t){0}) == 0);

    enum { STACK = 4096 }; /* so small that the CPU sampler puts its own in its place */
    EXPECT(sigaltstack(&(stack_t){plant_sized(STACK, "lost", "nil"), 0, STACK}, NULL) == 0);
    stack_t second = {plant_sized(STACK, "reachable", "TLS of main"), 0, STACK};
    EXPECT(sigaltstack(&second, NULL) == 0);
}

OPAQUE static void keep_for_yprof(void)
{
    const yprof_runtime *runtime = yprof_runtime_find();
    EXPECT(runtime);
    runtime->begin_own();
    void **own = calloc(1, 300), **freed = calloc(1, 3000);
    runtime->end_own();
    own[9] = held_by("blocks made for yprof");
    freed[9] = lost();
    KEEP(own);
    KEEP(freed);
    free(freed);
}

OPAQUE static void lose_blocks(void)
{
    void **head = lost(), **middle = indirect();
    *head = middle;
    *middle = indirect();

    g_dangling = calloc(1, 2000);
    g_dangling[9] = lost();

    /* With glibc, the free chunk after each has its header in the block's last word. */
    void *before_free = plant_sized(5000, "lost", "nil"), *gap = calloc(1, 5000);
    KEEP(before_free);
    KEEP(plant_sized(5000, "lost", "nil"));
    free(gap);
    free(g_dangling);
}

OPAQUE static void lose_in_dead_stack(void)
{
    void *volatile slots[4096];
    slots[0] = lost();
    KEEP(slots);
}

int main(void)
{
    void *volatile local = held_by("stack of main");
    keep_in_globals();
    keep_in_jump_buffer();
#ifdef USES_SLACK
    keep_past_the_request();
#endif
    keep_in_tls();
    keep_in_mappings();
    keep_in_kernel();
    keep_for_yprof();
    lose_in_dead_stack();
    lose_blocks();
    wipe_stack();
    exit(!local);
}
