#include "program/attach/borrow.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <linux/rseq.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "program/attach/safe_point.h"
#include "protocol/attach.h"

/* The thread's mapping: a stack, its vector registers, the calls, and the attach_result. */
#define STACK_SIZE 0x40000
#define CALLS_AT 0x44000
#define RED_ZONE 128

/* How the calls start. They are all zero if the tracer ended before it could write them. */
typedef struct calls_header {
    uint64_t first_call;
    uint64_t errno_location;
    uint64_t has_xsave;
} calls_header;

/* Each member but the last is an address. */
typedef struct remote_call {
    uint64_t next;
    uint64_t function;
    uint64_t arguments[MAX_ARGUMENTS];
    uint64_t result;
} remote_call;

/* What the thread pops when it is done. It lies on its own stack, below the red zone. */
typedef struct saved_state {
    uint64_t blocked_signals;
    uint64_t interruptible; /* it was in a system call that a handler ends with EINTR */
    uint64_t unless_flag;   /* SA_RESTART, if that keeps a handler from doing so */
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax, flags, rip;
} saved_state;

#define TEXT(macro) TEXT_OF(macro)
#define TEXT_OF(value) #value

/* It starts with the registers set for mmap, and the stack pointer at the saved_state. It does not
 * end in rt_sigreturn, which would make the kernel forget how much of a sleep remains. */
// clang-format off
__asm__(
    ".pushsection .rodata\n"
    "borrow_code:\n"
    "   syscall\n"
    "   mov %rsp, %rbp\n"
    "   cmp $-4095, %rax\n"
    "   jae .Lcheck_signals\n"
    "   mov %rax, %rbx\n"                               /* the mapping */
    "   mov %rsi, %r15\n"                               /* its size */
    "   lea " TEXT(CALLS_AT) "(%rbx), %r14\n"           /* the calls_header */
    "   mov (%r14), %r12\n"                             /* the remote_call */
    "   test %r12, %r12\n"
    "   jz .Lunmap\n"

    "   lea " TEXT(STACK_SIZE) "(%rbx), %rsp\n"
    "   fxsave64 (%rsp)\n"
    "   mov 16(%r14), %eax\n"
    "   cdq\n"
    "   test %eax, %eax\n"
    "   jz 1f\n"
    "   xsave64 (%rsp)\n"
    "1: fninit\n"
    "   call *8(%r14)\n"
    "   mov %rax, %r13\n"                               /* &errno */
    "   mov (%rax), %eax\n"
    "   mov %eax, 8(%r14)\n"

    ".Lcall:\n"
    "   mov 16(%r12), %rdi; mov (%rdi), %rdi\n"
    "   mov 24(%r12), %rsi; mov (%rsi), %rsi\n"
    "   mov 32(%r12), %rdx; mov (%rdx), %rdx\n"
    "   mov 40(%r12), %rcx; mov (%rcx), %rcx\n"
    "   mov 48(%r12), %r8; mov (%r8), %r8\n"
    "   mov 56(%r12), %r9; mov (%r9), %r9\n"
    "   mov 8(%r12), %r11; mov (%r11), %r11\n"
    "   xor %eax, %eax\n"
    "   test %r11, %r11\n"
    "   jz 1f\n"
    "   call *%r11\n"
    "1: mov %rax, 64(%r12)\n"
    "   mov (%r12), %r12\n"
    "   test %r12, %r12\n"
    "   jnz .Lcall\n"

    "   mov 8(%r14), %eax\n"
    "   mov %eax, (%r13)\n"
    "   fxrstor64 (%rsp)\n"
    "   mov 16(%r14), %eax\n"
    "   cdq\n"
    "   test %eax, %eax\n"
    "   jz 1f\n"
    "   xrstor64 (%rsp)\n"
    "1: mov %rbp, %rsp\n"
    "   lea -4096(%rbx,%r15), %rax\n"                   /* the attach_result */
    "   mov %rax, 8(%rax)\n"
    "   sub (%rax), %r15\n"
    ".Lunmap:\n"
    "   mov %rbx, %rdi\n"
    "   mov %r15, %rsi\n"
    "   mov $" TEXT(SYS_munmap) ", %eax\n"
    "   syscall\n"

    /* A signal that has arrived meanwhile ends the interrupted call, as it would have. */
    ".Lcheck_signals:\n"
    "   mov $8, %r10d\n"
    "   cmpq $0, 8(%rsp)\n"
    "   je .Lrestore\n"
    "   lea -32(%rsp), %rdi\n"
    "   mov %r10, %rsi\n"
    "   mov $" TEXT(SYS_rt_sigpending) ", %eax\n"
    "   syscall\n"
    "   mov (%rsp), %rbx\n"
    "   not %rbx\n"
    "   and (%rdi), %rbx\n"
    "1: bsf %rbx, %rdi\n"
    "   jz .Lrestore\n"
    "   btr %rdi, %rbx\n"
    "   inc %edi\n"
    "   xor %esi, %esi\n"
    "   lea -32(%rsp), %rdx\n"
    "   mov $" TEXT(SYS_rt_sigaction) ", %eax\n"
    "   syscall\n"
    "   cmpq $1, (%rdx)\n"                              /* SIG_DFL or SIG_IGN */
    "   jbe 1b\n"
    "   mov 8(%rdx), %rax\n"
    "   test %rax, 16(%rsp)\n"
    "   jnz 1b\n"
    "   movq $-4, 136(%rsp)\n"                          /* rax is -EINTR */
    "   addq $2, 152(%rsp)\n"                           /* rip is past the call */

    ".Lrestore:\n"
    "   mov $" TEXT(SIG_SETMASK) ", %edi\n"
    "   mov %rsp, %rsi\n"
    "   xor %edx, %edx\n"
    "   mov $" TEXT(SYS_rt_sigprocmask) ", %eax\n"
    "   syscall\n"
    "   add $24, %rsp\n"
    "   pop %r15; pop %r14; pop %r13; pop %r12; pop %r11; pop %r10; pop %r9; pop %r8\n"
    "   pop %rdi; pop %rsi; pop %rbp; pop %rbx; pop %rdx; pop %rcx; pop %rax\n"
    "   popf\n"
    "   ret $" TEXT(RED_ZONE) "\n"
    "borrow_code_end:\n"
    ".popsection\n");
// clang-format on

extern const char borrow_code[] __attribute__((visibility("hidden")));
extern const char borrow_code_end[] __attribute__((visibility("hidden")));

_Static_assert(offsetof(saved_state, rax) == 136 && offsetof(saved_state, rip) == 152 &&
                   offsetof(remote_call, result) == 64 && sizeof(attach_result) == 4096,
               "the code above has these as numbers");

size_t borrow_code_size(void)
{
    return (uintptr_t)borrow_code_end - (uintptr_t)borrow_code;
}

/* Offsets count from the calls_header. Those from this one on lie in the attach_result. */
#define IN_RESULT ((uint64_t)1 << 40)

static size_t append(call_list *self, const void *bytes, size_t size)
{
    const size_t offset = YPROF_MAX((self->bytes.count + 7) / 8 * 8, sizeof(calls_header));
    YPROF_RESIZE(&self->bytes, offset);
    YPROF_EXTEND(&self->bytes, (const char *)bytes, size);
    return offset;
}

static void point(call_list *self, size_t from, uint64_t to)
{
    memcpy(self->bytes.items + from, &to, sizeof to);
    YPROF_PUSH(&self->pointers, from);
}

slot calls_number(call_list *self, uint64_t number)
{
    return (slot){append(self, &number, sizeof number)};
}

slot calls_address(call_list *self, slot of)
{
    const slot address = calls_number(self, 0);
    point(self, address.offset, of.offset);
    return address;
}

slot calls_bytes(call_list *self, const void *bytes, size_t size)
{
    return calls_address(self, (slot){append(self, bytes, size)});
}

slot calls_text(call_list *self, const char *text)
{
    return calls_bytes(self, text, strlen(text) + 1);
}

slot calls_result(call_list *self, size_t offset)
{
    return calls_address(self, (slot){IN_RESULT + offset});
}

slot calls_add(call_list *self, slot function, const slot arguments[MAX_ARGUMENTS])
{
    const size_t call = append(self, &(remote_call){0}, sizeof(remote_call));
    point(self, self->last_call, call); /* the header starts like a call */
    self->last_call = call;
    point(self, call + offsetof(remote_call, function), function.offset);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        point(self, call + offsetof(remote_call, arguments) + i * 8, arguments[i].offset);
    return (slot){call + offsetof(remote_call, result)};
}

void calls_release(call_list *self)
{
    YPROF_RELEASE(&self->bytes);
    YPROF_RELEASE(&self->pointers);
}

/* The parts of the state that the C library may change: up to AVX-512, and APX. */
static uint64_t xsave_mask(void)
{
    unsigned words[4] = {0};
    __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]);
    return words[2] & bit_OSXSAVE ? 0x800ff : 0;
}

/* The first word goes last, so that the thread finds all or nothing. */
static bool write_calls(const target *process, const call_list *calls, uint64_t at, uint64_t result)
{
    const size_t size = calls->bytes.count;
    uint64_t *words = YPROF_NEW(uint64_t, size / 8 + 1);
    memcpy(words, calls->bytes.items, size);
    YPROF_EACH (offset, &calls->pointers)
        words[*offset / 8] += words[*offset / 8] >= IN_RESULT ? result - IN_RESULT : at;
    const calls_header header = {words[0], process->libc.errno_location, xsave_mask()};
    memcpy(words, &header, sizeof header);
    const uint64_t start[] = {sizeof(attach_result), ATTACH_RUNNING};
    const bool written = target_write(process, result, start, sizeof start) &&
                         target_write(process, at + 8, words + 1, size - 8) &&
                         target_write(process, at, words, 8);
    free(words);
    return written;
}

/* Does what the kernel would have done to restart an interrupted call. */
static saved_state state_of(const struct user_regs_struct *now, uint64_t blocked_signals)
{
    saved_state state = {blocked_signals, false,    0,        now->r15,    now->r14,
                         now->r13,        now->r12, now->r11, now->r10,    now->r9,
                         now->r8,         now->rdi, now->rsi, now->rbp,    now->rbx,
                         now->rdx,        now->rcx, now->rax, now->eflags, now->rip};
    if (was_asleep(now)) {
        const long result = (long)now->rax;
        state.rax = result == RESTART_REMAINDER ? SYS_restart_syscall : now->orig_rax;
        state.rip -= 2;
        state.interruptible = result != RESTART_ALWAYS;
        state.unless_flag = result == RESTART_IF_ASKED ? SA_RESTART : 0;
    }
    return state;
}

/* The kernel aborts a restartable sequence that is interrupted, but only if the thread resumes
 * inside it. */
static void abort_sequence(const target *process, stopped_thread *thread)
{
    struct __ptrace_rseq_configuration area = {0};
    uint64_t current = 0;
    struct rseq_cs sequence;
    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof area, &area) > 0 &&
        target_read(process, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &current,
                    sizeof current) &&
        current && target_read(process, current, &sequence, sizeof sequence) &&
        thread->registers.rip - sequence.start_ip < sequence.post_commit_offset)
        thread->registers.rip = sequence.abort_ip;
}

/* Only those with a handler: one that is blocked is no longer ignored, and wakes another thread.
 * Faults cannot wait, and a thread that changes the process's user waits for the C library's own
 * signal with a lock that dlopen needs. */
static uint64_t signals_to_block(pid_t tid)
{
    enum { SET_USER = 33 };
    static const int open[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SET_USER};
    uint64_t mask = procfs_caught_signals(tid);
    for (size_t i = 0; i < YPROF_COUNT(open); i++)
        mask &= ~((uint64_t)1 << (open[i] - 1));
    return mask;
}

uint64_t borrow_thread(const target *process, stopped_thread *thread, const call_list *calls)
{
    enum { DIRECTION_FLAG = 1 << 10, PAGE = ATTACH_RESULT_SIZE };
    struct user_regs_struct *registers = &thread->registers;
    uint64_t blocked = 0;
    if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof blocked, &blocked) != 0)
        return 0;
    abort_sequence(process, thread);
    const saved_state state = state_of(registers, blocked);
    const uint64_t state_at = registers->rsp - RED_ZONE - sizeof state;
    if (!target_write(process, process->spare_code, borrow_code, borrow_code_size()) ||
        !target_write(process, state_at, &state, sizeof state))
        return 0;

    const size_t result_offset = CALLS_AT + (calls->bytes.count + PAGE - 1) / PAGE * PAGE;
    registers->rip = process->spare_code;
    registers->rsp = state_at;
    registers->eflags &= ~(uint64_t)DIRECTION_FLAG;
    registers->orig_rax = UINT64_MAX; /* nothing for the kernel to restart */
    registers->rax = SYS_mmap;
    registers->rdi = registers->r9 = 0;
    registers->rsi = result_offset + sizeof(attach_result);
    registers->rdx = PROT_READ | PROT_WRITE;
    registers->r10 = MAP_PRIVATE | MAP_ANONYMOUS;
    registers->r8 = UINT64_MAX;
    blocked |= signals_to_block(thread->tid);
    if (!thread_set_registers(thread) ||
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof blocked, &blocked) != 0 ||
        !thread_run_system_call(thread) || (long)registers->rax < 0)
        return 0;
    const uint64_t result = registers->rax + result_offset;
    return write_calls(process, calls, registers->rax + CALLS_AT, result) ? result : 0;
}

#endif
