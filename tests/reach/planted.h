/* For programs that plant blocks, and print what a snapshot must say of each: a line with its
 * address, its reach and its holder. */
#ifndef TESTS_REACH_PLANTED_H
#define TESTS_REACH_PLANTED_H

#include <stdint.h>
#include <string.h>

#include "heap_cases/case.h"

OPAQUE static void *plant_sized(size_t bytes, const char *reach, const char *holder)
{
    void *block = calloc(1, bytes);
    char line[512];
    const int length = snprintf(line, sizeof line, "%zu %s %s\n", (size_t)block, reach, holder);
    EXPECT(block && write(STDOUT_FILENO, line, (size_t)length) == length);
    return block;
}

#define held_by(holder) plant_sized(200, "reachable", holder)
#define lost() plant_sized(200, "lost", "nil")
#define indirect() plant_sized(200, "indirect", "nil")

/* Clears the stack below the caller. Later frames would otherwise inherit stale copies of pointers,
 * and those would keep a block reachable in place of the root under test. */
OPAQUE static void wipe_stack(void)
{
    char below[8192];
    explicit_bzero(below, sizeof below);
}

/* Only x86-64 has snapshots of several threads, and so tests with these. */
#define WIPE_REGISTERS                                                                             \
    ".irp r,ax,cx,dx,si,di\n xor %%e\\r, %%e\\r\n .endr\n"                                         \
    ".irp r,8,9,10,11\n xor %%r\\r, %%r\\r\n .endr\n"
#define SCRATCH_REGISTERS "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory"

#endif
