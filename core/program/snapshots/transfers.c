#include "program/snapshots/transfers.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#ifdef __x86_64__

/* Reading on from any other would join two messages. */
static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strncmp(protocol, "TCP", 3) == 0 || strcmp(protocol, "UNIX-STREAM") == 0;
}

/* If the count is short for another cause, one more try only adds to it. */
static bool was_cut_short(const stopped_thread *thread)
{
    const struct user_regs_struct *call = &thread->registers;
    if (thread->signal || thread->job_stopped || (long)call->rax <= 0 || call->rax >= call->rdx)
        return false;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", thread->tid, (int)call->rdi);
    if (call->orig_rax == SYS_recvfrom)
        return (call->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream_socket(path);
    /* A stop does not cut a write to a file, and one past its limit would raise SIGXFSZ. */
    struct stat file;
    return (call->orig_rax == SYS_write || call->orig_rax == SYS_sendto) &&
           stat(path, &file) == 0 && !S_ISREG(file.st_mode);
}

void transfer_resume(stopped_thread *thread, uint64_t resume_at)
{
    enum { RED_ZONE = 128 };
    if (!resume_at || !was_cut_short(thread))
        return;
    struct user_regs_struct *call = &thread->registers;
    uint64_t frame[] = {call->rax, call->rip};
    const uint64_t top = call->rsp - RED_ZONE - sizeof frame;
    if (process_vm_writev(thread->tid, &(struct iovec){frame, sizeof frame}, 1,
                          &(struct iovec){(void *)top, sizeof frame}, 1, 0) != sizeof frame)
        return;
    call->rsp = top;
    call->rip = resume_at;
    call->rsi += call->rax;
    call->rdx -= call->rax;
    call->rax = (unsigned long)RESTART_UNLESS_HANDLED; /* a handler would have cut it short too */
    thread_set_registers(thread);
}

#else

void transfer_resume(stopped_thread *thread, uint64_t resume_at)
{
    (void)thread, (void)resume_at;
}

#endif
