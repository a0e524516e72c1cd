/* Programs that block in known places. The argument names one. */
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "stage.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static int ends[2];
static unsigned word;
static pthread_t main_thread;

/* clang-format off */
static void take_mutex(void) { pthread_mutex_lock(&mutex); }
static void give_mutex(void) { pthread_mutex_unlock(&mutex); }
static void take_rwlock(void) { pthread_rwlock_wrlock(&rwlock); }
static void give_rwlock(void) { pthread_rwlock_unlock(&rwlock); }
static void take_stream(void) { flockfile(stdout); }
static void give_stream(void) { funlockfile(stdout); }
static void broadcast(void) { pthread_cond_broadcast(&condition); }
static void post(void) { sem_post(&semaphore); }
static void put_line(void) { EXPECT(write(ends[1], "\n", 1) == 1); }
static void take_line(void) { EXPECT(read(ends[0], &(char){0}, 1) == 1); }
static void wake_futex(void) { syscall(SYS_futex, &word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 4); }
static void interrupt(void) { pthread_kill(main_thread, SIGUSR1); }

OPAQUE static void on_mutex(void) { pthread_mutex_lock(&mutex); give_mutex(); }
OPAQUE static void on_rwlock(void) { pthread_rwlock_rdlock(&rwlock); give_rwlock(); }
OPAQUE static void on_stream(void) { fflush(stdout); }
OPAQUE static void on_condition(void) { take_mutex(); pthread_cond_wait(&condition, &mutex); give_mutex(); }
OPAQUE static void on_semaphore(void) { sem_wait(&semaphore); }
OPAQUE static void on_read(void) { EXPECT(read(ends[0], &(char){0}, 1) > 0); }
OPAQUE static void on_recv(void) { EXPECT(recv(ends[0], &(char){0}, 1, 0) == 1); }
OPAQUE static void on_fgets(void) { EXPECT(fgets((char[4]){0}, 4, fdopen(ends[0], "r"))); }
OPAQUE static void on_poll(void) { poll(&(struct pollfd){ends[0], POLLIN}, 1, -1); take_line(); }
OPAQUE static void on_sleep(void) { usleep(PLANTED_MICROSECONDS); }
/* clang-format on */

/* The bit set is the seventh argument, and the call fails without one. */
OPAQUE static void on_futex(void)
{
    EXPECT(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, NULL, NULL, 4) == 0);
}

OPAQUE static void on_epoll(void)
{
    const int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
    EXPECT(epoll_wait(set, &event, 1, -1) == 1);
    take_line();
}

static void *outlast_main(void *unused)
{
    await_sleep(getpid());
    return unused;
}

OPAQUE static void on_join(void)
{
    pthread_t other;
    pthread_create(&other, NULL, outlast_main, NULL);
    pthread_join(other, NULL);
}

OPAQUE static void in_child(void)
{
    await_sleep(getppid());
}

OPAQUE static void on_child(void)
{
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    EXPECT(wait(NULL) > 0);
}

static void each_kind(void)
{
    plant(take_mutex, on_mutex, give_mutex);
    plant(take_rwlock, on_rwlock, give_rwlock);
    plant(take_stream, on_stream, give_stream);
    plant(NULL, on_condition, broadcast);
    plant(NULL, on_semaphore, post);
    plant(NULL, on_futex, wake_futex);
    plant(NULL, on_read, put_line);
    plant(NULL, on_recv, put_line);
    plant(NULL, on_fgets, put_line);
    plant(NULL, on_poll, put_line);
    plant(NULL, on_epoll, put_line);
    on_sleep();
    on_join();
    on_child();
}

/* ---- No waits ---- */

static void *spin(void *unused)
{
    for (volatile int forever = 1; forever;) {
    }
    return unused;
}

static long sleeps_so_far(void)
{
    struct rusage usage;
    EXPECT(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

/* The reads are long, and share a processor with a thread that preempts them. It prints how often
 * they slept all the same, as a page fault may. */
static void busy(void)
{
    static char buffer[32 << 20];
    memset(buffer, 1, sizeof buffer);
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t rival;
    pthread_create(&rival, NULL, spin, NULL);
    const int random = open("/dev/urandom", O_RDONLY);
    long sleeps = 0;
    for (int i = 0; i < 3; i++) {
        usleep(2000);
        const long before = sleeps_so_far();
        EXPECT(read(random, buffer, sizeof buffer / 4) > 0);
        sleeps += sleeps_so_far() - before;
    }
    printf("%ld\n", sleeps);
    for (int i = 0; i < 1000000; i++) {
        take_mutex();
        give_mutex();
    }
}

static void allocate(void)
{
    puts("ready");
    fflush(stdout);
    EXPECT(getchar() != EOF);
    for (int i = 0; i < 3000000; i++) {
        void *volatile block = malloc(16);
        free(block);
    }
}

/* ---- Waits that do not return ---- */

static void *die_when_stuck(void *microseconds)
{
    await_sleep(getpid());
    usleep((useconds_t)(size_t)microseconds);
    raise(SIGKILL);
    return NULL;
}

OPAQUE static void *lock_backward(void *unused)
{
    pthread_mutex_lock(&second);
    post();
    pthread_mutex_lock(&mutex);
    return unused;
}

OPAQUE static void deadlock(void)
{
    pthread_t other;
    take_mutex();
    pthread_create(&other, NULL, lock_backward, NULL);
    sem_wait(&semaphore);
    while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_SEQ_CST) != 2) /* it has a waiter */
        sched_yield();
    pthread_create(&other, NULL, die_when_stuck, NULL);
    pthread_mutex_lock(&second);
}

/* So many calls come first that this one is not announced. */
static void hang_after_flood(void)
{
    pthread_t other;
    pthread_create(&other, NULL, die_when_stuck, (void *)1500000);
    for (int i = 0; i < 20000; i++)
        EXPECT(read(ends[0], NULL, 0) == 0);
    on_read();
}

static sigjmp_buf escape;

static void jump_out(int unused)
{
    siglongjmp(escape, unused);
}

OPAQUE static void left_by_jump(void)
{
    if (!sigsetjmp(escape, 1))
        EXPECT(read(ends[0], &(char){0}, 1) < 0);
}

OPAQUE static void after_jump(void)
{
    volatile char deeper[4096] = {0};
    usleep(PLANTED_MICROSECONDS + deeper[0]);
}

OPAQUE static void *left_by_cancel(void *unused)
{
    post();
    pause();
    return unused;
}

static void left_early(void)
{
    signal(SIGUSR1, jump_out);
    plant(NULL, left_by_jump, interrupt);
    after_jump();
    pthread_t other;
    pthread_create(&other, NULL, left_by_cancel, NULL);
    sem_wait(&semaphore);
    usleep(10 * PLANTED_MICROSECONDS);
    pthread_cancel(other);
    pthread_join(other, NULL);
    on_sleep();
}

OPAQUE static void in_handler(int unused)
{
    usleep(PLANTED_MICROSECONDS + unused);
    put_line();
}

static void nested(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_RESTART}, NULL);
    plant(NULL, on_read, interrupt);
}

/* It answers each byte of its input. */
OPAQUE static void serve(void)
{
    char byte = 0;
    for (puts("ready"); fflush(stdout) == 0 && read(STDIN_FILENO, &byte, 1) == 1; puts("done"))
        on_sleep();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"each_kind", each_kind},
                 {"busy", busy},
                 {"allocate", allocate},
                 {"deadlock", deadlock},
                 {"hang_after_flood", hang_after_flood},
                 {"left_early", left_early},
                 {"nested", nested},
                 {"serve", serve}};
    main_thread = pthread_self();
    sem_init(&semaphore, 0, 0);
    EXPECT(count == 2 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, arguments[1]) == 0)
            return cases[i].run(), 0;
    return 2;
}
