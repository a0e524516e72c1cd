/* standing WHAT: loses 1000 bytes, prints its pid, and does WHAT until its input ends. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "snapshots/losing.h"

static bool input_ends(int timeout)
{
    const int ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, timeout);
    EXPECT(ready >= 0);
    return ready;
}

/* Only the table that realloc moves to and fro leads to the entries. */
static void *move_table(void *unused)
{
    enum { ENTRIES = 64, SMALL = 4096, LARGE = 100000, MAPPED = 40 << 20 };
    static const size_t sizes[] = {LARGE, SMALL, MAPPED, 2 * MAPPED, SMALL};
    void **table = calloc(1, SMALL);
    for (int i = 0; i < ENTRIES; i++)
        table[i] = malloc(24);
    for (unsigned round = 0; round % 256 || !input_ends(0); round++) {
        void *in_the_way = malloc(SMALL);
        KEEP(in_the_way);
        table = (void **)realloc((void *)table, sizes[round % (sizeof sizes / sizeof *sizes)]);
        EXPECT(table);
        free(in_the_way);
    }
    for (int i = 0; i < ENTRIES; i++)
        free(table[i]);
    free((void *)table);
    return unused;
}

static void *wait_in_epoll(void *unused)
{
    const int events = epoll_create1(0);
    EXPECT(epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN}) == 0);
    EXPECT(epoll_wait(events, &(struct epoll_event){0}, 1, 600000) == 1);
    return unused;
}

static void *wait_in_read(void *unused)
{
    EXPECT(read(STDIN_FILENO, &(char){0}, 1) == 0);
    return unused;
}

static void *wait_for_signal(void *unused)
{
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR1);
    while (!input_ends(0))
        EXPECT(sigtimedwait(&never, NULL, &(struct timespec){.tv_nsec = 20000000}) < 0 &&
               errno == EAGAIN);
    return unused;
}

enum { TRANSFER = 4 << 20 };

static void *write_at_once(void *file)
{
    static int numbers[TRANSFER / sizeof(int)];
    for (size_t i = 0; i < TRANSFER / sizeof(int); i++)
        numbers[i] = (int)i;
    EXPECT(write((int)(intptr_t)file, numbers, TRANSFER) == TRANSFER);
    return NULL;
}

static void *receive_at_once(void *socket)
{
    static int numbers[TRANSFER / sizeof(int)];
    EXPECT(recv((int)(intptr_t)socket, numbers, TRANSFER, MSG_WAITALL) == TRANSFER);
    for (size_t i = 0; i < TRANSFER / sizeof(int); i++)
        EXPECT(numbers[i] == (int)i);
    return NULL;
}

/* Passes the bytes of one write on to one recv, slowly until the input ends. */
static void *relay(void *unused)
{
    int from[2], to[2];
    pthread_t writer, receiver;
    EXPECT(pipe(from) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, to) == 0);
    EXPECT(pthread_create(&writer, NULL, write_at_once, (void *)(intptr_t)from[1]) == 0);
    EXPECT(pthread_create(&receiver, NULL, receive_at_once, (void *)(intptr_t)to[0]) == 0);
    char some[4096];
    for (ssize_t left = TRANSFER, got = 0; left; left -= got, input_ends(50)) {
        got = read(from[0], some, sizeof some);
        EXPECT(got > 0 && send(to[1], some, (size_t)got, 0) == got);
    }
    pthread_join(writer, NULL);
    pthread_join(receiver, NULL);
    return unused;
}

static void *(*const waits[])(void *) = {wait_in_epoll, wait_in_read, wait_for_signal, relay, NULL};
static void *(*const moves[])(void *) = {move_table, move_table, move_table, NULL};

/* Each of the two loses a block. The child returns only once the parent has. */
static pid_t fork_and_lose(void)
{
    int lost[2];
    EXPECT(pipe(lost) == 0);
    const pid_t child = fork();
    lose_block();
    EXPECT((child ? write(lost[1], "", 1) : read(lost[0], &(char){0}, 1)) == 1);
    return child;
}

int main(int count, char **arguments)
{
    EXPECT(count == 2);
    const char *what = arguments[1];
    pid_t child = -1;
    if (strcmp(what, "fork") == 0)
        child = fork_and_lose();
    else
        lose_block();
    pthread_t threads[4];
    size_t started = 0;
    void *(*const *work)(void *) = strcmp(what, "waits") == 0          ? waits
                                   : strcmp(what, "threads_move") == 0 ? moves
                                                                       : NULL;
    for (; work && work[started]; started++)
        EXPECT(pthread_create(&threads[started], NULL, work[started], NULL) == 0);
    if (child <= 0) {
        printf("%d\n", getpid());
        fflush(stdout);
    }
    if (strcmp(what, "move") == 0)
        move_table(NULL);
    input_ends(-1);
    while (started)
        pthread_join(threads[--started], NULL);
    EXPECT(child <= 0 || waitpid(child, NULL, 0) == child);
    return 0;
}
