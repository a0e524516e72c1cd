/* Checks that the hooked functions do what they do alone. The argument names a case. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include "recording/seccomp_rules.h"
#include "stage.h"

static pthread_mutex_t mutex;
static sem_t semaphore;
static pthread_t main_thread;
static int ends[2];

static void make_mutex(int type, int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    EXPECT(pthread_mutex_init(&mutex, &attributes) == 0);
}

static void *run_in_thread(void *(*function)(void *))
{
    pthread_t other;
    void *result = NULL;
    EXPECT(pthread_create(&other, NULL, function, NULL) == 0 && pthread_join(other, &result) == 0);
    return result;
}

static void *die_with_mutex(void *unused)
{
    EXPECT(pthread_mutex_lock(&mutex) == 0);
    return unused;
}

static void check_mutexes(void)
{
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    run_in_thread(die_with_mutex);
    EXPECT(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    EXPECT(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
    EXPECT(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);

    for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++) {
        make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, protocol);
        EXPECT(pthread_mutex_lock(&mutex) == 0);
        EXPECT(pthread_mutex_lock(&mutex) == EDEADLK && pthread_mutex_unlock(&mutex) == 0);
        EXPECT(pthread_mutex_unlock(&mutex) == EPERM);
    }

    make_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    for (int i = 0; i < 2; i++)
        EXPECT(pthread_mutex_lock(&mutex) == 0);
    for (int i = 0; i < 3; i++)
        EXPECT(pthread_mutex_unlock(&mutex) == (i < 2 ? 0 : EPERM));

    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    EXPECT(pthread_rwlock_timedwrlock(&rwlock, &(struct timespec){0, -1}) == EINVAL);
    EXPECT(pthread_rwlock_wrlock(&rwlock) == 0 && pthread_rwlock_rdlock(&rwlock) == EDEADLK);
    EXPECT(pthread_rwlock_wrlock(&rwlock) == EDEADLK);
}

static void *wait_when_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&plain); /* no cancellation point */
    sem_post(&semaphore);
    sem_wait(&semaphore); /* one, though it need not wait */
    return unused;
}

/* clang-format off */
static void post(void) { sem_post(&semaphore); }
static void ignore(int unused) { (void)unused; }
static void interrupt(void) { pthread_kill(main_thread, SIGUSR1); }
/* clang-format on */

static void wait_keeping_errno(void)
{
    errno = EDOM;
    EXPECT(sem_wait(&semaphore) == 0 && errno == EDOM);
}

static void read_until_interrupted(void)
{
    EXPECT(read(ends[0], &(char){0}, 1) == -1 && errno == EINTR);
}

static void results(void)
{
    check_mutexes();
    EXPECT(run_in_thread(wait_when_cancelled) == PTHREAD_CANCELED && sem_trywait(&semaphore) == 0);
    plant(NULL, wait_keeping_errno, post);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL);
    plant(NULL, read_until_interrupted, interrupt);
    EXPECT(read(-1, NULL, 0) == -1 && errno == EBADF);
}

OPAQUE static void in_parent(void)
{
    EXPECT(read(ends[0], &(char){0}, 1) == 1);
}

static void put_byte(void)
{
    EXPECT(write(ends[1], "", 1) == 1);
}

/* The child is killed inside a hooked call, on its parent's memory. */
static void after_vfork(void)
{
    int broken[2];
    EXPECT(pipe(broken) == 0 && close(broken[0]) == 0);
    signal(SIGPIPE, SIG_DFL);
    /* NOLINTBEGIN(*vfork*,*Vfork*): the case under test */
    if (vfork() == 0) {
        usleep(PLANTED_MICROSECONDS);
        _exit((int)write(broken[1], "", 1));
    }
    /* NOLINTEND(*vfork*,*Vfork*) */
    int status = 0;
    EXPECT(wait(&status) > 0 && WTERMSIG(status) == SIGPIPE);
    plant(NULL, in_parent, put_byte);
}

static void without_usage(void)
{
    install_filter((const int[]){SYS_getrusage, -1}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW,
                   true);
    plant(NULL, in_parent, put_byte);
}

static void without_clock(void)
{
    put_byte();
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    in_parent();
    syscall(SYS_exit, 0);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"results", results},
                 {"after_vfork", after_vfork},
                 {"without_usage", without_usage},
                 {"without_clock", without_clock}};
    main_thread = pthread_self();
    sem_init(&semaphore, 0, 0);
    EXPECT(count == 2 && pipe(ends) == 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, arguments[1]) == 0)
            return cases[i].run(), 0;
    return 2;
}
