/* Where a thread does the rest of a read or write that a snapshot has cut short. The host leaves it
 * just past the `syscall`, for the kernel to restart; see program/snapshots/transfers.h. */
#ifdef __x86_64__

/* The stack has the bytes that were done, the return address, and the red zone. */
__asm__(".text\n"
        ".globl resume_transfer_end\n"
        ".hidden resume_transfer_end\n"
        ".type resume_transfer, @function\n"
        "resume_transfer:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa_offset 144\n"
        ".cfi_offset %rip, -136\n"
        "    syscall\n"
        "resume_transfer_end:\n"
        "    mov (%rsp), %r11\n"
        "    mov 8(%rsp), %rcx\n"
        "    sub %r11, %rsi\n"
        "    add %r11, %rdx\n"
        "    test %rax, %rax\n"
        "    jns 1f\n"
        "    xor %eax, %eax\n"
        "1:  add %r11, %rax\n"
        "    add $144, %rsp\n"
        ".cfi_def_cfa_offset 0\n"
        ".cfi_register %rip, %rcx\n"
        "    notrack jmp *%rcx\n"
        ".cfi_endproc\n"
        ".size resume_transfer, . - resume_transfer\n");

#endif
