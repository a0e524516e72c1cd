#include "program/snapshots/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

static process_thread named_thread(pid_t tid)
{
    process_thread thread = {tid};
    char *name = procfs_name(tid);
    snprintf(thread.name, sizeof thread.name, "%s", name);
    free(name);
    return thread;
}

static void add_registers(process_thread *thread, const void *values, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t value = 0;
        memcpy(&value, (const char *)values + at, sizeof value);
        if (value)
            YPROF_PUSH(&thread->registers, value);
    }
}

process_thread describe_exiting_thread(pid_t tid, const exit_request *request)
{
    process_thread thread = named_thread(tid);
    thread.stack_pointer = request->stack_pointer;
    thread.thread_pointer = request->thread_pointer;
    add_registers(&thread, request->registers, sizeof request->registers);
    return thread;
}

bool thread_is_held(const stopped_thread *stopped)
{
    return ptrace(PTRACE_GETEVENTMSG, stopped->tid, NULL, &(unsigned long){0}) == 0;
}

#ifdef __x86_64__

uint64_t thread_pointer_of(const stopped_thread *stopped)
{
    return stopped->registers.fs_base;
}

process_thread describe_thread(const stopped_thread *stopped)
{
    enum { RED_ZONE = 128, MAX_VECTOR_STATE = 16384 };
    process_thread thread = named_thread(stopped->tid);
    thread.stack_pointer = stopped->registers.rsp - RED_ZONE;
    thread.thread_pointer = thread_pointer_of(stopped);
    add_registers(&thread, &stopped->registers, sizeof stopped->registers);
    char state[MAX_VECTOR_STATE];
    struct iovec vectors = {state, sizeof state};
    if (ptrace(PTRACE_GETREGSET, stopped->tid, (long)NT_X86_XSTATE, &vectors) == 0 ||
        ptrace(PTRACE_GETREGSET, stopped->tid, (long)NT_PRFPREG, &vectors) == 0)
        add_registers(&thread, state, vectors.iov_len);
    return thread;
}

#else

uint64_t thread_pointer_of(const stopped_thread *stopped)
{
    (void)stopped;
    return 0;
}

process_thread describe_thread(const stopped_thread *stopped)
{
    return named_thread(stopped->tid);
}

#endif
