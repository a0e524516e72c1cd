/* After a stop, a sleep or a poll goes on through restart_syscall. The kernel's return from a
 * handler makes that call fail with EINTR, so a sample that comes just before it returns by itself.
 */
#include "sampler.h"

enum {
    SYSCALL_SIZE = 2,
    HAS_XSAVE_AREA = 1,     /* in uc_flags */
    AUTODISARM = INT32_MIN, /* in ss_flags; only the kernel's return arms the stack again */
};

/* Restores all but rcx, r11 and the flags, which code around a system call does not keep. The
 * signals are unblocked on the thread's own stack, where its handlers expect to run. */
HIDDEN _Noreturn void resume_at_syscall(const greg_t *registers, const void *xsave_area,
                                        uint64_t mask);
extern HIDDEN const char resume_unblocked[];

__asm__(".pushsection .text\n"
        ".type resume_at_syscall, @function\n"
        "resume_at_syscall:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    mov %rdx, %r8\n"
        "    mov 472(%rsi), %eax\n" /* the features that the kernel saved */
        "    mov 476(%rsi), %edx\n"
        "    xrstor64 (%rsi)\n"
        "    mov 8*15(%rdi), %rsp\n" /* the indexes are REG_RSP and so on */
        "    sub $128, %rsp\n"       /* the red zone */
        "    pushq 8*16(%rdi)\n"
        "    pushq 8*13(%rdi)\n"
        "    pushq 8*8(%rdi)\n"
        "    pushq 8*9(%rdi)\n"
        "    pushq 8*12(%rdi)\n"
        "    pushq 8*2(%rdi)\n"
        "    push %r8\n"
        "    mov 8*0(%rdi), %r8\n"
        "    mov 8*1(%rdi), %r9\n"
        "    mov 8*4(%rdi), %r12\n"
        "    mov 8*5(%rdi), %r13\n"
        "    mov 8*6(%rdi), %r14\n"
        "    mov 8*7(%rdi), %r15\n"
        "    mov 8*10(%rdi), %rbp\n"
        "    mov 8*11(%rdi), %rbx\n"
        "    mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "    mov $2, %edi\n"
        "    mov %rsp, %rsi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    syscall\n"
        "resume_unblocked:\n"
        "    pop %rcx\n"
        "    pop %r10\n"
        "    pop %rdx\n"
        "    pop %rsi\n"
        "    pop %rdi\n"
        "    pop %rax\n"
        "    pop %rcx\n"
        "    add $128, %rsp\n"
        "    notrack jmp *%rcx\n"
        "    .cfi_endproc\n"
        ".size resume_at_syscall, . - resume_at_syscall\n"
        ".popsection\n");

static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); /* it does nothing without one */
    return pointer;
}

void leave_if_restarting(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    /* The kernel has stepped back over the instruction, which left its end in rcx. */
    const bool restarts =
        saved[REG_RAX] == SYS_restart_syscall && saved[REG_RCX] == saved[REG_RIP] + SYSCALL_SIZE;
    if ((restarts || saved[REG_RIP] == (greg_t)resume_unblocked) &&
        context->uc_flags & HAS_XSAVE_AREA && !(context->uc_stack.ss_flags & AUTODISARM) &&
        !has_shadow_stack())
        resume_at_syscall(saved, context->uc_mcontext.fpregs, context->uc_sigmask.__val[0]);
}
