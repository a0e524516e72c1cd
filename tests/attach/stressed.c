/* stressed JOB...: a thread for each job, the first of them on the main thread. Each ends the
 * process with a message if it notices anything. SIGUSR1 makes it say how it is, once all have
 * moved on. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/io_uring.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HOUR = 3600 };

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            dprintf(STDOUT_FILENO, "harmed: %s: %s\n", #condition, strerror(errno));               \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

static void in_malloc(void)
{
    static __thread unsigned char *blocks[64];
    static __thread size_t sizes[64];
    static __thread uint32_t random = 1;
    for (size_t i = 0; i < 64; i++) {
        CHECK(!blocks[i] || (blocks[i][0] == i && blocks[i][sizes[i] - 1] == i));
        random = random * 1664525 + 1013904223;
        sizes[i] = 1 + (random >> 8) % (random % 61 ? 3000 : 300000);
        if (i % 2)
            free(blocks[i]);
        blocks[i] = i % 2 ? malloc(sizes[i]) : realloc(blocks[i], sizes[i]);
        CHECK(blocks[i]);
        blocks[i][0] = blocks[i][sizes[i] - 1] = (unsigned char)i;
    }
}

static void in_dlopen(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library && dlsym(library, "cos"));
    CHECK(dlclose(library) == 0);
}

/* It leaves the loader now and then, and so can be borrowed. */
static void in_plugins(void)
{
    for (int i = 0; i < 10; i++)
        in_dlopen();
    usleep(50);
}

static void in_fork(void)
{
    const pid_t child = fork();
    if (child == 0) {
        in_malloc();
        _exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    usleep(2000);
}

/* It always has a child, and gets SIGCHLD, which it ignores, about every millisecond. */
static void in_children(void)
{
    for (int i = 0; i < 4; i++)
        if (fork() == 0) {
            usleep(1000 * (i + 1));
            _exit(0);
        }
    static int spared = 1;
    for (int i = spared; i < 4; i++)
        CHECK(wait(NULL) > 0);
    spared = 0;
}

static void in_event_loop(void)
{
    static __thread int events;
    events = events ?: epoll_create1(0);
    for (volatile int i = 0; i < 500000; i++) {
    }
    CHECK(epoll_wait(events, &(struct epoll_event){0}, 1, 1) == 0);
}

static int first_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)module, (void)size, (void)context;
    return 1;
}

/* Once there is a file "go", each child takes a lock that fork does not release for it. */
static void in_fork_to_loader(void)
{
    const bool wanted = access("go", F_OK) == 0;
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(wanted && !dl_iterate_phdr(first_module, NULL));
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* The kernel adds a thread to the process, which waits for the empty pipe. */
static void in_io_uring(void)
{
    struct io_uring_params layout = {0};
    const int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
    if (ring < 0) {
        dprintf(STDOUT_FILENO, "no ring\n");
        CHECK(pause() == 0);
    }
    const int access = PROT_READ | PROT_WRITE;
    char *queue = mmap(NULL, layout.sq_off.array + 4, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, sizeof *request, access, MAP_SHARED, ring, IORING_OFF_SQES);
    int from[2];
    int to[2];
    CHECK(queue != MAP_FAILED && request != MAP_FAILED && pipe(from) == 0 && pipe(to) == 0);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_SPLICE,
                                     .fd = to[1],
                                     .off = UINT64_MAX,
                                     .splice_off_in = UINT64_MAX,
                                     .len = 1,
                                     .splice_fd_in = from[0]};
    memcpy(queue + layout.sq_off.tail, &(uint32_t){1}, sizeof(uint32_t));
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    dprintf(STDOUT_FILENO, "submitted\n");
    CHECK(poll(&(struct pollfd){ring, POLLIN}, 1, -1) == 0);
}

/* Every register that the C library may change, the flags, the red zone and errno hold a value. */
static void in_registers(void)
{
    errno = EDOM;
    uint64_t difference = 0;
    __asm__ volatile(
        ".irp r,rax,rdx,rsi,rdi,r8,r9,r10,r11; mov $0x1234, %%\\r; .endr\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movq %%rax, %%xmm\\n; .endr\n"
        "sub $128, %%rsp; mov %%rax, -128(%%rsp); fld1; mov $100000, %%ecx; stc\n"
        "1: loop 1b\n"
        "setnc %%cl; or %%rcx, %0; fistpq -8(%%rsp); mov -8(%%rsp), %%rcx; dec %%rcx\n"
        "or %%rcx, %0; mov -128(%%rsp), %%rcx; add $128, %%rsp\n"
        ".irp r,rcx,rax,rdx,rsi,rdi,r8,r9,r10,r11; xor $0x1234, %%\\r; or %%\\r, %0; .endr\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "movq %%xmm\\n, %%rax; xor $0x1234, %%rax; or %%rax, %0; .endr\n"
        : "+b"(difference)
        :
        : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
          "xmm13", "xmm14", "xmm15", "memory", "cc");
    CHECK(difference == 0);
    CHECK(errno == EDOM);
}

/* A restartable sequence that only ends by its abort, unless it finds itself unprotected. */
static void in_sequence(void)
{
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    bool aborted = !__rseq_size;
    if (!aborted)
        __asm__ volatile(".pushsection .data; .balign 32\n"
                         "1: .long 0, 0; .quad 2f, 3f - 2f, 4f; .popsection\n"
                         "lea 1b(%%rip), %%rax; mov %%rax, %1\n"
                         "2: cmpq $0, %1; jne 2b\n"
                         "3: jmp 5f; .long %c2\n"
                         "4: movb $1, %0\n"
                         "5:"
                         : "+q"(aborted), "+m"(area->rseq_cs)
                         : "i"(RSEQ_SIG)
                         : "rax", "cc");
    CHECK(aborted);
}

/* It sleeps with the arena locked, until another process has emptied the pipe. */
static void in_malloc_stats(void)
{
    int ends[2];
    static const char filling[4096];
    CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, sizeof filling) > 0);
    CHECK(write(ends[1], filling, sizeof filling) > 0 && dup2(ends[1], STDERR_FILENO) > 0);
    const pid_t child = fork();
    if (child == 0) {
        usleep(200000);
        _exit(read(ends[0], &(char[sizeof filling]){0}, sizeof filling) < 0);
    }
    malloc_stats();
    CHECK(waitpid(child, NULL, 0) == child && close(ends[0]) == 0 && close(ends[1]) == 0);
    usleep(100000);
}

static void in_epoll_wait(void)
{
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, HOUR * 1000) == 1);
}

static void in_sigtimedwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMAX);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){HOUR}) > 0);
}

static void in_recv(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR}, sizeof(struct timeval));
    CHECK(recv(ends[0], ends, 1, 0) > 0);
}

static void in_read(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && read(ends[0], ends, 1) > 0);
}

static void in_poll(void)
{
    CHECK(poll(NULL, 0, HOUR * 1000) > 0);
}

static void in_sleep(void)
{
    CHECK(nanosleep(&(struct timespec){HOUR}, NULL) == 0);
}

static void in_pause(void)
{
    CHECK(pause() == 0);
}

static void do_nothing(int number)
{
    (void)number;
}

/* Each signal must end the call, also one that comes while the thread is borrowed. */
static void in_alarm(void)
{
    static __thread timer_t timer;
    static __thread int ends[2];
    if (!ends[1]) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
        event._sigev_un._tid = gettid();
        CHECK(pipe(ends) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        const struct timespec period = {.tv_nsec = 1000000};
        timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    }
    CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EINTR);
}

/* Says so each time that SIGALRM ends its call. */
static void in_interrupted_read(void)
{
    static int ends[2];
    CHECK(ends[1] || pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EINTR);
    dprintf(STDOUT_FILENO, "interrupted\n");
}

enum { TRAP_FLAG = 0x100, ENDBR_SIZE = 4, JUMP_SIZE = 5, JUMP = 0xe9 };

static const volatile unsigned char *malloc_entry(void)
{
    const unsigned char *code = (const void *)malloc;
    return memcmp(code, "\xf3\x0f\x1e\xfa", ENDBR_SIZE) == 0 ? code + ENDBR_SIZE : code;
}

static void after_instruction(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uintptr_t offset = (uintptr_t)registers[REG_RIP] - (uintptr_t)malloc_entry();
    if (offset == 0 || offset >= 32)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    dprintf(STDOUT_FILENO, offset < JUMP_SIZE ? "inside\n" : "past\n");
    while (*malloc_entry() != JUMP)
        usleep(1000);
}

/* A handler interrupts malloc's second instruction, and returns there once the entry is patched. */
static void in_entry(void)
{
    static bool stepped;
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = after_instruction, .sa_flags = SA_SIGINFO}, NULL);
    if (!stepped)
        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    stepped = true;
    void *block = malloc(100);
    CHECK(malloc_usable_size(block) >= 100);
    free(block);
    usleep(1000);
}

static const struct job {
    const char *name;
    void (*step)(void);
    bool moves;
} jobs[] = {
    {"malloc", in_malloc, true},
    {"dlopen", in_dlopen, true},
    {"plugins", in_plugins, true},
    {"fork", in_fork, true},
    {"children", in_children, true},
    {"event_loop", in_event_loop, true},
    {"fork_to_loader", in_fork_to_loader, true},
    {"io_uring", in_io_uring},
    {"registers", in_registers, true},
    {"sequence", in_sequence},
    {"malloc_stats", in_malloc_stats, true},
    {"alarm", in_alarm, true},
    {"entry", in_entry, true},
    {"interrupted_read", in_interrupted_read},
    {"epoll_wait", in_epoll_wait},
    {"sigtimedwait", in_sigtimedwait},
    {"recv", in_recv},
    {"read", in_read},
    {"poll", in_poll},
    {"sleep", in_sleep},
    {"pause", in_pause},
};

typedef struct worker {
    const struct job *job;
    atomic_long steps;
} worker;

static worker workers[32];

static void *work(void *context)
{
    worker *self = context;
    sigset_t before = {0};
    sigset_t now = {0};
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    for (;; self->steps++) {
        self->job->step();
        pthread_sigmask(SIG_SETMASK, NULL, &now);
        CHECK(memcmp(&before, &now, sizeof now) == 0);
    }
    return NULL;
}

/* It waits inside a handler, so that it is never the thread that is borrowed. */
static void answer_signals(int number)
{
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, number);
    for (;;) {
        while (sigwaitinfo(&asked, NULL) < 0) {
        }
        for (worker *each = workers; each->job; each++)
            for (const long steps = each->steps; each->job->moves && each->steps < steps + 2;)
                usleep(1000);
        dprintf(STDOUT_FILENO, "well\n");
    }
}

static void *start_answering(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = answer_signals}, NULL);
    raise(SIGUSR1);
    dprintf(STDOUT_FILENO, "ready\n");
    sigsuspend(&none);
    return unused;
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that fails must not leave it spinning */
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &asked, NULL);
    pthread_t thread;
    for (int i = 1; i < argc; i++) {
        for (size_t j = 0; j < sizeof jobs / sizeof *jobs; j++)
            if (strcmp(jobs[j].name, argv[i]) == 0)
                workers[i - 1].job = &jobs[j];
        CHECK(workers[i - 1].job);
        if (i > 1)
            pthread_create(&thread, NULL, work, &workers[i - 1]);
    }
    pthread_create(&thread, NULL, start_answering, NULL);
    return argc < 2 || work(workers);
}
