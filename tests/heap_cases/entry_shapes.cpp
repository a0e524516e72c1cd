/* entry_shapes: functions that start with each kind of instruction that has to be rewritten when it
 * is moved, and two that cannot be patched. entry_hooks.c has their hooks. */
#include "case.h"

extern "C" {
long shape_branch(long value), shape_load(long value), shape_call(long value);
long shape_indirect_call(long value), shape_padded(long value), shape_landing(long value);
long shape_loop(long value), shape_cramped(long value);
}

#ifdef LIBRARY
extern "C" {
__attribute__((visibility("hidden"))) long callee(long value)
{
    if (value < 0)
        throw value;
    return value + 1;
}
}

#define FUNCTION(name, code)                                                                       \
    ".globl " name "; .type " name ", @function; " name ": .cfi_startproc; " code                  \
    "; .cfi_endproc; .size " name ", . - " name "\n"
#define ALIGNED ".p2align 4\n"
#define FRAMED(call)                                                                               \
    "push %rax; .cfi_def_cfa_offset 16; " call "; pop %rcx; .cfi_def_cfa_offset 8; ret"

/* clang-format off */
__asm__(".pushsection .data; seven: .quad 7; pointer: .quad callee; .popsection; .text\n"
    ALIGNED FUNCTION("shape_branch", "test %edi, %edi; jz 1f; mov $5, %eax; ret; 1: mov $6, %eax; ret")
    ALIGNED FUNCTION("shape_load", "cmpq $7, seven(%rip); mov %rdi, %rax; cmove seven(%rip), %rax; ret")
    ALIGNED FUNCTION("shape_call", FRAMED("call callee"))
    ALIGNED FUNCTION("shape_indirect_call", FRAMED("call *pointer(%rip)"))
    ALIGNED FUNCTION("shape_padded", "mov %edi, %eax; ret")
    ALIGNED FUNCTION("shape_landing", "endbr64; jmp callee")
    ALIGNED FUNCTION("shape_loop", "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jnz 1b; ret")
    ALIGNED FUNCTION("shape_cramped", "mov %edi, %eax; ret")
    FUNCTION("shape_neighbour", "mov $9, %eax; ret"));
/* clang-format on */
#else
static bool throws(long (*function)(long))
{
    try {
        function(-1);
    } catch (long) {
        return true;
    }
    return false;
}

int main()
{
    EXPECT(shape_branch(1) == 1005 && shape_branch(0) == 1006);
    EXPECT(shape_load(0) == 2014);
    EXPECT(shape_call(1) == 1002 && throws(shape_call));
    EXPECT(shape_indirect_call(1) == 1002 && throws(shape_indirect_call));
    EXPECT(shape_padded(3) == 1003);
    EXPECT(shape_landing(1) == 1002 &&
           *reinterpret_cast<const unsigned *>(shape_landing) == 0xfa1e0ff3);
    EXPECT(shape_loop(4) == 10 && shape_cramped(3) == 3);
    return 0;
}
#endif
