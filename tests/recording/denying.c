/* denying CALL [LIBRARY]: forbids itself one system call, on pain of death, and then opens the
 * library or attaches a shared segment. With "prctl" or "syscall", it takes that function from the
 * C library's handle, and forbids getpid through it. */
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "recording/seccomp_rules.h"

static void deny(int number)
{
    install_filter((int[]){number, -1}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, false);
}

static void attach_segment(void)
{
    const int id = shmget(IPC_PRIVATE, 4096, 0600);
    KEEP(shmat(id, NULL, 0));
    EXPECT(shmctl(id, IPC_RMID, NULL) == 0);
    deny(SYS_shmctl);
    EXPECT((intptr_t)shmat(id, NULL, 0) != -1);
}

/* A process that is not root and cannot be dumped may not open its own memory. */
static void deny_writable_code(void)
{
    EXPECT(getuid() != 0 || setuid(65534) == 0);
    EXPECT(prctl(PR_SET_DUMPABLE, 0) == 0);
    const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, (struct sock_filter *)steps};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void deny_through_handle(const char *name)
{
    long (*call)(long, ...) = (long (*)(long, ...))dlsym(dlopen("libc.so.6", RTLD_NOW), name);
    const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, (struct sock_filter *)steps};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (strcmp(name, "prctl") == 0)
        EXPECT((int)call(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
    else
        EXPECT(call(SYS_seccomp, (long)SECCOMP_SET_MODE_FILTER, 0L, &filter) == 0);
    KEEP(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

int main(int count, char **arguments)
{
    if (strcmp(arguments[1], "shmctl") == 0)
        attach_segment();
    else if (strcmp(arguments[1], "mprotect") == 0)
        deny_writable_code();
    else if (strcmp(arguments[1], "pwrite") == 0)
        deny(SYS_pwrite64);
    else
        deny_through_handle(arguments[1]);
    EXPECT(count == 2 || dlopen(arguments[2], RTLD_NOW));
    return 0;
}
