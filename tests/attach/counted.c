/* A service that counts its own allocations. It answers each letter on its input with a line. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa)) static

enum { ROUNDS = 20000, OLD_BLOCKS = 100, ENTRY_BYTES = 16 };

static atomic_long count, bytes, kept_bytes;
static void *old_blocks[OLD_BLOCKS];
static sem_t go, done;
static char entries_at_start[4][ENTRY_BYTES];

static void answer(const char *text)
{
    char line[128];
    if (write(STDOUT_FILENO, line, (size_t)snprintf(line, sizeof line, "%s\n", text)) < 0)
        exit(1);
}

static void *counted(void *block, size_t size)
{
    count++;
    bytes += (long)size;
    return block;
}

FRAME void make_blocks(void)
{
    for (size_t i = 0; i < ROUNDS; i++) {
        const size_t size = 1 + i % 1000;
        void *block = counted(i % 3 ? malloc(size) : calloc(1, size), size);
        if (i % 100 == 0)
            kept_bytes += (long)size;
        else
            free(i % 7 ? block : counted(realloc(block, 2 * size), 2 * size));
    }
}

FRAME void handle_request(void)
{
    make_blocks();
    __asm__ volatile(""); /* no tail call */
}

static void turn_counter_off_if(const char *variable)
{
    if (getenv(variable) && prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0)
        exit(1);
}

FRAME void *worker(void *unused)
{
    turn_counter_off_if("WORKERS_COUNTER_OFF");
    pthread_setname_np(pthread_self(), "early-worker");
    for (;;) {
        sem_post(&done);
        sem_wait(&go);
        handle_request();
    }
    return unused;
}

/* It also frees and moves blocks from before. Answers the count, the bytes, and those still live.
 */
FRAME void marked_stretch(void)
{
    count = bytes = kept_bytes = 0;
    sem_post(&go);
    handle_request();
    for (size_t i = 0; i < OLD_BLOCKS; i++) {
        if (i % 2) {
            free(old_blocks[i]);
            old_blocks[i] = NULL;
        }
        old_blocks[i] = counted(realloc(old_blocks[i], 5000), 5000);
        kept_bytes += 5000;
    }
    sem_wait(&done);
    char text[64];
    snprintf(text, sizeof text, "%ld %ld %ld", count, bytes, kept_bytes);
    answer(text);
}

static void copy_entries(char copies[4][ENTRY_BYTES])
{
    const void *const functions[] = {malloc, free, realloc, execve};
    for (size_t i = 0; i < 4; i++)
        memcpy(copies[i], functions[i], ENTRY_BYTES);
}

static const char *state_of_code(void)
{
    char now[4][ENTRY_BYTES];
    copy_entries(now);
    return memcmp(now, entries_at_start, sizeof now) == 0 ? "original" : "patched";
}

FRAME void in_child(size_t size)
{
    old_blocks[0] = malloc(size);
}

/* One of each kind, with a block of 1001, 1002 and 1003 bytes. */
static void start_children(char *self)
{
    pid_t child = fork();
    if (child == 0) {
        in_child(1001);
        _exit(11);
    }
    waitpid(child, NULL, 0);
    posix_spawn(&child, self, NULL, NULL, (char *[]){self, "child", "1002", NULL},
                (char *[]){NULL});
    waitpid(child, NULL, 0);
    char command[4096];
    snprintf(command, sizeof command, "'%s' child 1003", self);
    answer(system(command) == 0 ? "ended" : "failed");
}

/* An orphan, which goes on answering in its parent's place. */
static void hand_over(void)
{
    if (fork() != 0)
        for (;;)
            pause();
    if (fork() != 0)
        _exit(0);
    in_child(1004);
    answer("handed over");
}

static void forbid(int call)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    answer(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) ? "failed"
                                                                                       : "done");
}

static char *program;

FRAME void *serve(void *unused)
{
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) == 1;) {
        if (letter == 'm')
            marked_stretch();
        else if (letter == 'c')
            answer(state_of_code());
        else if (letter == 'f')
            start_children(program);
        else if (letter == 'o')
            hand_over();
        else if (letter == 'x')
            execlp(program, program, NULL);
        else if (letter == 's' || letter == 'r')
            forbid(letter == 's' ? SYS_socket : SYS_reboot);
        else if (letter == 'l')
            answer(mlockall(MCL_FUTURE) ? "failed" : "done");
        else if (letter == 'j')
            answer(chroot("jail") ? "failed" : "done");
        else if (letter == 'u')
            answer(prctl(PR_SET_DUMPABLE, 0) ? "failed" : "done");
    }
    exit(7);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        in_child(strtoul(argv[2], NULL, 10));
        return 0;
    }
    turn_counter_off_if("COUNTER_OFF");
    program = argv[0];
    copy_entries(entries_at_start);
    for (size_t i = 0; i < OLD_BLOCKS; i++)
        old_blocks[i] = malloc(100);
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    sem_wait(&done);
    if (argc == 2)
        pthread_create(&thread, NULL, serve, NULL);
    answer("ready");
    if (argc == 2) /* the first thread ends before the others */
        pthread_exit(NULL);
    serve(NULL);
    return 0;
}
