/* busy MODE: uses known amounts of CPU time, in known functions. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#include "recording/seccomp_rules.h"
#include "spin.h"

SPINNER(heavy)
SPINNER(light)
SPINNER(in_thread)
SPINNER(in_child)
SPINNER(after_exec)

static OPAQUE void in_kernel(int milliseconds)
{
    static char zeros[1 << 20];
    const int file = open("/dev/zero", O_RDONLY);
    FOR_MICROSECONDS (milliseconds *INT64_C(1000))
        EXPECT(read(file, zeros, sizeof zeros) > 0);
    close(file);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static OPAQUE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        light(20);
    KEEP(&depth);
}

/* 500 ms in heavy, 200 in light and 300 below in_kernel, and a sleep that counts for nothing. */
static void shares(void)
{
    for (int round = 0; round < 10; round++) {
        heavy(50);
        recurse(200);
        in_kernel(30);
        usleep(10000);
    }
}

static void *run_worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    in_thread(200);
    return NULL;
}

static void *run_briefly(void *unused)
{
    pthread_setname_np(pthread_self(), "brief");
    in_thread(1);
    return unused;
}

/* Two threads of 200 ms, and 400 of 1 ms, which is less than a tick. */
static void threads(void)
{
    pthread_t first;
    pthread_t second;
    EXPECT(pthread_create(&first, NULL, run_worker, "first") == 0);
    EXPECT(pthread_create(&second, NULL, run_worker, "second") == 0);
    EXPECT(pthread_join(first, NULL) == 0 && pthread_join(second, NULL) == 0);
    for (int i = 0; i < 400; i++)
        EXPECT(pthread_create(&first, NULL, run_briefly, NULL) == 0 && !pthread_join(first, NULL));
}

static void *run_long_or_briefly(void *is_long)
{
    if (is_long)
        heavy(100);
    else
        in_thread(0);
    return NULL;
}

/* One thread of 100 ms, and then brief ones that start in the same function. */
static void mixed(void)
{
    pthread_t thread;
    for (uintptr_t i = 0; i <= 200; i++)
        EXPECT(pthread_create(&thread, NULL, run_long_or_briefly, i ? NULL : &thread) == 0 &&
               !pthread_join(thread, NULL));
}

/* 200 ms each in the parent, its fork, and the program that the fork then runs. */
static void tree(void)
{
    heavy(100);
    if (fork() == 0) {
        in_child(200);
        execl("/proc/self/exe", "busy", "execed", NULL);
        _exit(3);
    }
    heavy(100);
    int status = 0;
    EXPECT(wait(&status) > 0 && status == 0);
}

static void execed(void)
{
    after_exec(200);
}

static OPAQUE void allocate(void)
{
    churn(1000, 100);
}

static void allocations(void)
{
    FOR_MICROSECONDS (500000)
        allocate();
}

/* GCC finds this function's caller through another register in its first and last instructions. */
static OPAQUE void realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    char varying[size];
    KEEP(aligned);
    KEEP(varying);
}

/* With LD_BIND_NOT, each call passes the linkage table and the lazy binder. */
static void odd_frames(void)
{
    FOR_MICROSECONDS (400000) {
        for (int i = 0; i < 1000; i++) {
            KEEP(labs(i));
            for (int j = 0; j < 20; j++)
                realigned(j + 1);
        }
    }
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork) */
static void spawner(void)
{
    FOR_MICROSECONDS (100000) {
        if (vfork() == 0)
            _exit(0);
        EXPECT(wait(NULL) > 0);
    }
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork) */

/* Two threads compute for 200 ms each, on one CPU. */
static void crowded(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    EXPECT(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t other;
    EXPECT(pthread_create(&other, NULL, run_worker, "rival") == 0);
    heavy(200);
    EXPECT(pthread_join(other, NULL) == 0);
}

static void *serve_requests(void *unused)
{
    pthread_setname_np(pthread_self(), "older");
    puts("ready");
    fflush(stdout);
    for (int letter; (letter = getchar()) != EOF;) {
        pthread_t newer;
        if (letter == 't')
            EXPECT(!pthread_create(&newer, NULL, run_worker, "newer") &&
                   !pthread_join(newer, NULL));
        else
            heavy(200);
        puts("done");
        fflush(stdout);
    }
    return unused;
}

/* For each letter it reads, a thread computes for 200 ms: a new one for `t`. */
static void server(void)
{
    pthread_t older;
    EXPECT(pthread_create(&older, NULL, serve_requests, NULL) == 0 && !pthread_join(older, NULL));
}

static void sandboxed_server(void)
{
    install_filter((const int[]){SYS_timer_create, -1}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW,
                   true);
    server();
}

int main(int argc, char **argv)
{
    static const mode modes[] = {
        {"shares", shares},
        {"threads", threads},
        {"mixed", mixed},
        {"tree", tree},
        {"execed", execed},
        {"allocations", allocations},
        {"odd_frames", odd_frames},
        {"spawner", spawner},
        {"crowded", crowded},
        {"server", server},
        {"sandboxed_server", sandboxed_server},
        {0},
    };
    const int status = run_mode(modes, argv[argc > 1]);
    KEEP(argv);
    return status;
}
