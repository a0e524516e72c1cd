/* Which of the runtime's system calls a seccomp filter lets through. */
#ifndef CORE_PROTOCOL_SECCOMP_H
#define CORE_PROTOCOL_SECCOMP_H

#include <fcntl.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The runtime's calls, in the groups that it can do without. */
enum {
    CALLS_SIGNAL_MASK = 1 << 0,
    CALLS_FUTEX = 1 << 1,
    CALLS_MEMORY = 1 << 2,
    CALLS_FILES = 1 << 3,
    CALLS_GETPID = 1 << 4,
    CALLS_SOCKET = 1 << 5,
    CALLS_CLOCK = 1 << 6,   /* clock_gettime, where the vDSO cannot answer */
    CALLS_COUNTER = 1 << 7, /* no call: the processor's counter, which the vDSO reads too */
    CALLS_UNLOCK = 1 << 8,
    CALLS_YIELD = 1 << 9,
    CALLS_WRITE_CODE = 1 << 10,
    CALLS_UNPROTECT_CODE = 1 << 11,
    CALLS_SEGMENTS = 1 << 12,
    CALLS_USAGE = 1 << 13,
    CALLS_SAMPLING = 1 << 14,
    CALLS_SIGNAL_RETURN = 1 << 15,
    CALLS_COUNTER_SETTING = 1 << 16,
    CALLS_ALL = (1 << 17) - 1,

    /* Those that recording any program may take. */
    CALLS_USUAL = CALLS_ALL & ~(CALLS_UNLOCK | CALLS_UNPROTECT_CODE | CALLS_SEGMENTS | CALLS_USAGE |
                                CALLS_SAMPLING | CALLS_SIGNAL_RETURN | CALLS_COUNTER_SETTING),
    CALLS_JOIN = CALLS_SIGNAL_MASK | CALLS_MEMORY | CALLS_FILES | CALLS_GETPID | CALLS_SOCKET,
};

static inline uint32_t bpf_compute(uint16_t operation, uint32_t left, uint32_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_SUB:
        return left - right;
    case BPF_MUL:
        return left * right;
    case BPF_DIV:
        return right ? left / right : 0;
    case BPF_OR:
        return left | right;
    case BPF_AND:
        return left & right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return left << right % 32;
    case BPF_RSH:
        return left >> right % 32;
    default:
        return -left;
    }
}

static inline uint32_t bpf_jump(struct sock_filter step, uint32_t left, uint32_t right)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return left == right ? step.jt : step.jf;
    case BPF_JGT:
        return left > right ? step.jt : step.jf;
    case BPF_JGE:
        return left >= right ? step.jt : step.jf;
    case BPF_JSET:
        return left & right ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static inline uint32_t bpf_load(struct sock_filter step, const struct seccomp_data *call,
                                const uint32_t *memory)
{
    uint32_t value = step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof value)
        memcpy(&value, (const char *)call + step.k, sizeof value);
    else if (BPF_MODE(step.code) == BPF_MEM)
        value = memory[step.k % BPF_MEMWORDS];
    else if (BPF_MODE(step.code) == BPF_LEN)
        value = sizeof *call;
    return value;
}

/* The filter's verdict. It means nothing for a filter that the kernel would refuse. */
static inline uint32_t seccomp_run(const struct sock_filter *filter, size_t length,
                                   const struct seccomp_data *call)
{
    uint32_t a = 0;
    uint32_t x = 0;
    uint32_t memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < length; at++) {
        const struct sock_filter step = filter[at];
        const uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            a = bpf_load(step, call, memory);
            break;
        case BPF_LDX:
            x = bpf_load(step, call, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            a = bpf_compute(BPF_OP(step.code), a, operand);
            break;
        case BPF_JMP:
            at += bpf_jump(step, a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? a : step.k;
        default:
            a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

/* The groups whose every call the filter allows. Each call is tried with the flags that the runtime
 * gives it, since filters test those. */
static inline uint32_t seccomp_allowed_calls(const struct sock_filter *filter, size_t length)
{
    enum { ANY = 1 << 20, READ_WRITE = PROT_READ | PROT_WRITE };
    static const struct {
        uint32_t group;
        int number;
        int arguments[6];
    } calls[] = {
        {CALLS_SIGNAL_MASK, SYS_rt_sigprocmask, {SIG_SETMASK, ANY, ANY, 8}},
        {CALLS_SIGNAL_MASK, SYS_rt_sigprocmask, {-1, ANY, 0, 8}},
        {CALLS_FUTEX, SYS_futex, {ANY, FUTEX_WAIT, ANY, ANY}},
        {CALLS_FUTEX, SYS_futex, {ANY, FUTEX_WAKE, 1}},
        {CALLS_FUTEX, SYS_futex, {ANY, FUTEX_WAIT_PRIVATE, 2}},
        {CALLS_FUTEX, SYS_futex, {ANY, FUTEX_WAKE_PRIVATE, 1}},
        {CALLS_MEMORY, SYS_mmap, {0, ANY, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
        {CALLS_MEMORY,
         SYS_mmap,
         {0, ANY, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1}},
        {CALLS_MEMORY, SYS_mremap, {ANY, 0, ANY, MREMAP_MAYMOVE}},
        {CALLS_MEMORY, SYS_munmap, {ANY, ANY}},
        {CALLS_MEMORY, SYS_madvise, {ANY, ANY, MADV_WIPEONFORK}},
        {CALLS_MEMORY, SYS_madvise, {ANY, ANY, MADV_NOHUGEPAGE}},
        {CALLS_MEMORY, SYS_madvise, {ANY, ANY, MADV_DONTFORK}},
        {CALLS_MEMORY, SYS_madvise, {ANY, ANY, MADV_DONTDUMP}},
        {CALLS_MEMORY, SYS_madvise, {ANY, ANY, MADV_DONTNEED}},
        {CALLS_MEMORY, SYS_prlimit64, {0, RLIMIT_AS, 0, ANY}},
        {CALLS_FILES, SYS_openat, {AT_FDCWD, ANY, O_RDONLY | O_CLOEXEC}},
        {CALLS_FILES, SYS_pread64, {ANY, ANY, ANY}},
        {CALLS_FILES, SYS_close, {ANY}},
        {CALLS_FILES, SYS_getcwd, {ANY, ANY}},
        {CALLS_FILES, SYS_fcntl, {ANY, F_GET_SEALS}},
        {CALLS_FILES, SYS_fstat, {ANY, ANY}},
        {CALLS_FILES, SYS_newfstatat, {AT_FDCWD, ANY, ANY}},
#ifdef SYS_readlink
        {CALLS_FILES, SYS_readlink, {ANY, ANY, ANY}},
        {CALLS_FILES, SYS_access, {ANY, R_OK}},
#else
        {CALLS_FILES, SYS_readlinkat, {AT_FDCWD, ANY, ANY, ANY}},
        {CALLS_FILES, SYS_faccessat, {AT_FDCWD, ANY, R_OK}},
#endif
        {CALLS_GETPID, SYS_getpid, {0}},
        {CALLS_SOCKET, SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}},
        {CALLS_SOCKET, SYS_setsockopt, {ANY, SOL_SOCKET, SO_RCVTIMEO, ANY, ANY}},
        {CALLS_SOCKET, SYS_setsockopt, {ANY, SOL_SOCKET, SO_SNDTIMEO, ANY, ANY}},
        {CALLS_SOCKET, SYS_getsockopt, {ANY, SOL_SOCKET, SO_PEERCRED, ANY, ANY}},
        {CALLS_SOCKET, SYS_connect, {ANY, ANY, ANY}},
        {CALLS_SOCKET, SYS_sendto, {ANY, ANY, ANY, MSG_NOSIGNAL}},
        {CALLS_SOCKET, SYS_recvmsg, {ANY, ANY, MSG_CMSG_CLOEXEC}},
        {CALLS_SOCKET, SYS_shutdown, {ANY, SHUT_RD}},
        {CALLS_SOCKET, SYS_fcntl, {ANY, F_DUPFD, ANY}},
        {CALLS_SOCKET, SYS_mmap, {0, ANY, READ_WRITE, MAP_SHARED, ANY}},
        {CALLS_UNLOCK, SYS_munlock, {ANY, ANY}},
        {CALLS_YIELD, SYS_sched_yield, {0}},
        {CALLS_WRITE_CODE, SYS_openat, {AT_FDCWD, ANY, O_WRONLY | O_CLOEXEC}},
        {CALLS_WRITE_CODE, SYS_pwrite64, {ANY, ANY, ANY, ANY}},
        {CALLS_WRITE_CODE,
         SYS_mmap,
         {0, ANY, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
        {CALLS_UNPROTECT_CODE, SYS_mprotect, {ANY, ANY, READ_WRITE | PROT_EXEC}},
        {CALLS_UNPROTECT_CODE, SYS_mprotect, {ANY, ANY, PROT_READ | PROT_EXEC}},
        {CALLS_SEGMENTS, SYS_shmctl, {ANY, IPC_STAT, ANY}},
        {CALLS_USAGE, SYS_getrusage, {RUSAGE_THREAD, ANY}},
        {CALLS_USAGE, SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID, ANY}},
        {CALLS_USAGE, SYS_getpid, {0}},
        {CALLS_SAMPLING, SYS_timer_create, {-ANY, ANY, ANY}},
        {CALLS_SAMPLING, SYS_timer_settime, {ANY, 0, ANY}},
        {CALLS_SAMPLING, SYS_timer_delete, {ANY}},
        {CALLS_SAMPLING, SYS_clock_gettime, {-ANY, ANY}},
        {CALLS_SAMPLING, SYS_sigaltstack, {ANY, ANY}},
        {CALLS_SAMPLING, SYS_rt_sigaction, {ANY, ANY, ANY, 8}},
        {CALLS_SAMPLING, SYS_rt_sigprocmask, {SIG_UNBLOCK, ANY, 0, 8}},
        {CALLS_SAMPLING, SYS_rt_sigtimedwait, {ANY, ANY, ANY, 8}},
        {CALLS_SAMPLING, SYS_gettid, {0}},
        {CALLS_SAMPLING, SYS_getdents64, {ANY, ANY, ANY}},
        {CALLS_SAMPLING, SYS_get_robust_list, {ANY, ANY, ANY}},
        {CALLS_SIGNAL_RETURN, SYS_rt_sigreturn, {0}},
        {CALLS_COUNTER_SETTING, SYS_prctl, {PR_GET_TSC, ANY}},
        {CALLS_CLOCK, SYS_clock_gettime, {CLOCK_MONOTONIC, ANY}},
    };
    extern const ElfW(Ehdr) __ehdr_start; /* our own */
    const bool little_endian = __ehdr_start.e_ident[EI_DATA] == ELFDATA2LSB;
    struct seccomp_data call = {.arch = __ehdr_start.e_machine | __AUDIT_ARCH_64BIT |
                                        (little_endian ? __AUDIT_ARCH_LE : 0),
                                .instruction_pointer = (uintptr_t)getpid};
    uint32_t allowed = CALLS_ALL;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        call.nr = calls[i].number;
        for (size_t j = 0; j < 6; j++)
            call.args[j] = (uint64_t)(int64_t)calls[i].arguments[j];
        const uint32_t action = seccomp_run(filter, length, &call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            allowed &= ~calls[i].group;
    }
    return allowed;
}

#endif
