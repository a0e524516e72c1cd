#include "program/attach/safe_point.h"

#ifdef __x86_64__

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_FRAMES = 512 };

/* The innermost frame first. */
typedef struct stack_kinds {
    const target *process;
    code_kind frames[MAX_FRAMES];
    size_t count;
    bool in_handler;
} stack_kinds;

static int add_frame(Dwfl_Frame *frame, void *context)
{
    stack_kinds *stack = context;
    Dwarf_Addr pc = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    stack->in_handler |= interrupted && stack->count;
    stack->frames[stack->count++] = target_code_kind(stack->process, pc - !interrupted);
    return stack->count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

bool was_asleep(const struct user_regs_struct *registers)
{
    const long result = (long)registers->rax;
    return (long)registers->orig_rax >= 0 &&
           (result == RESTART_IF_ASKED || result == RESTART_ALWAYS ||
            result == RESTART_UNLESS_HANDLED || result == RESTART_REMAINDER);
}

/* Conditions, semaphores and joins wait with a bit set. */
static bool waits_for_lock(const struct user_regs_struct *registers)
{
    return registers->orig_rax == SYS_futex &&
           (registers->rsi & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
}

/* For a thread that is this many frames deep in the C library. */
static bool safe_in_libc(const struct user_regs_struct *registers, size_t depth)
{
    if (was_asleep(registers))
        return depth == 1 || !waits_for_lock(registers);
    switch ((long)registers->orig_rax) {
    case -1: /* not in a system call */
    case SYS_brk:
    case SYS_mmap:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_futex:
    case SYS_clone:
    case SYS_clone3:
    case SYS_vfork:
    case SYS_execve:
    case SYS_rt_sigprocmask:
        return false;
    default: /* a call that the program made itself */
        return depth == 1;
    }
}

/* The C library may be outermost, where it starts a thread, and innermost in a system call. Between
 * the program's frames it is calling back, perhaps with a lock held. */
bool at_safe_point(const target *process, const stopped_thread *thread)
{
    const struct user_regs_struct *registers = &thread->registers;
    if (thread->signal || thread->job_stopped)
        return false;
    stack_kinds stack = {process};
    dwfl_getthread_frames(process->modules, thread->tid, add_frame, &stack);
    size_t inner = 0;
    while (inner < stack.count && stack.frames[inner] == CODE_LIBC)
        inner++;
    if (!stack.count || stack.in_handler || (inner && !safe_in_libc(registers, inner)))
        return false;

    /* _start calls the C library, which calls main. */
    size_t end = stack.count;
    if (end >= 2 && stack.frames[end - 1] != CODE_LOCKING && stack.frames[end - 2] == CODE_LIBC)
        end--;
    while (end > inner && stack.frames[end - 1] == CODE_LIBC)
        end--;
    const bool idle = was_asleep(registers) && !waits_for_lock(registers);
    for (size_t i = inner; i < end; i++)
        if (stack.frames[i] != CODE_PROGRAM && !(stack.frames[i] == CODE_MAY_ALLOCATE && idle))
            return false;
    return true;
}

/* The owner of the first recursive mutex that is held, or 0. Their places differ between versions.
 */
static int loader_owner(const target *process)
{
    uint64_t words[1024];
    const size_t size =
        YPROF_MIN(process->loader_state.end - process->loader_state.start, sizeof words);
    if (!target_read(process, process->loader_state.start, words, size))
        return 0;
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= size; at += sizeof *words) {
        pthread_mutex_t mutex;
        memcpy(&mutex, (const char *)words + at, sizeof mutex);
        if (mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE && mutex.__data.__nusers == 1 &&
            (mutex.__data.__lock == 1 || mutex.__data.__lock == 2) && mutex.__data.__count &&
            mutex.__data.__owner > 0)
            return mutex.__data.__owner;
    }
    return 0;
}

/* `owner` is a tid in the process's own namespace. */
static bool is_running(const target *process, int owner)
{
    pid_list threads = procfs_threads(process->pid);
    bool running = false;
    YPROF_EACH (tid, &threads) {
        pid_list names = procfs_state(*tid) == 'R' ? procfs_namespace_pids(*tid) : (pid_list){0};
        running |= names.count && YPROF_LAST(&names) == owner;
        YPROF_RELEASE(&names);
    }
    YPROF_RELEASE(&threads);
    return running;
}

bool loader_is_held(const target *process, bool only_asleep)
{
    enum { LOOKS = 20, MICROSECONDS_BETWEEN = 50 };
    const int owner = loader_owner(process);
    if (owner && only_asleep && is_running(process, owner))
        return false;
    for (int i = 0; i < LOOKS; i++) {
        if (!owner || loader_owner(process) != owner)
            return false;
        usleep(MICROSECONDS_BETWEEN);
    }
    return true;
}

#endif
